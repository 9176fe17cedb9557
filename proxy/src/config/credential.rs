//! A password or token for an engine, which may have to be asked for again.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pactgate_contract::document::{Fields, Findings};

use super::Secret;
use super::read::{path, secret};

/// Where an engine's password or token comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// The configuration holds it.
    Given(Secret),
    /// A file holds it, and something else keeps that fresh.
    File(PathBuf),
    /// A shell command prints it, run in this folder.
    Command(Secret, PathBuf),
}

impl Credential {
    /// Reads whichever of the keys `NAME`, `NAME_file` and `NAME_command` is there.
    pub(super) fn read(
        fields: &Fields<'_>,
        name: &str,
        folder: &Path,
        found: &mut Findings,
    ) -> Option<Self> {
        match ["", "_file", "_command"].map(|how| fields.get(&format!("{name}{how}"))) {
            [None, None, None] => None,
            [Some(given), None, None] => secret(given, found).map(Self::Given),
            [None, Some(file), None] => path(file, folder, found).map(Self::File),
            [None, None, Some(command)] => {
                Some(Self::Command(Secret::new(command.text(found)?.value), folder.to_owned()))
            }
            [_, _, Some(extra)] | [_, Some(extra), _] => {
                let hint = format!("keep one of `{name}`, `{name}_file` and `{name}_command`");
                found.error(extra.node.span, format!("the {name} is given twice"), hint);
                None
            }
        }
    }

    /// As it is now. The error quotes none of it.
    pub(crate) async fn fetch(&self) -> Result<Secret, String> {
        let text = match self.clone() {
            Self::Given(secret) => return Ok(secret),
            Self::File(path) => tokio::fs::read_to_string(&path)
                .await
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?,
            Self::Command(command, folder) => {
                let run =
                    tokio::task::spawn_blocking(move || printed(command.expose(), &folder)).await;
                run.map_err(|error| error.to_string())??
            }
        };
        Ok(Secret::new(text.trim_end_matches(['\r', '\n'])))
    }
}

fn printed(command: &str, folder: &Path) -> Result<String, String> {
    let failed =
        |reason: &dyn std::fmt::Display| format!("the command for its credential failed: {reason}");
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(Path::new(".").join(folder)).stdin(Stdio::null());
    let output = shell.output().map_err(|error| failed(&error))?;
    if !output.status.success() {
        return Err(failed(&output.status));
    }
    String::from_utf8(output.stdout).map_err(|_| failed(&"it did not print UTF-8"))
}

//! `pactgate merge`

use std::io::Write;
use std::path::{Path, PathBuf};

use pactgate_analysis::draft::merge;
use pactgate_contract::odcs::Contract;
use pactgate_proxy::policy::Layout;
use serde_json::json;

use super::outcome::{self, Format, Outcome, Stop};
use crate::contracts::{self, Sources};

/// Fold a new technical schema into a contract, keeping all that people wrote
///
/// The result goes to CONTRACT.merged, which is not served. Incompatible changes are reported and
/// not made. So is a new column that a grant in the configuration's policy files would show.
#[derive(clap::Args)]
pub struct Merge {
    /// The governed contract
    contract: PathBuf,
    /// A draft from `pactgate import`, or a folder of them
    new: PathBuf,
    /// Write the result to this new file
    #[arg(long, value_name = "FILE", conflicts_with = "in_place")]
    out: Option<PathBuf>,
    /// Replace the contract, and keep the original as CONTRACT.orig
    #[arg(long)]
    in_place: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The first of `path.ending`, `path.ending2` and so on that is free.
fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut names = (1..).map(|n| {
        path.with_added_extension(if n == 1 { ending.to_owned() } else { format!("{ending}{n}") })
    });
    names.find(|name| !name.exists()).unwrap_or_default()
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// The schemas that a contract may be served from.
fn schemas<'a>(contract: &'a Contract, layout: &'a Layout) -> Vec<&'a str> {
    let databases = layout.databases.values();
    let schemas = databases.map(|own| contract.schema_on(&own.server).unwrap_or(&own.schema));
    if layout.databases.is_empty() { vec!["public"] } else { schemas.collect() }
}

impl Merge {
    pub fn run(self, config: &Path) -> Outcome {
        let name = self.contract.display().to_string();
        let original = std::fs::read(&self.contract)
            .map_err(|error| Stop::cannot_run(format_args!("cannot read {name}: {error}")))?;
        let (contract, mut mistakes) = Contract::read(&name, &original);
        let layout = contracts::layout(config);
        let (company, of_policy) = contracts::company(&layout).map_err(Stop::cannot_run)?;
        let draft_name = |path: &Path| contracts::relative_name(path, &self.new);
        let drafts =
            Sources::read(std::slice::from_ref(&self.new), &[], (&layout, &[]), draft_name)
                .map_err(Stop::cannot_run)?;
        mistakes.extend(of_policy.into_iter().chain(drafts.diagnostics));
        mistakes.retain(|mistake| mistake.is_error());
        let sound = contract.zip(company).filter(|_| mistakes.is_empty());
        let (contract, company) = sound.ok_or(Stop::Mistakes(mistakes))?;
        let merged =
            merge::merge(&contract, &drafts.contracts, &company, &schemas(&contract, &layout))
                .map_err(Stop::cannot_run)?;
        let text = if original.windows(2).any(|pair| pair == b"\r\n") {
            merged.text.replace('\n', "\r\n")
        } else {
            merged.text.clone()
        };
        let written = match self.out {
            None if merged.applied.is_empty() => None,
            None if self.in_place => {
                outcome::create(&beside(&self.contract, "orig"), &original)?;
                replace(&self.contract, &text).map_err(|error| {
                    Stop::cannot_run(format_args!("cannot write {name}: {error}"))
                })?;
                Some(self.contract)
            }
            out => {
                let path = out.unwrap_or_else(|| beside(&self.contract, "merged"));
                outcome::create(&path, text.as_bytes()).map(|()| Some(path))?
            }
        };
        let ok = merged.incompatible.is_empty();
        if self.format == Format::Json {
            outcome::print_json(&json!({
                "ok": ok,
                "written": written,
                "applied": merged.applied,
                "incompatible": merged.incompatible,
            }))?;
        } else {
            let last = written.map_or("nothing to write".to_owned(), |path| {
                format!("written to {}", path.display())
            });
            let incompatible =
                merged.incompatible.iter().map(|change| format!("INCOMPATIBLE {change}"));
            outcome::print_lines(merged.applied.into_iter().chain(incompatible).chain([last]))?;
        }
        if ok { Ok(()) } else { Err(Stop::Wrong) }
    }
}

//! Where an engine's password or token comes from.

use std::path::Path;

use pactgate_contract::document::{Fields, Findings};
use pactgate_engines::options::{Credential, Secret};

use super::values::{path, secret};

/// Reads whichever of the keys `NAME`, `NAME_file` and `NAME_command` is there.
pub(super) fn credential(
    fields: &Fields<'_>,
    name: &str,
    folder: &Path,
    found: &mut Findings,
) -> Option<Credential> {
    match ["", "_file", "_command"].map(|how| fields.get(&format!("{name}{how}"))) {
        [None, None, None] => None,
        [Some(given), None, None] => secret(given, found).map(Credential::Given),
        [None, Some(file), None] => path(file, folder, found).map(Credential::File),
        [None, None, Some(command)] => {
            Some(Credential::Command(Secret::new(command.text(found)?.value), folder.to_owned()))
        }
        [_, _, Some(extra)] | [_, Some(extra), _] => {
            let hint = format!("keep one of `{name}`, `{name}_file` and `{name}_command`");
            found.error(extra.node.span, format!("the {name} is given twice"), hint);
            None
        }
    }
}

//! The keys under `audit`.

use std::path::Path;
use std::time::Duration;

use pactgate_contract::document::{Field, Findings};

use super::AuditConfig;
use super::units::{DURATION_HINT, duration, size};
use super::values::path;

const KEYS: [&str; 4] = ["replica", "key", "rotate_size", "checkpoint_interval"];
const DEFAULT_ROTATE_SIZE: usize = 256 << 20;
const MIN_ROTATE_SIZE: usize = 1_000;
const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// The longest name of a replica, which becomes part of its files' names.
const MAX_REPLICA_LENGTH: usize = 100;

pub(super) fn read(all: Option<Field<'_>>, folder: &Path, found: &mut Findings) -> AuditConfig {
    let fields = all.and_then(|all| all.fields_in_any_case(&KEYS, found));
    let get = |key: &str| fields.as_ref().and_then(|fields| fields.get(key));
    let replica = get("replica").and_then(|field| {
        let hint = "use up to 100 letters, digits, `.`, `_` and `-`, and do not start with a dot";
        field.parsed(found, hint, |text| Some(sanitised(text)).filter(|name| name == text))
    });
    let rotate_size = get("rotate_size").and_then(|field| {
        let hint = "give a size of 1kB or more, as in `256MiB`";
        field.parsed(found, hint, |text| size(text).filter(|bytes| *bytes >= MIN_ROTATE_SIZE))
    });
    let interval =
        get("checkpoint_interval").and_then(|field| field.parsed(found, DURATION_HINT, duration));
    AuditConfig {
        replica: replica.or_else(host_name).unwrap_or_else(|| "pactgate".to_owned()),
        key: get("key").and_then(|field| path(field, folder, found)),
        rotate_size: rotate_size.unwrap_or(DEFAULT_ROTATE_SIZE),
        checkpoint_interval: interval.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL),
    }
}

fn host_name() -> Option<String> {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname")
        .ok()
        .or_else(|| ["HOSTNAME", "COMPUTERNAME"].iter().find_map(|key| std::env::var(key).ok()))?;
    Some(sanitised(name.trim())).filter(|name| !name.is_empty())
}

fn sanitised(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '.' | '_') { c } else { '-' };
    name.trim_start_matches('.').chars().take(MAX_REPLICA_LENGTH).map(safe).collect()
}

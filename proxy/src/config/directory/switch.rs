//! The columns by which a directory switches a user off.

use policy_compiler::document::{Findings, Node};

/// What a column's value says of its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Switch {
    /// True for a user who may log in.
    Enabled,
    /// True for one who may not.
    Disabled,
    /// A word for either.
    Status,
}

const ON: [&str; 2] = ["active", "enabled"];
const OFF: [&str; 12] = [
    "archived",
    "blocked",
    "deactivated",
    "deleted",
    "deprovisioned",
    "disabled",
    "expired",
    "inactive",
    "locked",
    "lockedout",
    "suspended",
    "terminated",
];

impl Switch {
    /// The headings whose near misses are errors.
    pub const HEADINGS: [&str; 5] = ["enabled", "active", "accountenabled", "disabled", "status"];

    /// `heading` is folded, so `isActive` and `Account status` count too.
    pub fn of(heading: &str) -> Option<Self> {
        let word = ["is", "account", "user"]
            .iter()
            .fold(heading, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest));
        match word {
            "status" => Some(Self::Status),
            _ if ON.contains(&word) => Some(Self::Enabled),
            // These two are as often a date.
            "expired" | "terminated" => None,
            _ => OFF.contains(&word).then_some(Self::Disabled),
        }
    }

    /// Whether the user may log in, if the cell is clear about that.
    pub fn admits(self, cell: &Node) -> Option<bool> {
        let word = super::columns::fold(cell.text()?);
        let truth = match word.as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Some(true),
            "false" | "f" | "no" | "n" | "off" | "0" | "0.0" => Some(false),
            _ => None,
        };
        match (self, truth) {
            (Self::Enabled, Some(truth)) => Some(truth),
            (Self::Disabled, Some(truth)) => Some(!truth),
            _ if OFF.contains(&word.as_str()) => Some(false),
            _ => ON.contains(&word.as_str()).then_some(true),
        }
    }

    pub fn report_unclear(self, name: &str, cell: &Node, found: &mut Findings) {
        let hint = match self {
            Self::Status => "write `active` or `disabled`; the user is refused until then",
            _ => "write `true` or `false`; the user is refused until then",
        };
        found.error(cell.span, format!("it is unclear whether the user `{name}` is enabled"), hint);
    }
}

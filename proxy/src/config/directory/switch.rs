//! The columns by which a directory switches a user off.

use pactgate_contract::document::{Findings, Node};
use pactgate_sql::spelling::is_slip;

/// What a column's value says of its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Switch {
    /// The boolean that switches the user off, unless the column holds words.
    off: Option<bool>,
    unclear: Unclear,
}

/// Which values refuse the user though they do not say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Unclear {
    All,
    /// A column such as `deleted` is blank for most, and may hold a date for the rest.
    UnlessBlank,
    /// The column may mean something else, as `stats` or `expired` may.
    None,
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
    /// The switch that a heading names. It is folded, so `isActive` and `Account status` count too.
    pub fn of(heading: &str) -> Option<Self> {
        let word = ["is", "account", "user"]
            .iter()
            .fold(heading, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest));
        let (off, unclear) = match word {
            "status" => (None, Unclear::All),
            "active" | "enabled" => (Some(false), Unclear::All),
            "disabled" => (Some(true), Unclear::All),
            "expired" | "terminated" => (Some(true), Unclear::None),
            _ if OFF.contains(&word) => (Some(true), Unclear::UnlessBlank),
            _ => {
                let meant = ["enabled", "disabled", "active", "status"]
                    .into_iter()
                    .find(|known| is_slip(word, known))?;
                (Self::of(meant)?.off, Unclear::None)
            }
        };
        Some(Self { off, unclear })
    }

    /// Whether the user may log in, if the cell is clear about that.
    pub fn admits(self, cell: &Node) -> Option<bool> {
        let word = cell.text().map(super::columns::fold).unwrap_or_default();
        let truth = match word.as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Some(true),
            "false" | "f" | "no" | "n" | "off" | "0" | "0.0" => Some(false),
            _ => None,
        };
        match (self.off.zip(truth), self.unclear) {
            (Some((off, truth)), _) => Some(truth != off),
            _ if OFF.contains(&word.as_str()) => Some(false),
            (_, Unclear::None) => Some(true),
            (_, Unclear::UnlessBlank) if cell.is_blank() => Some(true),
            _ => ON.contains(&word.as_str()).then_some(true),
        }
    }

    pub fn report_unclear(self, name: &str, cell: &Node, found: &mut Findings) {
        let hint = match self.off {
            None => "write `active` or `disabled`; the user is refused until then",
            Some(_) => "write `true` or `false`; the user is refused until then",
        };
        found.error(cell.span, format!("it is unclear whether the user `{name}` is enabled"), hint);
    }
}

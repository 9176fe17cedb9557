//! What `verify` found. It names datasets, columns and users, and holds no value from a table.

use pactgate_analysis::access::Applied;
use pactgate_contract::principal::Door;
use serde::Serialize;

use super::VerifyError;
use super::subjects::Group;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Passed,
    /// Nothing was found wrong, and something could not be checked.
    Unverified,
    Failed,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub ok: bool,
    pub time: String,
    /// `private` or `running`.
    pub proxy: &'static str,
    pub generation: String,
    pub sample_rows: u64,
    pub findings: Vec<Finding>,
    pub unverified: Vec<Finding>,
    pub datasets: Vec<DatasetReport>,
    pub comparisons: Vec<Comparison>,
    pub expectations: Vec<Expected>,
}

/// The session that a user reads in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Reading {
    pub purpose: Option<String>,
    /// `sql` or `mcp`.
    pub door: &'static str,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub database: String,
    pub dataset: Option<String>,
    pub column: Option<String>,
    pub user: String,
    #[serde(flatten)]
    pub reading: Reading,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct DatasetReport {
    pub database: String,
    pub schema: String,
    pub name: String,
    pub file: String,
    pub contract: Option<String>,
    pub version: Option<String>,
    pub sha256: String,
    pub snapshot: Option<String>,
    pub stored_rows: Option<u64>,
    pub columns: Vec<String>,
    pub checks: Vec<Check>,
}

/// One dataset as read by the first of some users with the same entitlements.
#[derive(Debug, Default, Serialize)]
pub struct Check {
    pub users: Vec<String>,
    #[serde(flatten)]
    pub reading: Reading,
    pub status: Status,
    /// The rules that should apply.
    #[serde(flatten)]
    pub rules: Applied,
    /// What they should get of each of the dataset's columns.
    pub columns: Vec<String>,
    /// The visible rows that were compared.
    pub rows: Option<u64>,
    /// The condition that picked them, if they are not all.
    pub sample: Option<String>,
    /// Whether a condition was tried that fails on a hidden row.
    pub barrier_probed: bool,
    #[serde(skip)]
    pub notes: Vec<(Status, Finding)>,
    #[serde(skip)]
    pub(super) was_asked: bool,
}

/// One dataset in several databases.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub dataset: String,
    pub databases: Vec<String>,
    /// `same`, `different`, or `other data` where the engines do not store the same rows.
    pub result: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Expected {
    pub name: String,
    pub file: String,
    pub database: String,
    pub user: String,
    #[serde(flatten)]
    pub reading: Reading,
    pub status: Status,
    pub message: Option<String>,
}

impl Reading {
    pub fn of(purpose: Option<String>, door: Door) -> Self {
        Self { purpose, door: door.name() }
    }
}

impl Default for Reading {
    fn default() -> Self {
        Self::of(None, Door::Sql)
    }
}

/// The words that follow a user's name, which are none for the SQL door with no purpose.
impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(purpose) = &self.purpose {
            write!(f, " for the purpose {purpose}")?;
        }
        f.write_str(if self.door == Door::Mcp.name() { " through MCP" } else { "" })
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Passed => "passed",
            Self::Unverified => "unverified",
            Self::Failed => "failed",
        })
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = [&self.dataset, &self.column].into_iter().flatten().map(String::as_str);
        let subject =
            [self.database.as_str()].into_iter().chain(subject).collect::<Vec<_>>().join(".");
        write!(f, "{subject} as {}{}: {}", self.user, self.reading, self.message)
    }
}

impl Check {
    pub(super) fn of(group: &Group) -> Self {
        let reading = Reading::of(group.purpose.clone(), group.door);
        Self { users: group.users.clone(), reading, ..Self::default() }
    }

    pub(super) fn fail(
        &mut self,
        kind: &'static str,
        column: Option<&str>,
        message: impl Into<String>,
    ) {
        self.note(Status::Failed, kind, column, message.into());
    }

    pub(super) fn doubt(&mut self, column: Option<&str>, reason: &str) {
        self.note(Status::Unverified, "unverified", column, reason.to_owned());
    }

    fn note(&mut self, status: Status, kind: &'static str, column: Option<&str>, message: String) {
        let column = column.map(str::to_owned);
        let user = self.users.first().cloned().unwrap_or_default();
        self.status = self.status.max(status);
        let reading = self.reading.clone();
        let finding = Finding { kind, column, user, reading, message, ..Finding::default() };
        self.notes.push((status, finding));
    }
}

impl Report {
    /// Gathers the findings. A run that asked nothing is an error, lest it pass for clean.
    pub(super) fn finish(mut self) -> Result<Self, VerifyError> {
        let mut notes = Vec::new();
        for dataset in &mut self.datasets {
            for (status, finding) in dataset.checks.iter_mut().flat_map(|check| &mut check.notes) {
                finding.database.clone_from(&dataset.database);
                finding.dataset = Some(dataset.name.clone());
                notes.push((*status, finding.clone()));
            }
        }
        for Expected { name, file, database, user, reading, status, message } in &self.expectations
        {
            let Some(message) =
                message.as_ref().map(|message| format!("\"{name}\" in {file}: {message}"))
            else {
                continue;
            };
            let database = database.clone();
            let user = user.clone();
            let reading = reading.clone();
            let kind = "expectation";
            let finding = Finding { kind, database, user, reading, message, ..Finding::default() };
            notes.push((*status, finding));
        }
        for (status, finding) in notes {
            if status == Status::Failed { &mut self.findings } else { &mut self.unverified }
                .push(finding);
        }
        self.ok = self.findings.is_empty();
        let asked =
            self.datasets.iter().flat_map(|dataset| &dataset.checks).any(|check| check.was_asked)
                || self.expectations.iter().any(|expected| expected.status != Status::Unverified);
        let reason = self
            .unverified
            .first()
            .map_or("there is no user or no dataset", |finding| &finding.message);
        if asked { Ok(self) } else { Err(VerifyError::NothingAsked(reason.to_owned())) }
    }
}

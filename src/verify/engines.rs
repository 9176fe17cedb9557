//! Compares what one user gets of one contract on several engines.

use std::collections::{BTreeMap, BTreeSet};

use super::{Comparison, DatasetReport, Finding, Reading, Report};

/// Digests of one read.
pub(super) struct EngineAnswer {
    /// The digests of the stored rows and of what the model makes of them, if the proxy agreed with
    /// the model.
    pub stored: Option<(u64, u64)>,
    /// The digest of each column as it was shown, less those with a random salt.
    pub shown: BTreeMap<usize, u64>,
}

type ByUser = BTreeMap<(String, Reading), Vec<(String, EngineAnswer)>>;

/// By file and dataset: the dataset's columns, and each user's answers by database.
#[derive(Default)]
pub(super) struct Answers(BTreeMap<(String, String), (Vec<String>, ByUser)>);

impl Answers {
    /// `answers` has one for each of the dataset's checks.
    pub fn add(&mut self, dataset: &DatasetReport, answers: Vec<Option<EngineAnswer>>) {
        let key = (dataset.file.clone(), dataset.name.clone());
        let (_, by_user) =
            self.0.entry(key).or_insert_with(|| (dataset.columns.clone(), ByUser::new()));
        for (check, answer) in dataset.checks.iter().zip(answers) {
            let Some((user, answer)) = check.users.first().zip(answer) else { continue };
            let given = by_user.entry((user.clone(), check.reading.clone())).or_default();
            given.push((dataset.database.clone(), answer));
        }
    }

    /// Reports where engines differ, which also covers the cells that the model cannot work out.
    pub fn compare(self, report: &mut Report) {
        for ((_, dataset), (columns, by_user)) in self.0 {
            let mut databases = BTreeSet::new();
            let mut result = "same";
            for ((user, reading), answers) in &by_user {
                let Some(((first, one), others)) = answers.split_first() else { continue };
                for (database, other) in others {
                    databases.extend([first.clone(), database.clone()]);
                    if one.stored.is_none() || one.stored != other.stored {
                        result = if result == "same" { "other data" } else { result };
                        continue;
                    }
                    for (index, _) in one.shown.iter().filter(|(index, own)| {
                        other.shown.get(index).is_some_and(|theirs| theirs != *own)
                    }) {
                        result = "different";
                        report.findings.push(Finding {
                            kind: "engines",
                            database: database.clone(),
                            dataset: Some(dataset.clone()),
                            column: columns.get(*index).cloned(),
                            user: user.clone(),
                            reading: reading.clone(),
                            message: format!(
                                "it differs from database {first}, which stores the same rows"
                            ),
                        });
                    }
                }
            }
            if !databases.is_empty() {
                report.comparisons.push(Comparison {
                    dataset,
                    databases: databases.into_iter().collect(),
                    result,
                });
            }
        }
    }
}

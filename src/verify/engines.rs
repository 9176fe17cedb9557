//! Compares what one user gets of one contract on several engines.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_contract::principal::Principal;

use super::{Comparison, Finding, Report, Target};

/// Digests of one read.
pub(super) struct EngineAnswer {
    /// The digests of the stored rows and of what the model makes of them, if the proxy agreed with
    /// the model.
    pub stored: Option<(u64, u64)>,
    /// The digest of each column as it was shown, less those with a random salt.
    pub shown: BTreeMap<usize, u64>,
}

type ByUser = BTreeMap<String, Vec<(String, EngineAnswer)>>;

/// By file and dataset: the dataset's columns, and each user's answers by database.
#[derive(Default)]
pub(super) struct Answers(BTreeMap<(String, String), (Vec<String>, ByUser)>);

impl Answers {
    pub fn add(
        &mut self,
        target: &Target<'_>,
        principal: &Principal,
        answer: Option<EngineAnswer>,
    ) {
        let key = (target.binding.contract.file().to_owned(), target.binding.name.to_owned());
        let (_, by_user) =
            self.0.entry(key).or_insert_with(|| (target.rules.columns.clone(), ByUser::new()));
        by_user
            .entry(principal.name.clone())
            .or_default()
            .extend(answer.map(|answer| (target.database.0.to_owned(), answer)));
    }

    /// Reports where engines differ, which also covers the cells that the model cannot work out.
    pub fn compare(self, report: &mut Report) {
        for ((_, dataset), (columns, by_user)) in self.0 {
            let mut databases = BTreeSet::new();
            let mut result = "same";
            for (user, answers) in &by_user {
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

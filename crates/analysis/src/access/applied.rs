//! The rules that apply to someone, as reports name them.

use chrono::{DateTime, SecondsFormat, Utc};
use pactgate_contract::odcs::Rule;
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Applied {
    pub grants: Vec<String>,
    pub restrictions: Vec<String>,
    /// Those of both kinds that are the company's.
    pub company_rules: Vec<CompanyRule>,
    /// All of that for people to read, with the end of each grant. It is empty for no rule.
    #[serde(skip)]
    pub text: String,
}

/// A company rule, and the name of its policy file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CompanyRule {
    pub file: String,
    pub name: String,
}

/// A time as a rule's `from` and `until` are written.
pub fn instant(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

impl Applied {
    pub fn of(rules: &[&Rule]) -> Self {
        let of_kind = |is_grant: bool| rules.iter().filter(move |rule| rule.is_grant == is_grant);
        let [grants, restrictions]: [Vec<String>; 2] =
            [true, false].map(|kind| of_kind(kind).map(|rule| rule.name.clone()).collect());
        let company_rules = rules.iter().filter_map(|rule| {
            Some(CompanyRule { file: rule.policy_file()?.to_owned(), name: rule.name.clone() })
        });
        let mut clauses = Vec::new();
        for (is_grant, words) in [(true, "by"), (false, "narrowed by")] {
            let labels = Vec::from_iter(of_kind(is_grant).map(|rule| match rule.until {
                Some(until) => format!("{} until {}", rule.label(), instant(until)),
                None => rule.label(),
            }));
            if !labels.is_empty() {
                clauses.push(format!("{words} {}", labels.join(", ")));
            }
        }
        let text = clauses.join("; ");
        Self { grants, restrictions, company_rules: company_rules.collect(), text }
    }
}

//! What one person gets of one dataset, in each session that they can have.

use std::collections::BTreeMap;

use pactgate_contract::principal::{Door, Session};
use pactgate_sql::value::Type;
use serde::Serialize;

use super::{Applied, Person, Question, instant};
use crate::model::{Entitlement, Known, Part, Reads, Rules, Seen};

/// What someone gets of a column in one session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    /// `clear`, `conditional`, the names of masks, or `unknown`. It is `absent` only where the same
    /// user gets the column in another session.
    pub access: String,
    pub all_rows: bool,
    #[serde(flatten)]
    pub rules: Applied,
    /// When the last of those grants ends, if all do.
    pub until: Option<String>,
    /// What its rows and masks read of the session. With another value, they may show more.
    #[serde(skip)]
    read: (Option<String>, Option<Door>),
}

pub(super) struct Sessions<'a> {
    /// For each purpose, a session at each door.
    held: Vec<(Session, Known<Entitlement<'a>>)>,
    doors: usize,
}

impl Share {
    fn of(entitlement: &Entitlement<'_>, part: Part<'_>, session: &Session) -> Option<Self> {
        let seen = Some(entitlement.seen(part)).filter(|seen| *seen != Seen::Absent)?;
        let rules = entitlement.rules_of(part);
        let ends: Option<Vec<_>> =
            rules.iter().filter(|rule| rule.is_grant).map(|rule| rule.until).collect();
        let Reads { purpose, door, .. } = entitlement.reads(part.0);
        Some(Self {
            access: seen.to_string(),
            all_rows: !entitlement.filters(part),
            rules: Applied::of(&rules),
            until: ends.into_iter().flatten().max().map(instant),
            read: (session.purpose.clone().filter(|_| purpose), door.then_some(session.door)),
        })
    }

    fn called(access: &str) -> Self {
        Self { access: access.to_owned(), ..Self::default() }
    }
}

impl<'a> Sessions<'a> {
    /// `reads` is what the rules read, so that sessions which they cannot tell apart are left out.
    pub fn of(
        rules: &'a Rules<'a>,
        reads: Reads,
        (person, attributes): (&Person, &BTreeMap<String, Type>),
        question: &Question<'_>,
    ) -> Self {
        let declared = person.purposes.iter().cloned();
        let purposes: Vec<Option<String>> = match question.purpose {
            Some(only) => declared.filter(|purpose| purpose == only).map(Some).collect(),
            None => {
                [None].into_iter().chain(declared.filter(|_| reads.purpose).map(Some)).collect()
            }
        };
        let doors = match question.door {
            Some(only) => vec![only],
            None if reads.door => Door::ALL.to_vec(),
            None => vec![Door::Sql],
        };
        let mut held = Vec::new();
        for purpose in purposes {
            for &door in &doors {
                let session = Session { purpose: purpose.clone(), door, time: question.time };
                let entitlement = rules.entitlement(&person.principal, attributes, &session);
                held.push((session, entitlement));
            }
        }
        Self { held, doors: doors.len() }
    }

    /// What the first session gets of a part, and each other one where that does not go without
    /// saying. `is_granted` is whether any grant shows the part to anyone.
    pub fn shares(&self, part: Part<'_>, is_granted: bool) -> Vec<(&Session, Share)> {
        let shares = Vec::from_iter(self.held.iter().map(|(session, held)| match held {
            Ok(entitlement) => Share::of(entitlement, part, session),
            Err(_) => is_granted.then(|| Share::called("unknown")),
        }));
        let share = |purpose: usize, door: usize| shares.get(purpose * self.doors + door)?.as_ref();
        let mut told = Vec::new();
        for (index, (session, _)) in self.held.iter().enumerate() {
            let [purpose, door] = [index / self.doors, index % self.doors];
            let [own, plain] = [share(purpose, door), share(0, 0)];
            let [by_purpose, by_door] = [share(purpose, 0), share(0, door)];
            let is_implied = match index {
                0 => own.is_none(),
                _ if purpose == 0 || door == 0 => own == plain,
                _ => own == by_purpose && by_door == plain || own == by_door && by_purpose == plain,
            };
            if !is_implied {
                told.push((session, own.cloned().unwrap_or_else(|| Share::called("absent"))));
            }
        }
        told
    }
}

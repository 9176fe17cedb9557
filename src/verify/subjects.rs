//! Whom to check, in which sessions, and on which rows.

use std::collections::HashMap;

use chrono::Utc;
use md5::{Digest, Md5};
use pactgate_analysis::model::{Entitlement, Evaluator, Reads, Seen};
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_engines::engine::Sample;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::Generation;
use pactgate_sql::error::SqlState;
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use pactgate_sql::value::Type;

use super::targets::{Entitled, Site, Target};

/// Users whom no rule can tell apart, in one kind of session. The first stands for all.
pub(super) struct Group {
    pub principal: Principal,
    pub purpose: Option<String>,
    pub door: Door,
    pub users: Vec<String>,
}

/// A dataset as one user should see it.
pub(super) struct Subject<'a> {
    pub site: &'a Site<'a>,
    pub target: &'a Target<'a>,
    pub principal: &'a Principal,
    pub session: Session,
    pub entitlement: Entitlement<'a>,
    /// The datasets that it follows, each after those that it follows itself.
    pub followed: Vec<Entitled<'a>>,
    pub seen: Vec<Seen>,
}

impl Subject<'_> {
    /// The index and the name of each column that exists for it.
    pub fn present(&self) -> impl Iterator<Item = (usize, &String)> {
        let columns = self.target.rules.columns.iter().enumerate().zip(&self.seen);
        let shown = columns.filter(|(_, seen)| **seen != Seen::Absent).map(|(column, _)| column);
        shown.filter(|(column_id, _)| !self.target.rules.is_measure(*column_id))
    }

    /// An evaluator for one read, which begins now.
    pub fn evaluator(&self) -> Evaluator {
        let session = Session { time: Utc::now(), ..self.session.clone() };
        Evaluator::new(self.principal, &self.site.config.attributes, &session)
    }
}

/// The users and their sessions, as far as rules that read these things can tell them apart.
pub(super) fn groups(generation: &Generation, reads: Reads) -> Vec<Group> {
    let doors: &[Door] = if reads.door { &Door::ALL } else { &[Door::Sql] };
    let mut groups = Vec::<Group>::new();
    let mut group_ids = HashMap::new();
    for (name, user) in &generation.config().users {
        let Some(principal) = generation.principal(name) else { continue };
        let mut roles = principal.roles.clone();
        roles.sort();
        let pending: Vec<_> =
            principal.pending.iter().map(|version| (&version.roles, &version.attributes)).collect();
        let who = format!(
            "{:?} {roles:?} {:?} {pending:?}",
            reads.name.then_some(name),
            principal.attributes
        );
        let declared = generation.config().purposes.iter();
        let held = declared.filter(|purpose| reads.purpose && user.purposes.contains(purpose));
        for purpose in [None].into_iter().chain(held.map(Some)) {
            for &door in doors {
                let key = (who.clone(), purpose, door);
                let group_id = *group_ids.entry(key).or_insert(groups.len());
                match groups.get_mut(group_id) {
                    Some(group) => group.users.push(name.clone()),
                    None => groups.push(Group {
                        principal: principal.clone(),
                        purpose: purpose.cloned(),
                        door,
                        users: vec![name.clone()],
                    }),
                }
            }
        }
    }
    groups
}

/// Gives whether the proxy let its login act as the user.
pub(super) async fn act_as(reader: &mut Reader, user: &str) -> bool {
    // To `SET ROLE`, that name means the login itself.
    user != "none" && reader.run(&format!("SET ROLE {}", quote_identifier(user))).await.is_ok()
}

/// Declares a purpose or none. Acting as the same user again would keep the last one.
pub(super) async fn declare(
    reader: &mut Reader,
    config: &Config,
    purpose: Option<&str>,
) -> Result<(), SqlState> {
    let sql = match purpose {
        Some(purpose) => format!("SET pactgate.purpose TO {}", quote_literal(purpose)),
        None if config.purposes.is_empty() => return Ok(()),
        None => "RESET pactgate.purpose".to_owned(),
    };
    reader.run(&sql).await
}

/// The rows that are compared, picked by a column that is the same raw and governed.
pub(super) struct Picked {
    pub column: usize,
    pub sample: Sample,
    /// The sample as a condition in the user's query.
    pub sql: String,
}

impl Picked {
    pub fn takes(&self, row: &[Option<String>]) -> bool {
        let Some(Some(text)) = row.get(self.column) else { return true };
        match &self.sample {
            Sample::Multiples(divisor) => text.parse::<i64>().is_ok_and(|key| key % divisor == 0),
            Sample::DigestsBelow(bound) => {
                Md5::digest(text).iter().map(|byte| format!("{byte:02x}")).collect::<String>()
                    < *bound
            }
        }
    }
}

/// Picks a sample by a key, since any other column could have few values. `None` means all rows:
/// there are few, or no key is clear.
pub(super) fn sample(subject: &Subject<'_>, rows: u64, wanted: u64) -> Option<Picked> {
    let share = i64::try_from(rows.checked_div(wanted)?).ok().filter(|share| *share > 1)?;
    let binding = subject.target.binding;
    let (table, stored) = &binding.served;
    let (column, name, ty) = subject.present().find_map(|(index, name)| {
        let (column, property) = stored.get(index).zip(binding.object.properties.get(index))?;
        let is_key = table.primary_key == [column.name.as_str()]
            || column.selective
            || property.key_position.is_some()
                && binding.object.properties.iter().all(|other| other.key_position < Some(2));
        let fits = column.ty.is_integer() || column.ty == Type::Text;
        (is_key && fits && subject.seen.get(index) == Some(&Seen::Clear))
            .then_some((index, name, &column.ty))
    })?;
    // A prime is unlikely to be in step with any pattern in the keys.
    let is_prime = |n: &i64| (2..=n.isqrt()).all(|divisor| n % divisor != 0);
    let sample = match ty {
        Type::Text => Sample::DigestsBelow(format!("{:08x}", (1_i64 << 32) / share)),
        _ => Sample::Multiples((share..).find(is_prime)?),
    };
    let name = quote_identifier(name);
    Some(Picked { column, sql: sample.condition(&name, &format!("md5({name})")), sample })
}

//! Whom to check, and on which rows.

use std::collections::HashMap;

use md5::{Digest, Md5};
use pactgate_analysis::model::Seen;
use pactgate_contract::principal::Principal;
use pactgate_engines::engine::Sample;
use pactgate_proxy::policy::Generation;
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::Type;

use super::Subject;

/// Users whom no rule can tell apart. The first stands for all.
pub(super) struct Group {
    pub principal: Principal,
    pub users: Vec<String>,
}

pub(super) fn groups(generation: &Generation, by_name: bool) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    let mut group_ids = HashMap::new();
    for principal in generation.config().users.keys().filter_map(|name| generation.principal(name))
    {
        let name = principal.name.clone();
        let mut roles = principal.roles.clone();
        roles.sort();
        let pending: Vec<_> =
            principal.pending.iter().map(|version| (&version.roles, &version.attributes)).collect();
        let key = format!(
            "{:?} {roles:?} {:?} {pending:?}",
            by_name.then_some(&name),
            principal.attributes
        );
        let group_id = *group_ids.entry(key).or_insert(groups.len());
        match groups.get_mut(group_id) {
            Some(group) => group.users.push(name),
            None => groups.push(Group { principal, users: vec![name] }),
        }
    }
    groups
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
    let binding = &subject.target.binding;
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

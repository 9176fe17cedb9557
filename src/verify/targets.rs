//! The datasets of one database, with their rules and chains of keys as the model has them.

use std::collections::{HashMap, HashSet};

use pactgate_analysis::model::{
    Entitlement, ForeignKeys, Hop, Known, Reads, Rules, Stored, Unknown,
};
use pactgate_contract::company::Placed;
use pactgate_contract::odcs::Follows;
use pactgate_contract::principal::{Principal, Session};
use pactgate_contract::table::TableColumn;
use pactgate_proxy::audit::Audit;
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Database, Generation};
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::Type;
use policy_compiler::Binding;

/// The most datasets that follow one another. A longer line of them is a circle.
const DEEPEST: usize = 16;

/// One database.
pub(super) struct Site<'a> {
    pub config: &'a Config,
    /// Where its raw reads are recorded, and the digest of the generation that they are under.
    pub audit: (&'a Audit, &'a str),
    pub name: &'a str,
    pub database: &'a Database,
    /// Every served dataset, since any may be read by another's rules.
    pub targets: Vec<Target<'a>>,
    /// The index of each, by schema and name.
    ids: HashMap<(&'a str, &'a str), usize>,
}

/// One dataset.
pub(super) struct Target<'a> {
    /// Its index among the site's.
    pub id: usize,
    pub binding: &'a Binding<'a>,
    pub rules: Rules<'a>,
    chains: Vec<(&'a Follows, Known<Vec<Hop<'a>>>)>,
}

/// A dataset, and those of its rules that apply to someone.
pub(super) struct Entitled<'a> {
    pub target: &'a Target<'a>,
    pub entitlement: Entitlement<'a>,
}

impl<'a> Site<'a> {
    pub fn of(
        generation: &'a Generation,
        audit: &'a Audit,
        (name, database): (&'a str, &'a Database),
        bindings: &'a [Binding<'a>],
    ) -> Self {
        let mut stored = Vec::new();
        let mut ids = HashMap::new();
        for (id, binding) in bindings.iter().enumerate() {
            let placed = Placed {
                contract: binding.contract,
                object: binding.object,
                schema: binding.schema,
            };
            stored.push(Stored { id, placed, table: binding.served.0, columns: &binding.served.1 });
            ids.insert((binding.schema, binding.name), id);
        }
        let keys = ForeignKeys::of(&stored);
        let mut targets = Vec::new();
        for (binding, &dataset) in bindings.iter().zip(&stored) {
            let rules = Rules::of(dataset.placed, database.policy.company());
            let followed = rules.written().into_iter().filter_map(|rule| rule.follows.as_ref());
            let chains = followed.map(|to| (&to.value, keys.chain(dataset, &to.value))).collect();
            targets.push(Target { id: dataset.id, binding, rules, chains });
        }
        let audit = (audit, &*generation.digest);
        Self { config: generation.config(), audit, name, database, targets, ids }
    }

    pub fn named(&self, schema: &str, name: &str) -> Option<&Target<'a>> {
        self.targets.get(*self.ids.get(&(schema, name))?)
    }

    /// The dataset that a hop leads to.
    pub fn after(&self, hop: &Hop<'_>) -> Known<&Target<'a>> {
        self.targets.get(hop.to.id).ok_or(Unknown("a rule follows a dataset that is not served"))
    }

    /// The dataset that a chain ends at. `None` if there is no chain.
    fn followed(&self, chain: &Known<Vec<Hop<'_>>>) -> Option<&Target<'a>> {
        self.after(chain.as_ref().ok()?.last()?).ok()
    }

    /// What a dataset's rules read, and those of all that it follows.
    pub fn reads(&self, target: &Target<'_>) -> Reads {
        let mut reads = Reads::default();
        let mut met = HashSet::from([target.id]);
        let mut waiting = vec![target.id];
        while let Some(next) = waiting.pop().and_then(|id| self.targets.get(id)) {
            reads.add(next.rules.reads());
            let followed = next.chains.iter().filter_map(|(_, chain)| self.followed(chain));
            waiting.extend(followed.map(|target| target.id).filter(|id| met.insert(*id)));
        }
        reads
    }

    /// The rules of a dataset that apply to someone, and the same for all that those rules follow.
    /// Each of the latter comes after those that it follows itself.
    pub fn entitled<'s>(
        &'s self,
        target: &'s Target<'s>,
        who: (&Principal, &Session),
    ) -> Known<(Entitled<'s>, Vec<Entitled<'s>>)> {
        let mut followed = Vec::new();
        let own = self.gather(target, who, DEEPEST, &mut followed)?;
        Ok((own, followed))
    }

    fn gather<'s>(
        &'s self,
        target: &'s Target<'s>,
        (principal, session): (&Principal, &Session),
        depth: usize,
        followed: &mut Vec<Entitled<'s>>,
    ) -> Known<Entitled<'s>> {
        let entitlement = target.rules.entitlement(principal, &self.config.attributes, session)?;
        let applying = entitlement.follows();
        for (follows, chain) in &target.chains {
            if target.binding.is_available
                && applying.contains(follows)
                && let Some(next) = self.followed(chain)
                && followed.iter().all(|known| known.target.id != next.id)
            {
                let depth = depth.checked_sub(1).ok_or(Unknown("`follows` goes in a circle"))?;
                let next = self.gather(next, (principal, session), depth, followed)?;
                followed.push(next);
            }
        }
        Ok(Entitled { target, entitlement })
    }
}

impl<'a> Target<'a> {
    /// The keys that one of its rules follows.
    pub fn chain(&self, follows: &Follows) -> Known<&[Hop<'a>]> {
        let found = self.chains.iter().find(|(known, _)| *known == follows);
        let (_, chain) = found.ok_or(Unknown("a rule follows no chain of keys"))?;
        chain.as_deref().map_err(Clone::clone)
    }

    /// These stored columns, then one of the right type for each dimension and measure.
    pub fn with_computed(&self, stored: &[TableColumn]) -> Vec<TableColumn> {
        let types = self.binding.computed_types.iter();
        let computed = types.map(|ty| TableColumn::new("", ty.clone().unwrap_or(Type::Text)));
        stored.iter().cloned().chain(computed).collect()
    }

    /// Whether a column is a dimension or a measure that did not compile, which nobody gets.
    pub fn is_uncompiled(&self, column_id: usize) -> bool {
        let index = column_id.checked_sub(self.binding.object.properties.len());
        index.and_then(|index| self.binding.computed_types.get(index)).is_some_and(Option::is_none)
    }

    pub fn sql_name(&self) -> String {
        [self.binding.schema, self.binding.name].map(quote_identifier).join(".")
    }
}

//! Cuts a dataset's rules down to what a comparison needs. Datasets that differ only in their names
//! get equal outlines, and so can share one.

use std::collections::HashMap;
use std::ptr;

use pactgate_contract::company::{Company, Family, Placed};
use pactgate_contract::odcs::{FieldPath, Follows, MaskChoice, Object, Origin, Property, Rule};
use pactgate_contract::rules::rules_for;
use pactgate_sql::syntax::tagged_calls;

use super::conditions::{Conditions, Followed, RuleId, Rulebook, tagged_column};
use super::keys::{Datasets, KeyChanges};
use super::masking::{Masking, families};
use crate::databases::Contracts;
use crate::model::treatment;

/// The most datasets that follow each other in a row. The compiler refuses more.
const DEEPEST: usize = 16;

/// One version of a database, which a dataset's rules are read in.
pub(super) struct Context<'a> {
    pub database: &'a Contracts,
    /// What a `follows` can name.
    pub datasets: &'a Datasets<'a>,
    /// For the later of two versions, how its keys differ.
    pub keys: Option<&'a KeyChanges<'a>>,
}

/// For each rule that does not leave a column clear, its place among the dataset's rules and its
/// masks. `None` hides the column.
pub(super) type Treatments = Vec<(usize, Option<Vec<Masking>>)>;

#[derive(Default, PartialEq)]
pub(super) struct Outline {
    /// The grants, then the restrictions that take something from it.
    pub rules: Vec<RuleId>,
    pub columns: Vec<(String, Treatments)>,
}

/// A company rule, whose conditions differ between datasets only by its tags and its `follows`.
struct Shared {
    tags: Vec<String>,
    /// By the column of each tag, and by what it follows.
    ids: HashMap<(Vec<Option<String>>, Option<Followed>), RuleId>,
}

/// Makes outlines. It knows a company's rules and masks and a context by their addresses, so it
/// must not outlive them.
#[derive(Default)]
pub(super) struct Outliner {
    pub book: Rulebook,
    shared: HashMap<usize, Shared>,
    masks: HashMap<(usize, Vec<Family>), Masking>,
    /// By context and object, the rules that decide which rows of a target are visible.
    targets: HashMap<[usize; 2], Option<Vec<RuleId>>>,
}

fn address<T>(value: &T) -> usize {
    ptr::from_ref(value).addr()
}

impl Outliner {
    pub fn outline(&mut self, context: &Context<'_>, dataset: Placed<'_>) -> Outline {
        let object = dataset.object;
        let company = &context.database.company;
        let columns = object.all().map(|property| (property.name.value.clone(), Treatments::new()));
        let mut outline = Outline { rules: Vec::new(), columns: columns.collect() };
        for rule in rules_for(dataset, company).all() {
            let mut is_idle = !rule.is_grant && !rule.filters();
            if rule.may_treat(object) {
                let columns = object.all().zip(&mut outline.columns).enumerate();
                for (column_id, (property, (_, treatments))) in columns {
                    let masks = match treatment(rule, object, column_id) {
                        Some(None) => continue,
                        Some(Some(mask)) => Some(self.masks(&mask, company, object, property)),
                        None => None,
                    };
                    treatments.push((outline.rules.len(), masks));
                    is_idle = false;
                }
            }
            if !is_idle {
                outline.rules.push(self.id(context, dataset, rule, 0));
            }
        }
        outline
    }

    /// Its grants alone, which are all that matters of a dataset that comes or goes.
    pub fn grants(&mut self, context: &Context<'_>, dataset: Placed<'_>) -> Outline {
        let grants = rules_for(dataset, &context.database.company).grants;
        let rules = grants.into_iter().map(|rule| self.id(context, dataset, rule, 0)).collect();
        Outline { rules, columns: Vec::new() }
    }

    /// `depth` counts the datasets that were followed to this one.
    fn id(
        &mut self,
        context: &Context<'_>,
        dataset: Placed<'_>,
        rule: &Rule,
        depth: usize,
    ) -> RuleId {
        let object = dataset.object;
        let follows = rule.follows.as_ref();
        let follows = follows.map(|follows| self.followed(context, dataset, &follows.value, depth));
        if matches!(rule.origin, Origin::Contract) {
            return self.book.add(Conditions::of(rule, object, follows));
        }
        let Shared { tags, ids } = self.shared.entry(address(rule)).or_insert_with(|| {
            let calls = rule.when.iter().chain(&rule.rows).flat_map(|sql| tagged_calls(&sql.value));
            Shared { tags: calls.map(|(_, tag)| tag).collect(), ids: HashMap::new() }
        });
        let columns = tags.iter().map(|tag| tagged_column(object, tag).map(str::to_owned));
        *ids.entry((columns.collect(), follows)).or_insert_with_key(|(_, follows)| {
            self.book.add(Conditions::of(rule, object, follows.clone()))
        })
    }

    fn followed(
        &mut self,
        context: &Context<'_>,
        follower: Placed<'_>,
        follows: &Follows,
        depth: usize,
    ) -> Followed {
        let target = context.datasets.target(follower.schema, &follows.dataset);
        let name = match target {
            Some(Placed { schema, object, .. }) => format!("{schema}.{}", object.name.value),
            None => follows.dataset.clone(),
        };
        let target = target.filter(|_| depth < DEEPEST);
        Followed {
            link: format!("follows {name:?} {:?}: ", follows.via),
            target: target.and_then(|target| self.filters(context, target, depth + 1)),
            has_new_keys: context.keys.is_some_and(|keys| keys.affect(follower, follows)),
        }
    }

    /// The rules that decide which rows of a dataset are visible. `None` in a circle of `follows`.
    fn filters(
        &mut self,
        context: &Context<'_>,
        dataset: Placed<'_>,
        depth: usize,
    ) -> Option<Vec<RuleId>> {
        let key = [address(context), address(dataset.object)];
        if let Some(known) = self.targets.get(&key) {
            return known.clone();
        }
        self.targets.insert(key, None);
        let rules = rules_for(dataset, &context.database.company).all();
        let rules = rules.filter(|rule| rule.is_grant || rule.filters());
        let ids = Vec::from_iter(rules.map(|rule| self.id(context, dataset, rule, depth)));
        self.targets.insert(key, Some(ids.clone()));
        Some(ids)
    }

    /// The masks that one rule puts on a column, in order.
    fn masks(
        &mut self,
        choice: &MaskChoice,
        company: &Company,
        object: &Object,
        property: &Property,
    ) -> Vec<Masking> {
        let mut resolved = |mask: &MaskChoice, families: Vec<Family>| {
            let plain = |mask: &MaskChoice| Masking::plain(mask, object, property);
            let named =
                if let MaskChoice::ByType(name) = mask { company.masks(name) } else { None };
            match named {
                None => plain(mask),
                // What its SQL reads depends on the dataset.
                Some(named) if named.has_sql() => Masking::by_type(named, &families, plain),
                Some(named) => {
                    let known = self.masks.entry((address(named), families));
                    known.or_insert_with_key(|key| Masking::by_type(named, &key.1, plain)).clone()
                }
            }
        };
        let MaskChoice::Fields(masks) = choice else {
            return vec![resolved(choice, families(property))];
        };
        let whole = masks.whole.as_ref().map(|mask| resolved(mask, families(property)));
        if whole.as_ref().is_some_and(Masking::is_null) {
            return Vec::from_iter(whole);
        }
        let field = |(path, mask): &(FieldPath, Option<MaskChoice>)| {
            (path.clone(), mask.as_ref().map(|mask| resolved(mask, Family::all().to_vec())))
        };
        let fields = Masking::of_fields(masks.fields.iter().map(field).collect());
        whole.into_iter().chain([fields]).collect()
    }
}

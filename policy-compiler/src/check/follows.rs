//! Finds the chain of keys for each `follows`, and the mistakes that leave a rule without one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pactgate_contract::document::Span;
use pactgate_contract::odcs::Origin;
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::Names;
use pactgate_sql::value::Type;

use super::notes::{Note, Weight};
use super::rules::check_plan;
use crate::policy::chain::{Chain, Chains, Hop, Keys, NoChain};
use crate::policy::{Dataset, Policy};
use crate::view::follows::sample;

/// The most keys between a dataset and the last one that it follows through others.
const DEEPEST: usize = 16;

/// Something wrong with a rule's `follows` on one dataset.
pub(super) struct Fault<'a> {
    pub dataset: &'a Dataset,
    pub origin: &'a Origin,
    pub note: Note,
}

/// A rule that has its chain.
struct Follower<'a> {
    dataset: &'a Dataset,
    origin: &'a Origin,
    span: Span,
    target: DatasetName,
    keys: usize,
}

pub(super) fn chains(policy: &Policy) -> (Chains, Vec<Fault<'_>>) {
    let mut chains = Chains::new();
    let mut faults = Vec::new();
    let mut followers = Vec::new();
    let mut keys = None;
    let mut comparable = HashMap::new();
    let live = policy.settings.dialect.is_some();
    for dataset in policy.datasets().filter(|dataset| dataset.missing.is_none()) {
        for rule in dataset.rules() {
            let Some(follows) = &rule.written.follows else { continue };
            let origin = &rule.written.origin;
            let span = follows.span;
            let chain = keys.get_or_insert_with(|| Keys::of(policy)).chain(dataset, &follows.value);
            let checked = |chain: Chain| match live {
                true => check_keys(policy, dataset, &chain, &mut comparable).map(|()| chain),
                false => Ok(chain),
            };
            match chain.and_then(checked) {
                Ok(chain) => {
                    let keys = chain.len();
                    let target = chain.last().map(|hop| hop.dataset.key());
                    followers.extend(target.map(|target| Follower {
                        dataset,
                        origin,
                        span,
                        target,
                        keys,
                    }));
                    chains.insert((dataset.key(), follows.value.clone()), chain);
                }
                Err(NoChain { message, hint, is_for_lack }) => {
                    let note = if is_for_lack && !live {
                        let message =
                            format!("`follows` is unchecked on `{}`: {message}", dataset.name);
                        Note::new(Weight::Warning, span, message, hint)
                    } else {
                        Note::new(Weight::Slip, span, message, hint)
                    };
                    faults.push(Fault { dataset, origin, note });
                }
            }
        }
    }
    faults.extend(endless(&followers));
    (chains, faults)
}

/// Fails if the engine cannot compare some key with what it refers to. `known` has the outcome for
/// each pair of types so far.
fn check_keys(
    policy: &Policy,
    dataset: &Dataset,
    chain: &[Hop],
    known: &mut HashMap<[Vec<Type>; 2], Option<String>>,
) -> Result<(), NoChain> {
    let mut from = dataset;
    for hop in chain {
        let types =
            |columns: &Vec<TableColumn>| columns.iter().map(|column| column.ty.clone()).collect();
        let problem = known.entry([&hop.own, &hop.theirs].map(types)).or_insert_with(|| {
            let names = Names::default();
            let outcome = sample(from, hop, &policy.lexicon, &names)
                .and_then(|plan| check_plan(policy, plan, &names));
            outcome.err().map(|error| error.message)
        });
        if let Some(problem) = problem.as_ref().filter(|_| hop.dataset.missing.is_none()) {
            return Err(NoChain {
                message: format!(
                    "the key from `{}` to `{}` cannot be followed: {problem}",
                    from.name, hop.dataset.name
                ),
                hint: "give both sides of the key one type".to_owned(),
                is_for_lack: false,
            });
        }
        from = &hop.dataset;
    }
    Ok(())
}

/// The rules that lead into a circle, or through too many keys.
fn endless<'a>(followers: &[Follower<'a>]) -> Vec<Fault<'a>> {
    // After n rounds, each dataset has the most keys on any way of n rules from it.
    let mut depths = BTreeMap::<DatasetName, usize>::new();
    let depth = |depths: &BTreeMap<_, usize>, rule: &Follower<'_>| {
        rule.keys + depths.get(&rule.target).copied().unwrap_or(0)
    };
    for _ in 0..=DEEPEST {
        let mut is_settled = true;
        for rule in followers {
            let found = depth(&depths, rule).min(DEEPEST + 1);
            let known = depths.entry(rule.dataset.key()).or_default();
            is_settled &= found <= *known;
            *known = found.max(*known);
        }
        if is_settled {
            break;
        }
    }
    let deep = Vec::from_iter(followers.iter().filter(|rule| depth(&depths, rule) > DEEPEST));
    let onward: BTreeMap<_, _> =
        deep.iter().map(|rule| (rule.dataset.key(), &rule.target)).collect();
    let fault = |rule: &&Follower<'a>| {
        let mut way = vec![rule.dataset.name.as_str()];
        let mut seen = BTreeSet::from([rule.dataset.key()]);
        let mut is_circle = false;
        let steps = std::iter::successors(Some(&rule.target), |name| onward.get(*name).copied());
        for name in steps.take(DEEPEST) {
            way.push(&name.name);
            is_circle = !seen.insert(name.clone());
            if is_circle {
                break;
            }
        }
        let way = way.join(" -> ");
        let message = match is_circle {
            true => format!("`follows` goes in a circle: {way}"),
            false => format!("`follows` leads through more than {DEEPEST} keys: {way}"),
        };
        let note = Note::new(Weight::Slip, rule.span, message, "give one of them `rows` instead");
        Fault { dataset: rule.dataset, origin: rule.origin, note }
    };
    deep.iter().map(fault).collect()
}

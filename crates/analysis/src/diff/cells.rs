//! What masks make of a cell, and whether one result can show more than another.

use std::collections::BTreeMap;

use super::logic::{FALSE, Formula, Logic};
use super::masking::Masking;

/// The masks that a cell goes through, in order. `None` is a cell that is not there.
pub(super) type State = Option<Vec<Masking>>;

/// For each state of a column's cell in a visible row, when it has that state.
pub(super) type States = BTreeMap<State, Formula>;

/// A restriction, as one column meets it.
#[derive(Clone, PartialEq)]
pub(super) struct Step {
    pub applies: Formula,
    /// `None` hides the column.
    pub masking: Option<Masking>,
}

/// One version of a column: as the grants give it, and the restrictions that follow.
pub(super) struct ColumnRules {
    pub granted: Vec<(State, Formula)>,
    pub steps: Vec<Step>,
}

impl ColumnRules {
    /// Its states, unless there are more than `most`. Each step can double them.
    fn states(&self, logic: &mut Logic, most: usize) -> Option<States> {
        let mut states = merged(logic, self.granted.clone());
        for Step { applies, masking } in &self.steps {
            let mut parts = Vec::new();
            for (state, when) in states {
                // Every mask leaves NULL as it is.
                let after =
                    state.clone().zip(masking.clone()).map(|(chain, next)| match next.is_null() {
                        true => vec![next],
                        false if chain.iter().any(Masking::is_null) => chain,
                        false => [chain, vec![next]].concat(),
                    });
                parts.extend([
                    (after, logic.and(when, *applies)),
                    (state, logic.without(when, *applies)),
                ]);
            }
            states = merged(logic, parts);
            if states.len() > most {
                return None;
            }
        }
        Some(states)
    }

    /// When the column is not there.
    pub fn absent(&self, logic: &mut Logic) -> Formula {
        let never_given =
            self.granted.iter().filter(|(state, _)| state.is_none()).map(|(_, when)| *when);
        let hidden =
            self.steps.iter().filter(|step| step.masking.is_none()).map(|step| step.applies);
        never_given.chain(hidden).fold(FALSE, |any, when| logic.or(any, when))
    }
}

/// The states of two versions of a column, if they are few enough to compare.
pub(super) fn states(
    logic: &mut Logic,
    mut old: ColumnRules,
    mut new: ColumnRules,
) -> Option<[States; 2]> {
    const LISTED: usize = 64;
    const BUNDLED: usize = 512;
    if let Some(olds) = old.states(logic, LISTED)
        && let Some(news) = new.states(logic, LISTED)
    {
        return Some([olds, news]);
    }
    let [old_steps, new_steps] = bundled(logic, [&old.steps, &new.steps]);
    old.steps = old_steps;
    new.steps = new_steps;
    Some([old.states(logic, BUNDLED)?, new.states(logic, BUNDLED)?])
}

/// Makes one step of each run of masks that both versions have. Whichever of them apply to a
/// user, they are the same before and after.
fn bundled(logic: &mut Logic, versions: [&[Step]; 2]) -> [Vec<Step>; 2] {
    // Hiding and NULL have the last word wherever they stand, so they go to the end.
    let is_final = |step: &Step| step.masking.as_ref().is_none_or(Masking::is_null);
    let [(old_finals, old), (new_finals, new)] =
        versions.map(|steps| steps.iter().cloned().partition::<Vec<_>, _>(is_final));
    let mut old = old.as_slice();
    let mut new = new.as_slice();
    let mut olds = Vec::new();
    let mut news = Vec::new();
    while let Some((first, rest)) = old.split_first() {
        let Some(at) = new.iter().position(|step| step == first) else {
            olds.push(first.clone());
            old = rest;
            continue;
        };
        let (added, same) = new.split_at(at);
        let length = old.iter().zip(same).take_while(|(a, b)| a == b).count();
        let (run, after_run) = old.split_at(length);
        old = after_run;
        new = same.split_at(length).1;
        let step = Step {
            applies: run.iter().fold(FALSE, |any, step| logic.or(any, step.applies)),
            masking: Some(Masking::whole(
                &format!("the unchanged masks of group {}", olds.len() + 1),
                run.iter().flat_map(|step| &step.masking).all(|mask| mask.is_closed),
            )),
        };
        olds.push(step.clone());
        news.extend(added.iter().cloned().chain([step]));
    }
    [[olds, old_finals].concat(), [news, new.to_vec(), new_finals].concat()]
}

fn merged(logic: &mut Logic, parts: Vec<(State, Formula)>) -> States {
    let mut states = BTreeMap::new();
    for (state, when) in parts.into_iter().filter(|(_, when)| *when != FALSE) {
        let known = states.entry(state).or_insert(FALSE);
        *known = logic.or(*known, when);
    }
    states
}

/// Whether a cell in state `new` can be worked out from one in state `old`.
pub(super) fn is_no_wider(new: &State, old: &State) -> bool {
    match (new, old) {
        (None, _) => true,
        (_, None) => false,
        (Some(new), _) if new.last().is_some_and(Masking::is_null) => true,
        (Some(new), Some(old)) => new.split_at_checked(old.len()).is_some_and(|(same, rest)| {
            // The last of the old masks may become stricter. The others feed the masks after them.
            let mut pairs = same.iter().zip(old).rev();
            pairs.next().is_none_or(|(new, old)| new.is_within(old))
                && pairs.all(|(new, old)| new.is_within(old) && old.is_within(new))
                && rest.iter().all(|mask| mask.is_closed)
        }),
    }
}

pub(super) fn words(state: &State) -> String {
    match state.as_deref() {
        None => "absent".to_owned(),
        Some([]) => "clear".to_owned(),
        Some(chain) => chain.iter().map(|mask| &*mask.name).collect::<Vec<_>>().join(" then "),
    }
}

//! Notes what changes in the policy files themselves. What that does is noted on each dataset, so
//! here a change counts as one of access only where the datasets at hand may not show it.

use pactgate_contract::company::{Company, Family, Labels, MasksByType, Placed};
use pactgate_contract::document::{Findings, Located};
use pactgate_contract::odcs::{MaskChoice, Origin, Rule};
use pactgate_sql::functions::Mask;

use super::comparison::Holders;
use super::{Change, Code, Dimension, Names};
use crate::databases::{Contracts, Databases};

/// One version of the policy files, and the datasets that are served under it.
struct Version<'a> {
    company: &'a Company,
    datasets: Vec<Placed<'a>>,
}

impl<'a> Version<'a> {
    fn of(company: &'a Company, databases: &'a Databases) -> Self {
        Self { company, datasets: databases.values().flat_map(Contracts::served).collect() }
    }

    /// Whether a rule does anything to one of the datasets.
    fn shows(&self, rule: &Rule) -> bool {
        self.datasets.iter().any(|dataset| {
            dataset.is_reached_by(rule)
                && (rule.is_grant || rule.filters() || rule.may_treat(dataset.object))
        })
    }
}

/// Whether two companies are written alike, whatever their files are called.
pub(super) fn is_same(old: &Company, new: &Company) -> bool {
    let [old, new] = [old, new].map(|side| side.files().iter().map(|file| file.source.text()));
    old.eq(new)
}

/// A change that needs an owner of access, and says nothing of who gains or loses.
fn rewritten(file: &str, message: impl Into<String>) -> Change {
    Change { dimension: Dimension::Access, ..Change::new(Code::MetadataChanged, file, message) }
}

pub(super) fn compare(
    [before, after]: [&Company; 2],
    [base, candidate]: [&Databases; 2],
    holders: &Holders<'_>,
) -> Vec<Change> {
    let first = after.files().first().or(before.files().first());
    let Some(file) = first.filter(|_| !is_same(before, after)).map(|file| file.source.name())
    else {
        return Vec::new();
    };
    let old = Version::of(before, base);
    let new = Version::of(after, candidate);
    let mut changes = rules(&old, after, false, holders);
    changes.extend(rules(&new, before, true, holders));
    for was in before.masks_changed_in(after) {
        changes.extend(mask(was, after));
    }
    if after.allows_more_labels(before) {
        changes.extend(admitted(before, &new));
    }
    let is_widened = changes.iter().any(|change| change.code == Code::AccessWidened);
    if new.datasets.is_empty() && !is_widened && !after.narrows(before) {
        let what = "the policy may give more, and there is no served contract to judge that by";
        changes.push(Change::new(Code::AccessWidened, file, what));
    }
    if changes.is_empty() {
        changes.push(rewritten(file, "the policy is written otherwise"));
    }
    changes
}

/// Notes the rules of one version that the other lacks.
fn rules(own: &Version<'_>, other: &Company, is_new: bool, holders: &Holders<'_>) -> Vec<Change> {
    let mut changes = Vec::new();
    for rule in own.company.rules().filter(|rule| !other.has_alike(own.company, rule)) {
        let Origin::Company(source) = &rule.origin else { continue };
        let has_namesake = other
            .rules()
            .any(|theirs| (&theirs.name, theirs.is_grant) == (&rule.name, rule.is_grant));
        let verb = match (has_namesake, is_new) {
            (true, _) => "changed",
            (false, true) => "added",
            (false, false) => "removed",
        };
        let noun = if rule.is_grant { "grant" } else { "restriction" };
        let what = format!("the {noun} {} is {verb}", rule.label());
        if !other.covers(own.company, rule) && !own.shows(rule) {
            let code =
                if rule.is_grant == is_new { Code::AccessWidened } else { Code::AccessNarrowed };
            let message = format!("{what}, which bears on none of these datasets");
            changes.push(addressed(Change::new(code, source.name(), message), rule, holders));
        } else if is_new || !has_namesake {
            changes.push(rewritten(source.name(), what));
        }
    }
    changes
}

/// A change, with the roles and the users that a rule is for.
fn addressed(change: Change, rule: &Rule, holders: &Holders<'_>) -> Change {
    let any = |roles: &[Located<String>], held: &[String]| {
        roles.iter().any(|role| role.value == "public" || held.contains(&role.value))
    };
    let users = holders.whose(|held| {
        (rule.roles.is_empty() || any(&rule.roles, held)) && !any(&rule.except_roles, held)
    });
    let everyone = rule.roles.is_empty().then(|| "public".to_owned());
    let roles = rule.roles.iter().map(|role| role.value.clone()).chain(everyone);
    Change { roles: Names(roles.collect()), users, ..change }
}

/// Notes a named mask that changes. Datasets show that only for the types that their contracts
/// declare, and those can be wrong.
fn mask(old: &MasksByType, company: &Company) -> Vec<Change> {
    let name = &old.name.value;
    let has_it = |masks: &[MasksByType]| masks.iter().any(|masks| masks.name.value == *name);
    let file = company.files().iter().find(|file| has_it(&file.masks));
    let Some((new, file)) = company.masks(name).zip(file) else { return Vec::new() };
    let null = MaskChoice::Named(Mask::ReplaceWithNull);
    let mut changes = Vec::new();
    for (code, showing, verb) in
        [(Code::AccessWidened, new, "more"), (Code::AccessNarrowed, old, "less")]
    {
        let differing = Family::all()
            .into_iter()
            .filter(|family| old.of(*family) != new.of(*family) && *showing.of(*family) != null);
        let families = Vec::from_iter(differing.map(Family::name)).join(", ");
        if !families.is_empty() {
            let message = format!("the mask {name} may show {verb} of: {families}");
            changes.push(Change::new(code, file.source.name(), message));
        }
    }
    changes
}

/// Notes the datasets that `before` withholds for their labels, and the new version does not.
fn admitted(before: &Company, new: &Version<'_>) -> Vec<Change> {
    let mut versions = [before, new.company].map(Labels::of);
    let mut changes = Vec::new();
    for dataset in &new.datasets {
        let is_withheld = versions.each_mut().map(|labels| {
            let mut found = Findings::new(&dataset.contract.source);
            labels.check(*dataset, &mut found);
            found.has_errors()
        });
        if is_withheld == [true, false] {
            let what = "the policy now accepts a label that would have withheld it";
            let change = Change::new(Code::AccessWidened, dataset.contract.file(), what);
            changes.push(Change { dataset: Some(dataset.object.name.value.clone()), ..change });
        }
    }
    changes
}

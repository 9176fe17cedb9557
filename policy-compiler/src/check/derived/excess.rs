//! Finds what some role would get from a derived dataset, and not from its source.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_contract::odcs;
use pactgate_sql::syntax::{mentions, tagged_calls};

use super::{Derivation, Ungranted};
use crate::policy::rule::{PUBLIC, Rule, Treatment};
use crate::policy::{ColumnId, Dataset};

/// Someone with these roles, for whom the `when`s and the times of these rules hold, and no others
/// are known to.
struct Holder<'a> {
    roles: Vec<String>,
    rules: Vec<&'a odcs::Rule>,
}

impl<'a> Holder<'a> {
    /// The least that it takes to come under a grant, and under a restriction if one is given.
    fn under(rules: &[(&'a Rule, Option<&String>)], exempt: &[&String]) -> Self {
        let roles = rules.iter().filter_map(|(_, role)| *role).chain(exempt.iter().copied());
        let rules = rules.iter().map(|(rule, _)| rule.written.as_ref());
        Self { roles: roles.cloned().collect(), rules: rules.collect() }
    }

    fn surely_under<'r>(&self, rules: &'r [Rule]) -> Vec<&'r Rule> {
        let holds = |rule: &Rule| {
            let odcs::Rule { when, from, until, .. } = rule.written.as_ref();
            let known = || self.rules.iter();
            let mut whens = known().filter_map(|known| known.when.as_ref());
            when.as_ref()
                .is_none_or(|when| whens.any(|known| known.value.trim() == when.value.trim()))
                && (from.is_none() || known().any(|known| known.from >= *from))
                && until.is_none_or(|end| {
                    known().any(|known| known.until.is_some_and(|own| own <= end))
                })
        };
        rules.iter().filter(|rule| rule.addresses(&self.roles) && holds(rule)).collect()
    }
}

/// Each rule with each role that brings it on, or with none if it is on everyone.
fn by_role(rules: &[Rule]) -> Vec<(&Rule, Option<&String>)> {
    let mut pairs = Vec::new();
    for rule in rules {
        pairs.extend(rule.written.roles.iter().map(|role| (rule, Some(&role.value))));
        pairs.extend(rule.written.roles.is_empty().then_some((rule, None)));
    }
    pairs
}

pub(super) fn filters(rule: &&Rule) -> bool {
    rule.written.filters()
}

/// Whether its filter gives different users different rows.
fn is_personal(rule: &&Rule) -> bool {
    let reads =
        |word| rule.written.rows.iter().any(|rows| rows.value.to_lowercase().contains(word));
    rule.written.follows.is_some() || reads("principal") || reads("session")
}

impl Derivation<'_> {
    /// What some role would get here and not from the source.
    pub fn excess(&self) -> Option<String> {
        if let Some((column_id, theirs)) = &self.unlisted {
            let own = &self.derived.columns.get(*column_id)?.name;
            let source = &self.source.name;
            return Some(format!("`{own}` shows `{theirs}`, which dataset `{source}` leaves out"));
        }
        if self.columns.is_empty() && std::ptr::eq(self.derived, self.source)
            || self.is_ruled_alike()
        {
            return None;
        }
        let exempting =
            self.derived.restrictions.iter().flat_map(|rule| &rule.written.except_roles);
        let exempting: Vec<&String> = exempting.map(|role| &role.value).collect();
        let exemptions: Vec<&[&String]> =
            [&[][..]].into_iter().chain(exempting.chunks(1)).chain([&exempting[..]]).collect();
        let grants = by_role(&self.derived.grants);
        let restrictions = by_role(&self.source.restrictions);
        // One role alone comes first, since that is the likelier user.
        let alone = grants.iter().map(|granted| (*granted, None));
        let restricted = grants.iter().flat_map(|granted| {
            restrictions.iter().map(|restriction| (*granted, Some(*restriction)))
        });
        alone.chain(restricted).find_map(|(granted, restriction)| {
            let rules = Vec::from_iter([granted].into_iter().chain(restriction));
            let mut holders = exemptions.iter().map(|exempt| Holder::under(&rules, exempt));
            holders.find_map(|holder| self.excess_for(granted.0, &holder))
        })
    }

    /// Finds a company's `rows` that is on both, and means another column here than there.
    pub fn misread(&self) -> Option<String> {
        let Self { derived, source, .. } = self;
        let is_shared =
            |rule: &&Rule| source.rules().any(|other| Arc::ptr_eq(&rule.written, &other.written));
        let named = |dataset: &Dataset, name: &str| {
            dataset.columns.iter().position(|column| column.name == name)
        };
        let rules = derived.rules().filter(|_| !std::ptr::eq(*derived, *source));
        rules.filter(filters).filter(is_shared).find_map(|rule| {
            let sql = &rule.written.rows.as_ref()?.value;
            let is_attribute = |spelled: &str| {
                let qualifier = spelled.split_once('.').map(|(qualifier, _)| qualifier.trim());
                matches!(qualifier, Some("principal" | "session"))
            };
            let by_name = mentions(sql)
                .into_iter()
                .filter(|(bytes, _)| !sql.get(bytes.clone()).is_some_and(is_attribute))
                .map(|(_, name)| [derived, source].map(|side| named(side, &name)));
            let by_tag = tagged_calls(sql).into_iter().map(|(_, tag)| {
                [derived, source].map(|side| side.object.tagged(&tag).first().copied())
            });
            let mut read = by_name.chain(by_tag).filter_map(|[own, theirs]| own.zip(theirs));
            let (own, theirs) = read.find(|pair| !self.copies.contains(pair))?;
            Some(format!(
                "`{}` filters it by `{}`, which is not known to be the `{}` that it filters \
                 dataset `{}` by",
                rule.written.label(),
                derived.columns.get(own)?.name,
                source.columns.get(theirs)?.name,
                source.name
            ))
        })
    }

    /// Whether a treatment here does to a column what one there does to its source. A view can
    /// move a field, so that holds for fields only in a column that is the very same.
    fn is_as_strict(
        &self,
        (own, theirs): (ColumnId, ColumnId),
        here: &Treatment,
        there: &Treatment,
    ) -> bool {
        let stored = |dataset: &Dataset, column_id: ColumnId| {
            Some(dataset.columns.get(column_id)?.physical.name.clone())
        };
        here == there
            && (*here == Treatment::Clear
                || here.covers_whole()
                || self.shares_storage && stored(self.derived, own) == stored(self.source, theirs))
    }

    /// Whether both come under the very same company rules, with the same effect on each column.
    fn is_ruled_alike(&self) -> bool {
        let is_alike = |(own, theirs): (&Rule, &Rule)| {
            Arc::ptr_eq(&own.written, &theirs.written)
                && self.columns.iter().all(|ids| {
                    self.is_as_strict(*ids, own.treatment(ids.0), theirs.treatment(ids.1))
                })
        };
        self.derived.rules().count() == self.source.rules().count()
            && self.derived.rules().zip(self.source.rules()).all(is_alike)
    }

    fn excess_for(&self, grant: &Rule, holder: &Holder<'_>) -> Option<String> {
        let Self { derived, source, .. } = self;
        let narrowing = holder.surely_under(&derived.restrictions);
        let grants = holder.surely_under(&source.grants);
        let restrictions = holder.surely_under(&source.restrictions);
        let is_known = source.grants.iter().any(|rule| rule.addresses(&holder.roles));
        let ungranted = match self.ungranted {
            _ if is_known || grant.addresses(&[]) => Ungranted::Everything,
            Ungranted::Nothing => return None,
            other => other,
        };
        let gets_all_rows = !filters(&grant) && !narrowing.iter().any(filters);
        let who = || {
            let roles: BTreeSet<&str> =
                holder.roles.iter().map(String::as_str).filter(|role| *role != PUBLIC).collect();
            if roles.is_empty() {
                "everyone".to_owned()
            } else {
                format!("`{}`", Vec::from_iter(roles).join("` with `"))
            }
        };
        for &(own, theirs) in &self.columns {
            let here = || narrowing.iter().chain([&grant]).map(|rule| rule.treatment(own));
            if here().any(Treatment::covers_whole) {
                continue;
            }
            // A rule of the source that masks only fields is no stricter if the same is done here.
            let is_no_stricter = |rule: &&Rule| {
                let there = rule.treatment(theirs);
                *there == Treatment::Clear
                    || here().any(|here| self.is_as_strict((own, theirs), here, there))
            };
            let showing: Vec<&Rule> = grants.iter().copied().filter(is_no_stricter).collect();
            let is_sensitive = !source.rules().all(|rule| is_no_stricter(&rule));
            // It is clear there only in some of the rows that the role sees.
            let is_partial = is_sensitive && gets_all_rows && showing.iter().all(filters);
            let is_kept =
                showing.is_empty() || is_partial || !restrictions.iter().all(is_no_stricter);
            if is_kept && (is_sensitive || ungranted == Ungranted::Everything) {
                let (own, theirs) =
                    (&derived.columns.get(own)?.name, &source.columns.get(theirs)?.name);
                return Some(format!(
                    "{} would get `{own}` in clear, and dataset `{}` masks or hides its source \
                     `{theirs}`",
                    who(),
                    source.name
                ));
            }
        }
        if std::ptr::eq(*derived, *source) {
            return None;
        }
        let is_lost = |kind: fn(&&Rule) -> bool| {
            let is_there = match grants.is_empty() {
                true => source.rules().any(|rule| kind(&rule)),
                false => grants.iter().all(kind) || restrictions.iter().any(kind),
            };
            is_there && !kind(&grant) && !narrowing.iter().any(kind)
        };
        let lost =
            [(filters as fn(&&Rule) -> bool, "every row"), (is_personal, "other users' rows")];
        let (_, rows) = lost.into_iter().find(|(kind, _)| is_lost(*kind))?;
        Some(format!("{} would get {rows}, and dataset `{}` filters them", who(), source.name))
    }
}

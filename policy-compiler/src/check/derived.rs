//! Finds the datasets that show another's values: views, partitions, generated columns and second
//! contracts. One that would give a role more than the other's contract does must be reviewed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pactgate_contract::odcs;
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::{Link, Source, Table};
use pactgate_sql::syntax::{mentions, quote_if_needed, tagged_calls};

use super::unit;
use crate::policy::rule::{PUBLIC, Rule, Treatment};
use crate::policy::{ColumnId, Dataset, Dialect, Policy, Support};

/// What is held against a role that has no grant on the source, from least to most.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ungranted {
    /// Nothing: it is the source that is the second contract, or a partition.
    Nothing,
    /// What the source masks or hides from anyone. Neither contract has more say than the other.
    Sensitive,
    Everything,
}

/// One dataset shows values of another, or of itself.
struct Derivation<'a> {
    derived: &'a Dataset,
    source: &'a Dataset,
    /// Pairs of a derived column and the source column that it shows.
    columns: BTreeSet<(ColumnId, ColumnId)>,
    /// A derived column, and the source table's column that it shows and no contract lists.
    unlisted: Option<(ColumnId, String)>,
    ungranted: Ungranted,
    /// Whether both are on one table, or on a table and its partition.
    shares_storage: bool,
}

/// Why a dataset is not to be served as it is.
pub(super) struct Doubt<'a> {
    pub dataset: &'a Dataset,
    pub support: Support,
    pub reason: String,
    pub hint: String,
}

/// A catalog, a schema and a table, in lower case where the engine ignores case.
type TableKey = (Option<String>, String, String);

fn table_key(policy: &Policy, catalog: &Option<String>, schema: &str, name: &str) -> TableKey {
    match policy.settings.dialect {
        Some(Dialect::Embedded) => (None, String::new(), name.to_owned()),
        Some(Dialect::Lake(_)) => (
            catalog.as_ref().map(|name| name.to_lowercase()),
            schema.to_lowercase(),
            name.to_lowercase(),
        ),
        Some(Dialect::Postgres(_)) | None => (None, schema.to_owned(), name.to_owned()),
    }
}

fn is_table(source: &Source, table: &Table) -> bool {
    (&source.catalog, &source.schema, &source.table) == (&table.catalog, &table.schema, &table.name)
}

fn listed_self(table: &Table) -> Option<&Source> {
    table.sources.iter().find(|source| is_table(source, table))
}

/// A dataset's own table as a source, whether or not the engine lists it as one.
fn own_source(dataset: &Dataset) -> Source {
    let table = &dataset.table;
    let mut own = listed_self(table).cloned().unwrap_or_else(|| Source {
        catalog: table.catalog.clone(),
        schema: table.schema.clone(),
        table: table.name.clone(),
        ..Source::default()
    });
    let stored = dataset.columns.iter().map(|column| &column.physical.name);
    own.columns.extend(stored.map(|name| (name.clone(), name.clone())));
    own
}

fn is_named_after_table(dataset: &Dataset) -> bool {
    dataset.name.eq_ignore_ascii_case(&dataset.table.name)
}

fn folded((catalog, schema, name): TableKey) -> TableKey {
    (catalog, schema.to_lowercase(), name.to_lowercase())
}

/// The datasets that have rules and no table, by the table that they ask for. A mistake in one, or
/// its retirement, must not release what is derived from it.
fn absent(policy: &Policy) -> HashMap<TableKey, Vec<&Dataset>> {
    let mut absent = HashMap::<_, Vec<_>>::new();
    for dataset in unit::all_datasets(policy) {
        let is_absent = match dataset.contract.is_served() {
            true => dataset.missing.is_some(),
            false => dataset.rules().next().is_some(),
        };
        if is_absent {
            let Table { catalog, schema, name, .. } = dataset.table.as_ref();
            absent
                .entry(folded(table_key(policy, catalog, schema, name)))
                .or_default()
                .push(dataset);
        }
    }
    absent
}

/// Visits each derivation of a served dataset.
fn each<'a>(policy: &'a Policy, mut visit: impl FnMut(Derivation<'a>)) {
    let datasets =
        || policy.datasets().map(Arc::as_ref).filter(|dataset| dataset.missing.is_none());
    let mut on_table = HashMap::<_, Vec<_>>::new();
    let mut on_part = HashMap::<_, Vec<_>>::new();
    for dataset in datasets() {
        let table = &dataset.table;
        on_table
            .entry(table_key(policy, &table.catalog, &table.schema, &table.name))
            .or_default()
            .push(dataset);
        for (schema, parent) in listed_self(table).into_iter().flat_map(|own| &own.parents) {
            on_part
                .entry(table_key(policy, &table.catalog, schema, parent))
                .or_default()
                .push(dataset);
        }
    }
    let absent = absent(policy);
    // A contract that is not served has no say once another serves its table.
    let on = |key: &TableKey| -> Vec<&'a Dataset> {
        let present = on_table.get(key).into_iter().flatten();
        let others = absent.get(&folded(key.clone())).into_iter().flatten();
        present
            .chain(others.filter(|other| other.contract.is_served() || !on_table.contains_key(key)))
            .copied()
            .collect()
    };
    let stands_alone = |dataset: &Dataset| {
        let Table { catalog, schema, name, sources, .. } = dataset.table.as_ref();
        let key = table_key(policy, catalog, schema, name);
        let mut stored = HashSet::new();
        sources.is_empty()
            && on(&key).len() == 1
            && !on_part.contains_key(&key)
            && dataset.columns.iter().all(|column| stored.insert(&column.physical.name))
    };
    for derived in datasets().filter(|dataset| !stands_alone(dataset)) {
        let own = own_source(derived);
        let others = derived.table.sources.iter().filter(|other| !is_table(other, &derived.table));
        for (read, is_own) in others.map(|other| (other, false)).chain([(&own, true)]) {
            let key = |schema: &str, name: &str| table_key(policy, &read.catalog, schema, name);
            let table = key(&read.schema, &read.table);
            let twins = on(&table);
            let same = twins.iter().copied().map(|source| {
                (
                    source,
                    if is_own { between_twins(derived, source) } else { Ungranted::Everything },
                )
            });
            let parents = read.parents.iter().flat_map(|(schema, name)| on(&key(schema, name)));
            let parents = parents.map(|source| (source, Ungranted::Everything));
            let parts = on_part
                .get(&table)
                .into_iter()
                .flatten()
                .map(|source| (*source, Ungranted::Nothing));
            for (source, ungranted) in same.chain(parents).chain(parts) {
                let columns = paired(derived, source, read);
                let others = if is_own { &[][..] } else { &twins };
                let unlisted = (ungranted == Ungranted::Everything
                    || std::ptr::eq(derived, source))
                .then(|| unlisted(derived, source, others, read))
                .flatten();
                visit(Derivation {
                    derived,
                    source,
                    columns,
                    unlisted,
                    ungranted,
                    shares_storage: is_own,
                });
            }
        }
    }
}

/// Of two datasets on one table, the one with the table's name is taken for the table's contract.
fn between_twins(derived: &Dataset, source: &Dataset) -> Ungranted {
    match (is_named_after_table(derived), is_named_after_table(source)) {
        (true, false) => Ungranted::Nothing,
        (false, true) => Ungranted::Everything,
        _ => Ungranted::Sensitive,
    }
}

/// Finds a derived column that shows one which no contract of its table lists. Such a column is
/// hidden from everyone.
fn unlisted(
    derived: &Dataset,
    source: &Dataset,
    others: &[&Dataset],
    read: &Source,
) -> Option<(ColumnId, String)> {
    let column_ids = |dataset: &Dataset| -> HashMap<String, ColumnId> {
        dataset.columns.iter().map(|column| column.physical.name.to_lowercase()).zip(0..).collect()
    };
    let listed: HashSet<String> = others
        .iter()
        .chain([&source])
        .flat_map(|dataset| column_ids(dataset).into_keys())
        .collect();
    let is_made_up = source.missing.is_some() || !source.contract.is_served();
    let own_ids = column_ids(derived);
    let is_granted = |column_id: &ColumnId| {
        derived.grants.iter().any(|grant| *grant.treatment(*column_id) == Treatment::Clear)
    };
    read.columns.iter().find_map(|(own, theirs)| {
        let column_id = own_ids
            .get(&own.to_lowercase())
            .filter(|_| !listed.contains(&theirs.to_lowercase()))?;
        // A pinned twin can have a column that the table has since lost.
        let is_stored = is_made_up || source.table.column(theirs).is_ok();
        (is_stored && is_granted(column_id)).then(|| (*column_id, theirs.clone()))
    })
}

fn paired(derived: &Dataset, source: &Dataset, read: &Source) -> BTreeSet<(ColumnId, ColumnId)> {
    let [own_ids, their_ids] = [derived, source].map(|dataset| {
        let mut column_ids = HashMap::<String, Vec<ColumnId>>::new();
        for (column_id, column) in dataset.columns.iter().enumerate() {
            column_ids.entry(column.physical.name.to_lowercase()).or_default().push(column_id);
        }
        column_ids
    });
    let mut pairs = BTreeSet::new();
    for (own, theirs) in &read.columns {
        let theirs = their_ids.get(&theirs.to_lowercase()).into_iter().flatten();
        for column_id in own_ids.get(&own.to_lowercase()).into_iter().flatten() {
            pairs.extend(theirs.clone().map(|other| (*column_id, *other)));
        }
    }
    pairs.retain(|(own, theirs)| own != theirs || !std::ptr::eq(derived, source));
    pairs
}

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

fn filters(rule: &&Rule) -> bool {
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
    fn excess(&self) -> Option<String> {
        if let Some((column_id, theirs)) = &self.unlisted {
            let own = &self.derived.columns.get(*column_id)?.name;
            let source = &self.source.name;
            return Some(format!("`{own}` shows `{theirs}`, which dataset `{source}` leaves out"));
        }
        if let Some(misread) = self.misread() {
            return Some(misread);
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
    fn misread(&self) -> Option<String> {
        let Self { derived, source, .. } = self;
        let is_shared =
            |rule: &&Rule| source.rules().any(|other| Arc::ptr_eq(&rule.written, &other.written));
        let named = |dataset: &Dataset, name: &str| {
            dataset.columns.iter().position(|column| column.name == name)
        };
        derived.rules().filter(|_| !std::ptr::eq(*derived, *source)).filter(filters).filter(is_shared).find_map(|rule| {
            let sql = &rule.written.rows.as_ref()?.value;
            let by_name = mentions(sql).into_iter().map(|(_, name)| [derived, source].map(|side| named(side, &name)));
            let by_tag = tagged_calls(sql).into_iter().map(|(_, tag)| {
                [derived, source].map(|side| side.object.tagged(&tag).first().copied())
            });
            let mut read = by_name.chain(by_tag).filter_map(|[own, theirs]| own.zip(theirs));
            let (own, theirs) = read.find(|pair| !self.columns.contains(pair))?;
            Some(format!(
                "`{}` filters it by `{}`, which does not come from the `{}` that it filters dataset `{}` by",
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

/// Each dataset that gives more than its source does, with one instance of that, and each whose
/// rules pass over a source's `rows` without saying so.
pub(super) fn doubts(policy: &Policy) -> Vec<Doubt<'_>> {
    let mut found = Vec::<Doubt<'_>>::new();
    let mut filtered = HashMap::new();
    each(policy, |derivation| {
        let Derivation { derived: dataset, source, .. } = derivation;
        if !std::ptr::eq(dataset, source) && source.rules().any(|rule| filters(&rule)) {
            filtered.insert(dataset.key(), &source.name);
        }
        if found.last().is_none_or(|last| !std::ptr::eq(last.dataset, dataset)) {
            let hint = "give it the same labels and rules, keep the grant off it, or list it under \
                        the database's `accept_review`; for two roles together, the source's \
                        restriction can have one under `except_roles`";
            found.extend(derivation.excess().map(|reason| Doubt {
                dataset,
                support: Support::ReviewRequired,
                reason,
                hint: hint.to_owned(),
            }));
        }
    });
    for dataset in policy.datasets() {
        let plainly = dataset.reads.get().into_iter().flat_map(|reads| &reads.plainly);
        for key @ DatasetName { name, .. } in plainly {
            found.extend(filtered.get(key).map(|source| Doubt {
                dataset,
                support: Support::Unsupported,
                reason: format!(
                    "a subquery reads `{name}`, whatever the `rows` of its source `{source}` say"
                ),
                hint: format!(
                    "write `FROM stored({})`, with the conditions that pick this user's rows",
                    quote_if_needed(name)
                ),
            }));
        }
    }
    found
}

impl Policy {
    /// How the engine derives served columns from each other.
    pub fn links(&self) -> BTreeSet<Link> {
        let name = |dataset: &Dataset, column_id: ColumnId| {
            let column = &dataset.object.properties.get(column_id)?.name;
            Some([dataset.schema.clone(), dataset.object.name.value.clone(), column.value.clone()])
        };
        let mut links = BTreeSet::new();
        each(self, |Derivation { derived, source, columns, .. }| {
            let link =
                |(own, theirs)| Some(Link { from: name(source, theirs)?, to: name(derived, own)? });
            if source.contract.is_served() {
                links.extend(columns.into_iter().filter_map(link));
            }
        });
        links
    }
}

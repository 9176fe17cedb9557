//! Which rules apply to a principal, and what they make of a column and of a row.

use pactgate_contract::odcs::{Contract, MaskChoice, Object, Property, Rule, Selector};
use pactgate_contract::principal::Principal;
use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::evaluate::Scope;
use super::term::Term;
use super::{Datum, Evaluator, Known, Lookups, UNSUPPORTED, masks};

/// The rules of one dataset.
pub struct Rules<'a> {
    table: &'a str,
    /// The stored columns, then the dimensions and measures.
    pub columns: Vec<String>,
    formulas: Vec<Option<Formula>>,
    grants: Vec<ParsedRule<'a>>,
    restrictions: Vec<ParsedRule<'a>>,
}

struct Formula {
    reads: Vec<usize>,
    /// `None` for a measure.
    dimension: Option<Known<Term>>,
}

struct ParsedRule<'a> {
    written: &'a Rule,
    when: Option<Known<Term>>,
    rows: Option<Known<Term>>,
    /// One for each column.
    effects: Vec<Effect<'a>>,
}

enum Effect<'a> {
    Shows,
    Hides,
    /// A mask, with its expression if it is a custom one.
    Masks(&'a MaskChoice, Known<Term>),
}

/// The rules that apply to one principal. With no grant, the dataset does not exist.
pub struct Entitlement<'a> {
    rules: &'a Rules<'a>,
    grants: Vec<&'a ParsedRule<'a>>,
    restrictions: Vec<&'a ParsedRule<'a>>,
}

/// What a principal gets of a column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seen {
    Absent,
    /// Masked in every row, by these masks.
    Masked(Vec<&'static str>),
    /// Clear in some rows.
    Conditional,
    Clear,
}

pub type Cell = Known<Datum>;

impl std::fmt::Display for Seen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Absent => f.write_str("absent"),
            Self::Masked(masks) => f.write_str(&masks.join(", ")),
            Self::Conditional => f.write_str("conditional"),
            Self::Clear => f.write_str("clear"),
        }
    }
}

pub fn selects(selector: &Selector, property: &Property) -> bool {
    match selector {
        Selector::Tag(tag) => property.tags.contains(tag),
        Selector::Classification(class) => property.classifications.contains(class),
        Selector::Column(name) => *name == property.name.value,
    }
}

/// `None` if the rule hides the column, and else its mask if it has one.
pub fn treatment<'a>(rule: &'a Rule, property: &Property) -> Option<Option<&'a MaskChoice>> {
    let mut hidden = rule.hide.iter().any(|selector| selects(&selector.value, property));
    hidden |= rule
        .columns
        .as_ref()
        .is_some_and(|kept| kept.iter().all(|selector| !selects(&selector.value, property)));
    let matching = rule.masks.iter().filter(|(selector, _)| selects(&selector.value, property));
    let mut written =
        rule.masks.iter().map(|(selector, _)| selector).chain(rule.columns.iter().flatten());
    let is_named =
        written.any(|selector| selector.value == Selector::Column(property.name.value.clone()));
    hidden |= rule.is_grant && property.awaits_review && !is_named;
    let best = matching.min_by_key(|(selector, _)| !matches!(selector.value, Selector::Column(_)));
    (!hidden).then(|| best.map(|(_, mask)| &mask.value))
}

fn effect<'a>(rule: &'a Rule, property: &Property) -> Effect<'a> {
    match treatment(rule, property) {
        None => Effect::Hides,
        Some(Some(mask @ MaskChoice::Sql(sql))) => Effect::Masks(mask, Term::parse(sql)),
        Some(Some(mask)) => Effect::Masks(mask, Err(UNSUPPORTED)),
        Some(None) => Effect::Shows,
    }
}

impl<'a> ParsedRule<'a> {
    fn new(written: &'a Rule, object: &Object) -> Self {
        let [when, rows] = [&written.when, &written.rows]
            .map(|sql| sql.as_ref().map(|sql| Term::parse(&sql.value)));
        let effects = object.all().map(|property| effect(written, property)).collect();
        Self { written, when, rows, effects }
    }

    fn effect(&self, column: usize) -> &Effect<'a> {
        self.effects.get(column).unwrap_or(&Effect::Hides)
    }

    fn terms(&self) -> impl Iterator<Item = &Known<Term>> {
        let masks = self.effects.iter().filter_map(|effect| match effect {
            Effect::Masks(MaskChoice::Sql(_), term) => Some(term),
            _ => None,
        });
        self.when.iter().chain(&self.rows).chain(masks)
    }
}

/// The name in `principal.name`, if that is what the term is.
fn attribute(term: &Term) -> Option<&str> {
    match term {
        Term::Name(Some(qualifier), name) if qualifier == "principal" => Some(name.as_str()),
        _ => None,
    }
}

/// A rule's condition. One that is not written is true.
fn test(
    term: Option<&Known<Term>>,
    evaluator: &mut Evaluator,
    scope: Option<&Scope<'_>>,
    lookups: &Lookups,
) -> Known<Option<bool>> {
    term.map_or(Ok(Some(true)), |term| {
        evaluator.value(term.as_ref().map_err(Clone::clone)?, scope, lookups)?.truth()
    })
}

impl<'a> Rules<'a> {
    pub fn of(contract: &'a Contract, object: &'a Object) -> Self {
        let own = &object.policy;
        let root = &contract.policy;
        let parsed = |own: &'a [Rule], root: &'a [Rule]| {
            own.iter().chain(root).map(|rule| ParsedRule::new(rule, object)).collect()
        };
        let formula = |property: &Property| {
            property.formula.as_ref().map(|formula| Formula {
                reads: object.mentioned(&formula.sql.value),
                dimension: (!formula.is_measure).then(|| Term::parse(&formula.sql.value)),
            })
        };
        let name = |property: &Property| truncate_name(&property.name.value).to_owned();
        Self {
            table: truncate_name(&object.name.value),
            formulas: object.all().map(formula).collect(),
            columns: object.all().map(name).collect(),
            grants: parsed(&own.grants, &root.grants),
            restrictions: parsed(&own.restrictions, &root.restrictions),
        }
    }

    pub fn is_measure(&self, column_id: usize) -> bool {
        matches!(self.formulas.get(column_id), Some(Some(Formula { dimension: None, .. })))
    }

    /// Whether two users with the same roles and attributes can see different things.
    pub fn reads_name(&self) -> bool {
        let mut found = false;
        for term in
            self.grants.iter().chain(&self.restrictions).flat_map(ParsedRule::terms).flatten()
        {
            term.visit(&mut |part| found |= attribute(part) == Some("name"));
        }
        found
    }

    /// What every version of the principal gets. `evaluator` gives one for a version.
    pub fn entitlement(
        &'a self,
        principal: &Principal,
        evaluator: impl Fn(&Principal) -> Evaluator,
    ) -> Known<Entitlement<'a>> {
        let mut all = Vec::new();
        for version in principal.versions() {
            all.push(self.entitlement_of(&version.roles, &mut evaluator(version))?);
        }
        let has =
            |rules: &[&ParsedRule<'_>], rule| rules.iter().any(|own| std::ptr::eq(*own, rule));
        let grants: Vec<_> = self
            .grants
            .iter()
            .filter(|rule| all.iter().all(|one| has(&one.grants, *rule)))
            .collect();
        let restricts = |rule: &&ParsedRule<'a>| {
            !grants.is_empty() && all.iter().any(|one| has(&one.restrictions, *rule))
        };
        let restrictions = self.restrictions.iter().filter(restricts).collect();
        Ok(Entitlement { rules: self, grants, restrictions })
    }

    fn entitlement_of(
        &'a self,
        roles: &[String],
        evaluator: &mut Evaluator,
    ) -> Known<Entitlement<'a>> {
        let mut applying = |rules: &'a [ParsedRule<'a>], in_doubt: bool| {
            let mut found = Vec::new();
            for rule in rules {
                let [named, excepted] =
                    [&rule.written.roles, &rule.written.except_roles].map(|listed| {
                        listed
                            .iter()
                            .any(|role| role.value == "public" || roles.contains(&role.value))
                    });
                if (named || in_doubt && rule.written.roles.is_empty())
                    && !excepted
                    && test(rule.when.as_ref(), evaluator, None, &Lookups::new())?
                        .unwrap_or(in_doubt)
                {
                    found.push(rule);
                }
            }
            Ok(found)
        };
        let grants = applying(&self.grants, false)?;
        let restrictions =
            if grants.is_empty() { Vec::new() } else { applying(&self.restrictions, true)? };
        Ok(Entitlement { rules: self, grants, restrictions })
    }

    /// The grants that show a column to someone, as they are written.
    pub fn grants_of(&self, column: usize) -> impl Iterator<Item = &'a Rule> {
        self.grants
            .iter()
            .filter(move |rule| !matches!(rule.effect(column), Effect::Hides))
            .map(|rule| rule.written)
    }
}

impl<'a> Entitlement<'a> {
    pub fn has_grant(&self) -> bool {
        !self.grants.is_empty()
    }

    /// Whether the column may be withheld in some rows.
    pub fn filters(&self, column: usize) -> bool {
        let mut showing =
            self.grants.iter().filter(|rule| !matches!(rule.effect(column), Effect::Hides));
        showing.all(|rule| rule.rows.is_some())
            || self.restrictions.iter().any(|rule| rule.rows.is_some())
    }

    /// The names of the grants that show a column, and of the restrictions that narrow it or its
    /// rows.
    pub fn rules_of(&self, column: usize) -> [Vec<String>; 2] {
        let grants =
            self.grants.iter().filter(|rule| !matches!(rule.effect(column), Effect::Hides));
        let restrictions = self
            .restrictions
            .iter()
            .filter(|rule| rule.rows.is_some() || !matches!(rule.effect(column), Effect::Shows));
        let name = |rule: &&ParsedRule<'_>| rule.written.name.clone();
        [grants.map(name).collect(), restrictions.map(name).collect()]
    }

    /// The datasets that its rules read.
    pub fn lookups(&self) -> Vec<&'a [String]> {
        let mut names = Vec::new();
        for &rule in self.grants.iter().chain(&self.restrictions) {
            names.extend(rule.terms().flatten().flat_map(Term::tables));
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether a row or a mask can depend on what differs between the principal's versions.
    pub fn reads_pending(&self, principal: &Principal) -> bool {
        let differs = |name: &str| {
            principal.pending.iter().any(|version| {
                let value = |of: &Principal| {
                    of.attributes
                        .iter()
                        .find(|(known, _)| known.eq_ignore_ascii_case(name))
                        .map(|(_, value)| value.clone())
                };
                if name == "roles" {
                    version.roles != principal.roles
                } else {
                    value(version) != value(principal)
                }
            })
        };
        let mut found = false;
        for rule in self.grants.iter().chain(&self.restrictions) {
            for term in rule.terms().skip(usize::from(rule.when.is_some())).flatten() {
                term.visit(&mut |part| found |= attribute(part).is_some_and(differs));
            }
        }
        found
    }

    /// What the principal gets of a column. A formula is no clearer than what it reads.
    pub fn seen(&self, column: usize) -> Seen {
        let mut waiting = vec![column];
        let mut met = Vec::new();
        let mut least = self.seen_alone(column);
        while let Some(column_id) = waiting.pop() {
            least = match (least, self.seen_alone(column_id)) {
                (_, Seen::Absent) => return Seen::Absent,
                (own @ Seen::Masked(_), _) => own,
                (own, input) => own.min(input),
            };
            met.push(column_id);
            if let Some(Some(formula)) = self.rules.formulas.get(column_id) {
                waiting.extend(formula.reads.iter().filter(|read| !met.contains(*read)));
            }
        }
        least
    }

    /// What the principal gets of a column, without regard to what its formula reads.
    fn seen_alone(&self, column: usize) -> Seen {
        let hides = |rule: &&ParsedRule<'_>| matches!(rule.effect(column), Effect::Hides);
        let shows = |rule: &&ParsedRule<'_>| matches!(rule.effect(column), Effect::Shows);
        let masks = |rules: &[&ParsedRule<'_>]| {
            let mut names = Vec::new();
            for rule in rules {
                let name = match rule.effect(column) {
                    Effect::Masks(MaskChoice::Named(mask), _) => mask.name(),
                    Effect::Masks(MaskChoice::Sql(_), _) => "custom mask",
                    _ => continue,
                };
                names.extend((!names.contains(&name)).then_some(name));
            }
            names
        };
        let always = self.grants.iter().all(shows)
            || self.grants.iter().any(|rule| shows(rule) && rule.rows.is_none());
        match masks(&self.restrictions) {
            _ if self.grants.iter().all(hides) || self.restrictions.iter().any(hides) => {
                Seen::Absent
            }
            last if !last.is_empty() && always => Seen::Masked(last),
            last if !last.is_empty() => {
                Seen::Masked(masks(&[&self.grants[..], &self.restrictions].concat()))
            }
            _ if always => Seen::Clear,
            _ if self.grants.iter().any(shows) => Seen::Conditional,
            _ => Seen::Masked(masks(&self.grants)),
        }
    }

    /// A cell for each column, with NULL for an absent one. `None` if the row is hidden.
    pub fn row(
        &self,
        stored: &[Datum],
        (columns, seen): (&[TableColumn], &[Seen]),
        evaluator: &mut Evaluator,
        (lookups, key): (&Lookups, &[u8]),
    ) -> Known<Option<Vec<Cell>>> {
        let rules = self.rules;
        let raw = Scope { table: rules.table, columns: &rules.columns, row: stored, outer: None };
        let mut admits = |rule: &ParsedRule<'_>| {
            Ok(test(rule.rows.as_ref(), evaluator, Some(&raw), lookups)? == Some(true))
        };
        let mut admitting = Vec::new();
        for grant in &self.grants {
            admitting.extend(admits(grant)?.then_some(*grant));
        }
        if admitting.is_empty() {
            return Ok(None);
        }
        for restriction in &self.restrictions {
            if !admits(restriction)? {
                return Ok(None);
            }
        }
        let affected = |effect: &Effect<'_>,
                        value: Cell,
                        ty: &Type,
                        row: &[Cell],
                        evaluator: &mut Evaluator| match effect {
            Effect::Shows => value,
            Effect::Hides => Ok(Datum::Null),
            _ if value == Ok(Datum::Null) => value,
            Effect::Masks(MaskChoice::Named(mask), _) => masks::apply(*mask, &value?, ty, key),
            Effect::Masks(_, term) => self.computed(term, ty, row, evaluator),
        };
        let granted = |column_id: usize| {
            let effects = admitting.iter().map(|grant| grant.effect(column_id));
            let best = effects.min_by_key(|effect| {
                (!matches!(effect, Effect::Shows), matches!(effect, Effect::Hides))
            });
            best.filter(|_| seen.get(column_id) != Some(&Seen::Absent)).unwrap_or(&Effect::Hides)
        };
        let raw: Vec<Cell> = stored.iter().cloned().map(Ok).collect();
        let cell = |(column_id, (value, column)): (usize, (&Cell, &TableColumn))| {
            affected(granted(column_id), value.clone(), &column.ty, &raw, evaluator)
        };
        let mut cells: Vec<Cell> = raw.iter().zip(columns).enumerate().map(cell).collect();
        let masking = || self.restrictions.iter().filter(|rule| !rule.written.masks.is_empty());
        for restriction in masking() {
            let before = cells.clone();
            for (column_id, (cell, column)) in cells.iter_mut().zip(columns).enumerate() {
                *cell = affected(
                    restriction.effect(column_id),
                    cell.clone(),
                    &column.ty,
                    &before,
                    evaluator,
                );
            }
        }
        for (column_id, (formula, column)) in
            self.rules.formulas.iter().zip(columns).enumerate().skip(stored.len())
        {
            let term = formula.as_ref().and_then(|formula| formula.dimension.as_ref());
            let mut value = term
                .map_or(Ok(Datum::Null), |term| self.computed(term, &column.ty, &cells, evaluator));
            for effect in
                [granted(column_id)].into_iter().chain(masking().map(|rule| rule.effect(column_id)))
            {
                value = affected(
                    effect,
                    value.clone(),
                    &column.ty,
                    &[&cells[..], &[value]].concat(),
                    evaluator,
                );
            }
            cells.push(value);
        }
        Ok(Some(cells))
    }

    /// A mask's or a dimension's expression. It is unknown if a cell that it reads is.
    fn computed(
        &self,
        term: &Known<Term>,
        ty: &Type,
        row: &[Cell],
        evaluator: &mut Evaluator,
    ) -> Cell {
        let term = term.as_ref().map_err(Clone::clone)?;
        let columns = &self.rules.columns;
        let mut unknown = None;
        term.visit(&mut |part| {
            let is_read =
                |(name, _): &(&String, &Cell)| matches!(part, Term::Name(_, read) if read == *name);
            unknown =
                unknown.take().or_else(|| columns.iter().zip(row).find(is_read)?.1.clone().err());
        });
        unknown.map_or(Ok(()), Err)?;
        let row: Vec<Datum> = row.iter().map(|cell| cell.clone().unwrap_or(Datum::Null)).collect();
        let scope = Scope { table: self.rules.table, columns, row: &row, outer: None };
        evaluator.value(term, Some(&scope), &Lookups::new())?.cast(ty)
    }
}

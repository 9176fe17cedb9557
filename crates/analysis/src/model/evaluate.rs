//! Evaluates a term over one row.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDateTime;
use pactgate_contract::principal::{Principal, Session};
use pactgate_sql::value::Type;

use super::term::{OWN_ROW, Select, Term};
use super::{Datum, Known, UNSUPPORTED, Unknown, functions};

/// The most steps of evaluation in one read of one table.
const MAX_STEPS: u64 = 500_000_000;

/// The stored rows of a dataset that a rule reads.
pub struct Lookup {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Datum>>,
}

/// The datasets that rules read, by the parts of the name that a rule gives them.
pub type Lookups = HashMap<Vec<String>, Lookup>;

/// A row that names can refer to, inside those of the enclosing queries.
pub(super) struct Scope<'a> {
    pub table: &'a str,
    pub columns: &'a [String],
    pub row: &'a [Datum],
    pub outer: Option<&'a Scope<'a>>,
}

pub struct Evaluator {
    principal: BTreeMap<String, Datum>,
    purpose: Datum,
    door: Datum,
    now: NaiveDateTime,
    /// What each subquery that reads no outer row has given, by its address.
    settled: HashMap<usize, Datum>,
    /// The outermost scope that has been read, counted from the outside.
    outermost: usize,
    steps: u64,
}

fn depth(scope: Option<&Scope<'_>>) -> usize {
    std::iter::successors(scope, |inner| inner.outer).count()
}

impl Evaluator {
    pub fn new(principal: &Principal, types: &BTreeMap<String, Type>, session: &Session) -> Self {
        let attribute = |(name, ty): (&String, &Type)| {
            let value =
                principal.attributes.get(name).map_or(Datum::Null, |value| Datum::of(value, ty));
            (name.clone(), value)
        };
        let mut known: BTreeMap<_, _> = types.iter().map(attribute).collect();
        let roles = principal.roles.iter().cloned().map(Datum::Text).collect();
        known.insert("name".to_owned(), Datum::Text(principal.name.clone()));
        known.insert("roles".to_owned(), Datum::Array(roles));
        Self {
            principal: known,
            purpose: session.purpose.clone().map_or(Datum::Null, Datum::Text),
            door: Datum::Text(session.door.name().to_owned()),
            now: session.time.naive_utc(),
            settled: HashMap::new(),
            outermost: usize::MAX,
            steps: 0,
        }
    }

    fn step(&mut self) -> Known<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            Err(Unknown("a rule takes too long to evaluate"))
        } else {
            Ok(())
        }
    }

    pub(super) fn value(
        &mut self,
        term: &Term,
        scope: Option<&Scope<'_>>,
        lookups: &Lookups,
    ) -> Known<Datum> {
        self.step()?;
        match term {
            Term::Constant(datum) => Ok(datum.clone()),
            Term::Name(qualifier, name) => self.name(qualifier.as_deref(), name, scope),
            Term::Cast(value, ty) => self.value(value, scope, lookups)?.cast(ty),
            Term::Case(arms, otherwise) => {
                for (when, then) in arms {
                    if self.value(when, scope, lookups)?.truth()? == Some(true) {
                        return self.value(then, scope, lookups);
                    }
                }
                self.value(otherwise, scope, lookups)
            }
            Term::Call(name, operands) if name == "AND" || name == "OR" => connect(
                name == "OR",
                operands.iter().map(|operand| self.value(operand, scope, lookups)?.truth()),
            ),
            Term::Call(name, _) if name == "current_date" => Ok(Datum::Date(self.now.date())),
            Term::Call(..) if is_now(term) => Ok(Datum::Moment(self.now)),
            Term::Call(name, arguments) => {
                let values = arguments.iter().map(|argument| self.value(argument, scope, lookups));
                let values = values.collect::<Known<Vec<_>>>()?;
                match (name.as_str(), values.as_slice()) {
                    ("/", [Datum::Int(a), Datum::Int(b)])
                        if a.checked_rem(*b) != Some(0) && chooses(term) =>
                    {
                        Err(UNSUPPORTED)
                    }
                    // Beside the clock, the zone in a literal is known to count.
                    ("=" | "<>" | "<" | "<=" | ">" | ">=", [a, b])
                        if arguments.iter().any(is_now) =>
                    {
                        let [a, b] = [a, b].map(|side| side.clone().cast(&Type::TimestampTz));
                        Ok(a?.compare(name, &b?)?.into())
                    }
                    _ => functions::apply(name, &values),
                }
            }
            Term::Quantified { operands, operator, all } => {
                let [value, array] =
                    operands.each_ref().map(|operand| self.value(operand, scope, lookups));
                match (value?, array?) {
                    (_, Datum::Null) => Ok(Datum::Null),
                    // A list is compared as `real` or as `double precision`, by a type that is not
                    // kept here.
                    (Datum::Float(_), _) => Err(UNSUPPORTED),
                    (value, Datum::Array(items)) => connect(
                        !all,
                        items.iter().map(|item| self.step().and(value.compare(operator, item))),
                    ),
                    _ => Err(UNSUPPORTED),
                }
            }
            Term::Select(select) => self.select(select, scope, lookups),
        }
    }

    fn name(
        &mut self,
        qualifier: Option<&str>,
        name: &str,
        scope: Option<&Scope<'_>>,
    ) -> Known<Datum> {
        for scope in std::iter::successors(scope, |inner| inner.outer) {
            let is_meant =
                |table: &str| table == scope.table || table == OWN_ROW && scope.outer.is_none();
            if qualifier.is_none_or(is_meant)
                && let Some((_, datum)) =
                    scope.columns.iter().zip(scope.row).find(|(column, _)| *column == name)
            {
                self.outermost = self.outermost.min(depth(Some(scope)));
                return Ok(datum.clone());
            }
        }
        let by_case = || {
            self.principal
                .iter()
                .find(|(known, _)| known.to_lowercase() == name)
                .map(|(_, datum)| datum)
        };
        let value = match (qualifier, name) {
            (Some("principal"), _) => self.principal.get(name).or_else(by_case),
            (Some("session"), "purpose") => Some(&self.purpose),
            (Some("session"), "door") => Some(&self.door),
            _ => None,
        };
        value.cloned().ok_or(UNSUPPORTED)
    }

    fn select(
        &mut self,
        select: &Select,
        scope: Option<&Scope<'_>>,
        lookups: &Lookups,
    ) -> Known<Datum> {
        let address = std::ptr::from_ref(select).addr();
        if let Some(rows) = self.settled.get(&address) {
            return Ok(rows.clone());
        }
        let before = std::mem::replace(&mut self.outermost, usize::MAX);
        let mut items = Vec::new();
        self.join(select, &select.from, scope, lookups, &mut items)?;
        let rows = Datum::Array(items.into());
        if self.outermost > depth(scope) {
            self.settled.insert(address, rows.clone());
        }
        self.outermost = self.outermost.min(before);
        Ok(rows)
    }

    fn join(
        &mut self,
        select: &Select,
        from: &[(Vec<String>, String)],
        outer: Option<&Scope<'_>>,
        lookups: &Lookups,
        items: &mut Vec<Datum>,
    ) -> Known<()> {
        let Some(((name, table), rest)) = from.split_first() else {
            let conditions =
                select.conditions.iter().map(|term| self.value(term, outer, lookups)?.truth());
            if connect(false, conditions)? == Datum::Bool(true) {
                items.push(self.value(&select.item, outer, lookups)?);
            }
            return Ok(());
        };
        let Lookup { columns, rows } = lookups.get(name).ok_or(UNSUPPORTED)?;
        rows.iter().try_for_each(|row| {
            self.join(select, rest, Some(&Scope { table, columns, row, outer }), lookups, items)
        })
    }
}

fn is_now(term: &Term) -> bool {
    matches!(term, Term::Call(name, _) if name == "now" || name == "current_timestamp")
}

/// Whether an integer from it may stand for a decimal, which another branch would have given.
fn chooses(term: &Term) -> bool {
    let mut found = false;
    term.visit(&mut |part| {
        found |= matches!(part, Term::Case(..))
            || matches!(part, Term::Call(name, _) if name == "coalesce" || name == "nullif")
    });
    found
}

/// `OR` if `decisive` is true, and else `AND`.
fn connect(decisive: bool, truths: impl Iterator<Item = Known<Option<bool>>>) -> Known<Datum> {
    let mut outcome = Ok(Datum::Bool(!decisive));
    for truth in truths {
        match truth {
            Ok(Some(truth)) if truth == decisive => return Ok(Datum::Bool(decisive)),
            Ok(Some(_)) => {}
            Ok(None) => outcome = outcome.map(|_| Datum::Null),
            Err(unknown) => outcome = Err(unknown),
        }
    }
    outcome
}

//! Picks the row of `pg_proc` that a call means, by PostgreSQL's rules, and gives its types. An
//! argument of `None` is an untyped literal, NULL or parameter.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::catalog_types::type_named;
use pactgate_sql::value::{RECORD_OID, Type};

use crate::catalog::stored::{Stored, list};

pub(super) struct Signature {
    pub row: Stored,
    /// What each argument is cast to. Those that are left to their defaults are absent.
    pub arguments: Vec<Type>,
    /// For a function that returns rows, an array of them.
    pub returns: Type,
}

/// A parameter, or a column of a function's result.
pub(super) struct Parameter {
    /// Empty if it has none.
    pub name: &'static str,
    pub type_oid: u32,
    /// As in `proargmodes`.
    pub mode: &'static str,
}

/// An overload, with the row of `pg_type` for each argument of the call.
struct Candidate {
    row: Stored,
    types: Vec<Stored>,
}

/// What a declared type stands for.
#[derive(Clone, Copy)]
enum Shape {
    Any,
    Element,
    NonArray,
    Array,
    Row,
    Fixed,
}

/// The plain functions of this name: no aggregate and no window function.
pub(super) fn overloads(name: &str, major: u32) -> impl Iterator<Item = Stored> {
    list("pg_proc", major).named(name).filter(|row| row.letter("prokind") == 'f')
}

/// All of a function's parameters, in their order.
pub(super) fn parameters(row: Stored) -> Vec<Parameter> {
    let column = if row.get("proallargtypes").is_some() { "proallargtypes" } else { "proargtypes" };
    let (mut names, mut modes) = (row.items("proargnames"), row.items("proargmodes"));
    let parameter = |type_oid: u32| Parameter {
        name: names.next().unwrap_or_default(),
        type_oid,
        mode: modes.next().unwrap_or("i"),
    };
    row.numbers::<u32>(column).into_iter().map(parameter).collect()
}

pub(super) fn resolve(name: &str, given: &[Option<Type>], major: u32) -> Result<Signature> {
    let written = || {
        let spelled = |ty: &Option<Type>| ty.as_ref().map_or("unknown".to_owned(), Type::to_string);
        format!("function {name}({})", Vec::from_iter(given.iter().map(spelled)).join(", "))
    };
    let unsupported = || SqlError::unsupported(written());
    let fitting = overloads(name, major).filter_map(|row| Candidate::new(row, given, major));
    let (state, problem) = match chosen(fitting.collect(), given, major).as_slice() {
        [only] => return only.signature(given, major).ok_or_else(unsupported),
        // PostgreSQL may have an overload for it.
        [] if given.iter().flatten().any(|ty| matches!(ty, Type::Other(_))) => {
            return Err(unsupported());
        }
        [] => (SqlState::UNDEFINED_FUNCTION, "does not exist"),
        _ => (SqlState::AMBIGUOUS_FUNCTION, "is not unique"),
    };
    let error = SqlError::new(state, format!("{} {problem}", written()));
    Err(error.with_hint("You might need to add explicit type casts."))
}

fn shape(ty: Stored) -> Shape {
    match ty.text("typname") {
        "any" => Shape::Any,
        "anyelement" | "anycompatible" => Shape::Element,
        "anynonarray" | "anycompatiblenonarray" => Shape::NonArray,
        "anyarray" | "anycompatiblearray" => Shape::Array,
        "record" | "_record" => Shape::Row,
        _ if ty.letter("typtype") == 'c' => Shape::Row,
        _ => Shape::Fixed,
    }
}

fn accepts(declared: Stored, given: &Type) -> bool {
    match shape(declared) {
        Shape::Any | Shape::Element => true,
        Shape::NonArray => given.element().is_none(),
        Shape::Array => given.element().is_some(),
        Shape::Row => {
            let pair = [declared.oid("oid"), given.oid()];
            given.fields().is_some() && (pair.contains(&RECORD_OID) || pair == [given.oid(); 2])
        }
        Shape::Fixed => {
            type_named(declared.text("typname")).is_some_and(|ty| given.coerces_to(&ty))
        }
    }
}

/// The type that a declared one comes to, if the planner has it. `element` is what the polymorphic
/// types stand for.
fn settled(declared: Stored, element: Option<&Type>) -> Option<Type> {
    match shape(declared) {
        Shape::Any => Some(Type::Text),
        Shape::Element | Shape::NonArray => element.cloned(),
        Shape::Array => element.filter(|ty| ty.element().is_none()).cloned().map(Type::array_of),
        Shape::Row => None,
        Shape::Fixed => type_named(declared.text("typname")),
    }
}

impl Candidate {
    fn new(row: Stored, given: &[Option<Type>], major: u32) -> Option<Self> {
        let mut oids: Vec<u32> = row.numbers("proargtypes");
        let fewest = oids.len().saturating_sub(row.oid("pronargdefaults") as usize);
        let variadic = row.oid("provariadic");
        if variadic != 0 && given.len() >= oids.len() {
            oids.pop();
        } else if !(fewest..=oids.len()).contains(&given.len()) {
            return None;
        }
        oids.resize(given.len(), variadic);
        let types = oids.into_iter().map(|oid| list("pg_type", major).by_oid(oid));
        let candidate = Self { row, types: types.collect::<Option<_>>()? };
        let fits = candidate.typed(given).all(|(declared, ty)| accepts(declared, ty));
        fits.then_some(candidate)
    }

    /// The arguments that have a type, each with the type declared for it.
    fn typed<'a>(&'a self, given: &'a [Option<Type>]) -> impl Iterator<Item = (Stored, &'a Type)> {
        self.types.iter().zip(given).filter_map(|(declared, ty)| Some((*declared, ty.as_ref()?)))
    }

    fn signature(&self, given: &[Option<Type>], major: u32) -> Option<Signature> {
        let mut elements = self.typed(given).filter_map(|(declared, ty)| match shape(declared) {
            Shape::Element | Shape::NonArray => Some(ty),
            Shape::Array => ty.element(),
            Shape::Any | Shape::Row | Shape::Fixed => None,
        });
        let first = elements.next().cloned();
        let element = first.and_then(|first| elements.try_fold(first, |all, ty| all.common(ty)));
        let argument = |(declared, ty): (&Stored, &Option<Type>)| match (shape(*declared), ty) {
            (Shape::Fixed, Some(Type::Numeric(_))) if declared.text("typname") == "numeric" => {
                ty.clone()
            }
            (Shape::Fixed, _) | (_, None) => settled(*declared, element.as_ref()),
            _ => ty.clone(),
        };
        let arguments = self.types.iter().zip(given).map(argument).collect::<Option<_>>()?;

        let result = |oid: u32| {
            let declared = list("pg_type", major).by_oid(oid);
            settled(declared.filter(|ty| !matches!(shape(*ty), Shape::Any))?, element.as_ref())
        };
        let mut columns = Vec::new();
        for Parameter { name, type_oid, mode } in parameters(self.row) {
            if matches!(mode, "o" | "b" | "t") {
                columns.push((name.to_owned(), result(type_oid)?));
            }
        }
        let is_set = self.row.is("proretset");
        let one = match columns.len() {
            0 => result(self.row.oid("prorettype"))?,
            1 if !is_set => result(self.row.oid("prorettype"))?,
            _ => Type::record(columns),
        };
        let returns = if is_set { Type::array_of(one) } else { one };
        Some(Signature { row: self.row, arguments, returns })
    }
}

fn keep_best(candidates: &mut Vec<Candidate>, score: impl Fn(&Candidate) -> usize) {
    let best = candidates.iter().map(&score).max();
    candidates.retain(|candidate| Some(score(candidate)) == best);
}

/// The candidates that no rule tells apart.
fn chosen(mut candidates: Vec<Candidate>, given: &[Option<Type>], major: u32) -> Vec<Candidate> {
    let is_exact = |(declared, ty): &(Stored, &Type)| declared.oid("oid") == ty.oid();
    let is_preferred = |(declared, ty): &(Stored, &Type)| {
        let category = list("pg_type", major).by_oid(ty.oid()).map(|own| own.text("typcategory"));
        declared.is("typispreferred") && category == Some(declared.text("typcategory"))
    };
    keep_best(&mut candidates, |candidate| candidate.typed(given).filter(is_exact).count());
    keep_best(&mut candidates, |candidate| {
        candidate.typed(given).filter(|pair| is_exact(pair) || is_preferred(pair)).count()
    });
    let untyped = (0..).zip(given).filter(|(_, ty)| ty.is_none());
    let guesses: Option<Vec<_>> = untyped.map(|(at, _)| guess(&candidates, at)).collect();
    if let Some(guesses) = guesses {
        keep_best(&mut candidates, |candidate| {
            usize::from(guesses.iter().all(|&(at, category, wants_preferred)| {
                candidate.types.get(at).is_some_and(|ty| {
                    ty.letter("typcategory") == category
                        && (ty.is("typispreferred") || !wants_preferred)
                })
            }))
        });
    }
    // Last, the untyped arguments are taken to be like the others, if those are all alike.
    let mut known = given.iter().flatten();
    if let Some(first) = known.next()
        && known.all(|ty| ty.same_kind(first))
    {
        keep_best(&mut candidates, |candidate| {
            usize::from(candidate.types.iter().all(|declared| accepts(*declared, first)))
        });
    }
    candidates
}

/// For an untyped argument: its position, the category that it is taken for, and whether any
/// candidate has that category's preferred type there. Strings come before any other category.
fn guess(candidates: &[Candidate], at: usize) -> Option<(usize, char, bool)> {
    let types = || candidates.iter().filter_map(move |candidate| candidate.types.get(at));
    let category_of = |ty: &Stored| ty.letter("typcategory");
    let first = category_of(types().next()?);
    let category = if types().any(|ty| category_of(ty) == 'S') {
        'S'
    } else {
        types().all(|ty| category_of(ty) == first).then_some(first)?
    };
    Some((at, category, types().any(|ty| category_of(ty) == category && ty.is("typispreferred"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(name: &str, given: &[Option<Type>]) -> Result<Vec<Type>, SqlState> {
        resolve(name, given, 15).map(|found| found.arguments).map_err(|error| error.state)
    }

    #[test]
    fn an_overload_is_chosen_as_postgres_would() {
        let privilege = |given: &[Option<Type>]| taken("has_table_privilege", given);
        assert_eq!(privilege(&[None, None, None]), Ok(vec![Type::Name, Type::Text, Type::Text]));
        assert_eq!(privilege(&[Some(Type::Int4), None]), Ok(vec![Type::OID, Type::Text]));
        assert_eq!(privilege(&[Some(Type::Bool), None]), Err(SqlState::UNDEFINED_FUNCTION));
        assert_eq!(taken("pg_terminate_backend", &[None]), Ok(vec![Type::Int4]));
        assert_eq!(taken("pg_size_pretty", &[None]), Err(SqlState::AMBIGUOUS_FUNCTION));
    }

    #[test]
    fn a_polymorphic_result_follows_its_argument() {
        let array = Type::array_of(Type::Date);
        let found = resolve("array_larger", &[Some(array.clone()), None], 15).unwrap();
        assert_eq!((found.arguments, found.returns), (vec![array.clone(); 2], array));
    }
}

//! Chooses among the overloads that could take a call's arguments, by the rules in the "Type
//! Conversion" chapter of Postgres's manual.

use crate::value::{OidKind, SystemType, Type};

/// An overload that the arguments can be coerced to.
pub(super) trait Contender {
    /// The type of the parameter that takes this argument, unless it is polymorphic.
    fn parameter(&self, position: usize) -> Option<Type>;

    /// Whether it could take these arguments too.
    fn accepts(&self, arguments: &[Option<Type>]) -> bool;

    /// How many of the typed arguments pass `test` with their parameter's type.
    fn count(&self, arguments: &[Option<Type>], test: fn(&Type, &Type) -> bool) -> usize {
        let numbered = arguments.iter().enumerate();
        numbered
            .filter(|&(position, argument)| match (argument, self.parameter(position)) {
                (Some(argument), Some(parameter)) => test(argument, &parameter),
                _ => false,
            })
            .count()
    }

    fn category(&self, position: usize) -> Category {
        self.parameter(position).map_or(Category::Polymorphic, |ty| category(&ty))
    }

    fn prefers(&self, position: usize) -> bool {
        self.parameter(position).is_some_and(|ty| is_preferred(&ty))
    }
}

/// The best candidate, or `None` if several are as good.
pub(super) fn choose<C: Contender>(
    mut candidates: Vec<C>,
    arguments: &[Option<Type>],
    is_operator: bool,
) -> Option<C> {
    let assumed = assume_alike(arguments);
    if is_operator && let Some(assumed) = &assumed {
        narrow(&mut candidates, |candidate| {
            candidate.count(assumed, Type::same_kind) == assumed.len()
        });
    }
    keep_best(&mut candidates, |candidate| candidate.count(arguments, Type::same_kind));
    keep_best(&mut candidates, |candidate| candidate.count(arguments, is_same_or_preferred));
    narrow_by_category(&mut candidates, arguments);
    if let Some(assumed) = &assumed {
        narrow(&mut candidates, |candidate| candidate.accepts(assumed));
    }
    candidates.pop().filter(|_| candidates.is_empty())
}

/// The arguments with the untyped ones given the type of the rest, if the rest have one type.
fn assume_alike(arguments: &[Option<Type>]) -> Option<Vec<Option<Type>>> {
    let first = arguments.iter().flatten().next()?;
    let alike = arguments.iter().flatten().all(|ty| ty.same_kind(first));
    alike.then(|| vec![Some(first.clone()); arguments.len()])
}

/// Keeps the candidates that pass, unless none does.
fn narrow<C>(candidates: &mut Vec<C>, test: impl Fn(&C) -> bool) {
    keep_best(candidates, |candidate| usize::from(test(candidate)));
}

fn keep_best<C>(candidates: &mut Vec<C>, score: impl Fn(&C) -> usize) {
    if candidates.len() > 1 {
        let best = candidates.iter().map(&score).max();
        candidates.retain(|candidate| Some(score(candidate)) == best);
    }
}

/// Reads each untyped argument as a string if any candidate takes one there, or else as the one
/// category that they all take, and then favours that category's preferred type.
fn narrow_by_category<C: Contender>(candidates: &mut Vec<C>, arguments: &[Option<Type>]) {
    let mut wanted = Vec::new();
    for (position, argument) in arguments.iter().enumerate() {
        if argument.is_some() {
            continue;
        }
        let mut offered: Vec<Category> =
            candidates.iter().map(|candidate| candidate.category(position)).collect();
        offered.dedup();
        let category = match offered.as_slice() {
            &[only] => only,
            several if several.contains(&Category::String) => Category::String,
            _ => return,
        };
        let preferred = candidates.iter().any(|candidate| {
            candidate.category(position) == category && candidate.prefers(position)
        });
        wanted.push((position, category, preferred));
    }
    narrow(candidates, |candidate| {
        wanted.iter().all(|&(position, category, preferred)| {
            candidate.category(position) == category && candidate.prefers(position) == preferred
        })
    });
}

/// `pg_type.typcategory`
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Category {
    Array,
    Bits,
    Boolean,
    DateTime,
    Internal,
    Number,
    Polymorphic,
    String,
    Timespan,
    User,
}

fn category(ty: &Type) -> Category {
    match ty {
        Type::Array(_) | Type::Vector(_) | Type::ZeroBased(_) => Category::Array,
        Type::Bit | Type::Varbit => Category::Bits,
        Type::Char | Type::System(SystemType::NodeTree) => Category::Internal,
        Type::Oid(OidKind::Xid | OidKind::Cid) => Category::User,
        Type::Oid(_) => Category::Number,
        Type::Bool => Category::Boolean,
        Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz => Category::DateTime,
        _ if ty.is_string() => Category::String,
        Type::Other(engine) if engine.textual => Category::String,
        Type::Interval => Category::Timespan,
        _ if ty.is_number() => Category::Number,
        _ => Category::User,
    }
}

fn is_preferred(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Bool
            | Type::Float8
            | Type::Text
            | Type::TimestampTz
            | Type::Interval
            | Type::Varbit
            | Type::Oid(OidKind::Oid)
    )
}

fn is_same_or_preferred(argument: &Type, parameter: &Type) -> bool {
    argument.same_kind(parameter)
        || (is_preferred(parameter) && category(argument) == category(parameter))
}

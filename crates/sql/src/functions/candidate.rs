//! Fits a call's arguments to one overload, and works out the types that it then takes and gives.

use std::sync::Arc;

use super::arguments::is_opaque;
use super::call::{Call, Notation};
use super::choice::Contender;
use super::table::{Kind, Overload};
use crate::value::Type;

/// An overload that the arguments can be coerced to.
pub(super) struct Candidate {
    overload: Overload,
    /// The parameter that takes each argument.
    kinds: Vec<Kind>,
    /// The type to which each argument is coerced.
    types: Vec<Type>,
    common: Type,
}

impl Candidate {
    pub fn new(overload: &Overload, arguments: &[Option<Type>]) -> Option<Self> {
        let declared = overload.parameters;
        let count = arguments.len();
        if count + overload.optional < declared.len()
            || (count > declared.len() && !overload.variadic)
        {
            return None;
        }
        let kinds: Vec<Kind> = (0..count)
            .map(|position| {
                declared.get(position).or(declared.last()).map(|&kind| settle(kind, overload))
            })
            .collect::<Option<_>>()?;
        let common = common_type(&kinds, arguments)?;
        let types = kinds
            .iter()
            .zip(arguments)
            .map(|(&kind, argument)| coerced(kind, argument.as_ref(), &common, overload))
            .collect::<Option<_>>()?;
        Some(Self { overload: *overload, kinds, types, common })
    }

    pub fn into_call(self, name: &'static str) -> Call {
        let Self { overload, types, common, .. } = self;
        let notation = if overload.keyword {
            Notation::Keyword(name)
        } else if overload.internal {
            Notation::Internal(name)
        } else if is_word(name) {
            Notation::Function(name)
        } else {
            Notation::Operator(name)
        };
        let foreign = types.iter().any(|ty| matches!(ty, Type::Other(_)));
        let can_fail = overload.can_fail || foreign || is_opaque(&common);
        let returns = match (overload.digits, settle(overload.returns, &overload)) {
            (Some(rule), _) => rule(&types),
            // An array that grows or shrinks still starts where the first one did.
            (None, Kind::Array) => match types.iter().find(|ty| ty.element().is_some()) {
                Some(first) if first.lower_bound() == 0 => Type::ZeroBased(Arc::new(common)),
                _ => Type::array_of(common),
            },
            (None, kind) => kind.concrete().unwrap_or(common),
        };
        Call {
            can_fail,
            takes_nulls: overload.takes_nulls,
            volatile: overload.volatile,
            has_kernel: overload.has_kernel,
            batch: overload.batch,
            ..Call::new(notation, types, returns, overload.row)
        }
    }
}

impl Contender for Candidate {
    fn parameter(&self, position: usize) -> Option<Type> {
        self.kinds.get(position).and_then(|kind| kind.concrete())
    }

    fn accepts(&self, arguments: &[Option<Type>]) -> bool {
        Self::new(&self.overload, arguments).is_some()
    }
}

fn settle(kind: Kind, overload: &Overload) -> Kind {
    match (kind, overload.each) {
        (Kind::Each, &[only]) => only,
        _ => kind,
    }
}

/// The type on which the polymorphic parameters agree: `text` when nothing says otherwise.
fn common_type(kinds: &[Kind], arguments: &[Option<Type>]) -> Option<Type> {
    let mut common: Option<Type> = None;
    for (&kind, argument) in kinds.iter().zip(arguments) {
        let Some(argument) = argument else { continue };
        let ty = match kind {
            Kind::Element if argument.element().is_some() => return None,
            Kind::Common | Kind::Element => argument,
            Kind::Array | Kind::ExactArray => argument.element()?,
            _ => continue,
        };
        common = Some(match common {
            None => ty.clone(),
            Some(earlier) if kind == Kind::ExactArray && !earlier.same_kind(ty) => return None,
            Some(earlier) => earlier.common(ty)?,
        });
    }
    Some(common.unwrap_or(Type::Text))
}

/// The type that an argument must be given. A reference that will be printed is first turned into
/// its name, which a kernel cannot do.
fn coerced(
    kind: Kind,
    argument: Option<&Type>,
    common: &Type,
    overload: &Overload,
) -> Option<Type> {
    match (kind, argument) {
        (Kind::NonArray, Some(ty)) if ty.element().is_some() => None,
        (Kind::Any | Kind::NonArray, _) => Some(argument.map_or(Type::Text, Type::with_names)),
        (Kind::Record, _) => argument.filter(|ty| ty.fields().is_some()).map(Type::with_names),
        (Kind::Common | Kind::Element, _) => Some(common.clone()),
        (Kind::Array, Some(ty)) if overload.sees_bounds && ty.lower_bound() == 0 => {
            let is_same = ty.element() == Some(common);
            Some(if is_same { ty.clone() } else { Type::ZeroBased(Arc::new(common.clone())) })
        }
        (Kind::Array, _) if overload.prints => Some(Type::array_of(common.with_names())),
        (Kind::Array | Kind::ExactArray, _) => Some(Type::array_of(common.clone())),
        (Kind::Numeric, Some(ty)) => {
            ty.coerces_to(&Type::Numeric(None)).then(|| Type::Numeric(ty.digits()))
        }
        (_, Some(ty)) => kind.concrete().filter(|parameter| ty.coerces_to(parameter)),
        (_, None) => kind.concrete(),
    }
}

pub(super) fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
}

//! The one type that several values are brought to, to stand together or to be compared.

use datafusion_expr::Expr;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::{OidKind, Type};

use super::catalog::{is_oid, is_textual};
use super::{Binder, Typed};

/// Whether it is the number of a transaction or a command, which have no order.
pub(super) fn is_counter(ty: &Type) -> bool {
    matches!(ty, Type::Oid(OidKind::Xid | OidKind::Cid))
}

fn common_of(branches: &[Typed], construct: &str) -> Result<Type> {
    let mut types = branches.iter().filter_map(|branch| branch.ty.as_ref());
    let first = types.next().cloned().unwrap_or(Type::Text);
    types.try_fold(first, |so_far, next| {
        so_far.common(next).ok_or_else(|| {
            if matches!((&so_far, next), (Type::Record(_), Type::Record(_))) {
                let what = format!("{construct} of rows with unlike fields on this engine");
                return SqlError::unsupported(what);
            }
            let message = format!("{construct} types {so_far} and {next} cannot be matched");
            SqlError::new(SqlState::DATATYPE_MISMATCH, message)
        })
    })
}

impl Binder<'_> {
    /// The type whose operator compares the two.
    pub(super) fn comparison_type(&self, left: &Type, right: &Type) -> Option<Type> {
        let either = |test: &dyn Fn(&Type, &Type) -> bool| test(left, right) || test(right, left);
        match (left, right) {
            _ if !self.is_client() => left.common(right),
            _ if let (Some(left), Some(right)) = (left.element(), right.element()) => {
                self.comparison_type(left, right).map(Type::array_of)
            }
            _ if either(&|one, other| is_counter(one) && (one == other || other.is_integer())) => {
                Some(Type::Int8)
            }
            _ if either(&|one, other| is_oid(one) && (is_oid(other) || other.is_integer())) => {
                Some(Type::OID)
            }
            (Type::Bpchar, Type::Bpchar | Type::Varchar) | (Type::Varchar, Type::Bpchar) => {
                Some(Type::Bpchar)
            }
            _ if is_textual(left) && is_textual(right) => Some(Type::Text),
            _ => left.common(right),
        }
    }

    /// Converts the branches of a `CASE`, `UNION` or the like to the one type that holds them all.
    pub(super) fn unify(
        &mut self,
        mut branches: Vec<Typed>,
        construct: &str,
    ) -> Result<(Vec<Expr>, Type)> {
        // A set operation types its operands two at a time, so two untyped ones make a text.
        if matches!(construct, "UNION" | "INTERSECT" | "EXCEPT")
            && branches.iter().take(2).all(|branch| branch.ty.is_none())
            && let Some(first) = branches.first_mut()
        {
            *first = self.settle(first.clone(), &Type::Text)?;
        }
        let leading = branches
            .iter()
            .filter_map(|branch| branch.ty.clone())
            .find(|ty| ty.is_integer() || self.is_enum(ty))
            .unwrap_or(Type::Text);
        let branches: Vec<Typed> = branches
            .into_iter()
            .map(|branch| self.labelled(branch, &leading))
            .collect::<Result<_>>()?;
        let suggested = common_of(&branches, construct)?;
        let settled: Vec<Typed> = branches
            .into_iter()
            .map(|branch| self.settle(branch, &suggested))
            .collect::<Result<_>>()?;
        let ty = common_of(&settled, construct)?;
        self.note_bounds(settled.iter().map(Typed::ty), &ty);
        let exprs = settled.into_iter().map(|branch| Ok(self.cast(branch, &ty)?.expr));
        Ok((exprs.collect::<Result<_>>()?, ty))
    }
}

//! Compiles a rule's mask on one column.

use datafusion_expr::Expr;
use pactgate_contract::company::Family;
use pactgate_contract::odcs::MaskChoice;
use pactgate_planner::bind::Typed;
use pactgate_planner::bind::leaf::RuntimeValue;
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Mask};
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::{Type, Value};

use super::expression::{Expressions, not_allowed};
use crate::policy::Policy;
use crate::policy::dataset::unavailable;

impl Policy {
    /// The mask that `choice` comes to for a family of types.
    pub(crate) fn mask_for<'a>(
        &'a self,
        choice: &'a MaskChoice,
        family: Family,
    ) -> Result<&'a MaskChoice> {
        let MaskChoice::ByType(name) = choice else { return Ok(choice) };
        let masks = self.settings.company.masks(name);
        Ok(masks.ok_or_else(|| SqlError::internal("a rule names an unknown mask"))?.of(family))
    }
}

impl Expressions<'_> {
    pub fn masked(
        &self,
        choice: &MaskChoice,
        column: &Column<Typed>,
        row: &[Column<Typed>],
    ) -> Result<Expr> {
        let ty = column.value.ty();
        let text = match self.policy.mask_for(choice, Family::of(ty))? {
            MaskChoice::Named(mask) => return self.named(*mask, column),
            MaskChoice::Sql(text) => text,
            MaskChoice::Fields(masks) => return self.masked_inside(masks, column, row),
            MaskChoice::ByType(_) => return Err(SqlError::internal("a mask names another")),
        };
        let masked = self.bind(text, row, |binder, typed| match ty.is_undeclared() {
            true => Ok(typed.expr),
            false => Ok(binder.cast(typed, ty)?.expr),
        })?;
        if self.read_unsettled.get() {
            return Err(unavailable(&self.dataset.name, "a change of this user is pending"));
        }
        if build::has_subquery(&masked) {
            return not_allowed(
                "a mask cannot have a subquery",
                "only `rows` may read other datasets",
            );
        }
        let value = column.value.expr.clone();
        let present = match ty {
            // To IS NOT NULL, a record with one NULL field is not there.
            Type::Other(_) => functions::function("num_nonnulls", &[Some(ty.clone())])?
                .apply(vec![value])
                .eq(datafusion_expr::lit(1)),
            _ => value.is_not_null(),
        };
        Ok(build::case(vec![(present, masked)], None))
    }

    fn named(&self, mask: Mask, Column { name, value }: &Column<Typed>) -> Result<Expr> {
        let ty = value.ty();
        if mask == Mask::ReplaceWithNull || ty.is_undeclared() {
            return Ok(Typed::constant(&Value::Null, ty)?.expr);
        }
        if matches!(ty, Type::Other(other) if other.textual && other.name != "name") {
            let text = Typed::call(functions::cast(ty, &Type::Text), vec![value.expr.clone()]);
            let masked = self.named(mask, &Column { name: name.clone(), value: text })?;
            return Ok(functions::Call { can_fail: false, ..functions::cast(&Type::Text, ty) }
                .apply(vec![masked]));
        }
        let Some(call) = functions::mask(mask, ty) else {
            let suited = Mask::ALL.into_iter().filter(|mask| functions::mask(*mask, ty).is_some());
            let suited: Vec<&str> = suited.map(Mask::name).collect();
            let message =
                format!("mask `{}` does not suit column `{name}` of type {ty}", mask.name());
            let hint = format!("use {}, or `{{sql: ...}}`", suited.join(", "));
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_hint(hint));
        };
        Ok(call.apply(std::iter::once(value.expr.clone()).chain(self.secret(mask)?).collect()))
    }

    /// The key or the salt, for a mask that takes one.
    pub(super) fn secret(&self, mask: Mask) -> Result<Option<Expr>> {
        let settings = &self.policy.settings;
        match mask {
            Mask::HmacSha256 if settings.mask_key.is_none() && settings.dialect.is_some() => {
                not_allowed(
                    "mask `hmac-sha-256` needs a key",
                    "set `mask_key` in the configuration",
                )
            }
            Mask::HmacSha256 => Ok(Some(RuntimeValue::MaskKey.typed().expr)),
            Mask::Sha256QueryLocal => Ok(Some(RuntimeValue::Salt.typed().expr)),
            _ => Ok(None),
        }
    }
}

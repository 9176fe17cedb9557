//! Compiles a rule's masks and hiding inside one JSON or struct column.

use datafusion_expr::Expr;
use pactgate_contract::company::Family;
use pactgate_contract::odcs::{FieldMasks, FieldPath, MaskChoice};
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::Typed;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::Mask;
use pactgate_sql::functions::fields::{FieldAction, Fields, MAX_NESTING, ValueMasks};
use pactgate_sql::spelling::suggest;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::{Type, Value};

use super::expression::Expressions;
use crate::policy::{Dialect, Policy};

impl Policy {
    fn field_action(&self, choice: Option<&MaskChoice>) -> Result<FieldAction> {
        let choice = match choice {
            None => return Ok(FieldAction::Hide),
            Some(MaskChoice::Named(Mask::ReplaceWithNull)) => return Ok(FieldAction::Null),
            Some(choice) => choice,
        };
        // An author's SQL could fail on some document.
        let of = |family: Family| {
            self.mask_for(choice, family).map(|mask| match mask {
                MaskChoice::Named(mask) => *mask,
                _ => Mask::ReplaceWithNull,
            })
        };
        let dated = |family: Family| {
            let is_given = match choice {
                MaskChoice::Named(Mask::TruncateToYear | Mask::TruncateToMonth) => true,
                MaskChoice::ByType(name) => self
                    .settings
                    .company
                    .masks(name)
                    .is_some_and(|named| named.masks.iter().any(|(given, _)| *given == family)),
                _ => false,
            };
            is_given.then(|| of(family)).transpose()
        };
        let masks = ValueMasks {
            text: of(Family::Text)?,
            integer: of(Family::Integer)?,
            number: of(Family::Number)?,
            boolean: of(Family::Boolean)?,
            date: dated(Family::Date)?,
            timestamp: dated(Family::Timestamp)?,
        };
        Ok(FieldAction::Mask(masks.suited()))
    }

    /// Whether it is a composite type of PostgreSQL's, or an array of one.
    fn is_composite(&self, ty: &Type) -> bool {
        let (Some(Dialect::Postgres(vocabulary)), Type::Other(other)) =
            (&self.settings.dialect, ty.element().unwrap_or(ty))
        else {
            return false;
        };
        let mut types = vocabulary.types.iter();
        types.any(|known| {
            known.kind == 'c' && known.schema == other.schema && known.name == other.name
        })
    }
}

impl Expressions<'_> {
    pub(super) fn masked_inside(
        &self,
        masks: &FieldMasks,
        column: &Column<Typed>,
        row: &[Column<Typed>],
    ) -> Result<Expr> {
        let ty = column.value.ty();
        let whole = match &masks.whole {
            Some(mask) => self.masked(mask, column, row)?,
            None => column.value.expr.clone(),
        };
        if ty.is_undeclared() {
            return Ok(Typed::constant(&Value::Null, ty)?.expr);
        }
        // A composite has fields, so it is left to the dialect to refuse.
        if !matches!(ty, Type::Json | Type::Jsonb) && !self.policy.is_composite(ty) {
            let message = format!("column `{}` of type {ty} has no fields", column.name);
            let hint = "a path needs a JSON or struct column; mask or hide this one whole";
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_hint(hint));
        }
        let stored = self.dataset.columns.iter().find(|stored| stored.name == column.name);
        let stored = stored.ok_or_else(|| SqlError::internal("a path starts at no column"))?;
        let mut fields = Fields::default();
        for (path, choice) in &masks.fields {
            let keys = keys_of(path, &column.name, &stored.physical)?;
            if !fields.add(&keys, self.policy.field_action(choice.as_ref())?) {
                let message = format!("two paths reach the field `{}.{path}`", column.name);
                let hint = "spell each field in one letter case";
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_hint(hint));
            }
        }
        let mut arguments = vec![whole];
        for mask in [Mask::HmacSha256, Mask::Sha256QueryLocal] {
            if fields.uses(mask) {
                arguments.extend(self.secret(mask)?);
            }
        }
        Ok(fields.call(ty).apply(arguments))
    }
}

/// A path's keys as the engine has them. One that would miss is an error, since it would leave the
/// field clear in silence.
fn keys_of(path: &FieldPath, column: &str, stored: &TableColumn) -> Result<Vec<String>> {
    let refusal = |problem: &str, hint: &str| {
        SqlError::new(SqlState::DATATYPE_MISMATCH, format!("in `{column}.{path}`, {problem}"))
            .with_hint(hint)
    };
    if path.0.len() > MAX_NESTING || path.0.iter().any(|key| key.contains('\0')) {
        let problem = format!("there are over {MAX_NESTING} keys, or one holds NUL");
        return Err(refusal(&problem, "no document has such a field; mend the path"));
    }
    match (&stored.shape, &stored.stored_as) {
        (Some(shape), _) => shape.keys(&path.0).map_err(|unknown| {
            let names = unknown.fields.iter().map(|(name, _)| name.as_str());
            let hint = match unknown.fields {
                [] => "end the path before it".to_owned(),
                _ => suggest(unknown.key, names),
            };
            refusal(&format!("`{}` {}", unknown.key, unknown.problem), &hint)
        }),
        (None, Some(_)) => Err(refusal(
            "the column's fields cannot be told from the engine's name for its type",
            "mask or hide the column whole, or give its fields plain names in a view",
        )),
        (None, None) => Ok(path.0.clone()),
    }
}

//! Dimensions and measures. A dimension is one more column of a view. A measure is SQL that is set
//! into the client's query, where it reads the view as anything else there does.

use pactgate_contract::company::Family;
use pactgate_contract::odcs::{MaskChoice, Property};
use pactgate_planner::bind::Typed;
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::syntax::{Script, check_expression, mentions, quote_identifier, truncate_name};
use pactgate_sql::value::Type;

use super::View;
use super::expression::Expressions;

use crate::policy::{ColumnId, Dataset};

/// The decimals to which an average or a ratio is rounded, so that every engine gives the same.
const QUOTIENT_SCALE: u8 = 6;
const MAX_DEPTH: usize = 16;
const MAX_BYTES: usize = 64 << 10;

/// A measure that a principal has.
#[derive(Debug)]
pub(crate) struct Measure {
    pub column_id: ColumnId,
    pub name: String,
    pub masks: Vec<MaskChoice>,
}

fn refusal(message: &str, hint: &str) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(hint)
}

/// `sql` in parentheses, with the names that `resolve` knows replaced.
fn substituted(
    sql: &str,
    mut resolve: impl FnMut(&str) -> Result<Option<String>>,
) -> Result<String> {
    let mut text = String::from("(");
    let mut copied = 0;
    for (bytes, name) in mentions(sql) {
        if let (Some(before), Some(new)) = (sql.get(copied..bytes.start), resolve(&name)?) {
            text.extend([before, &new]);
            copied = bytes.end;
        }
        if text.len() > MAX_BYTES {
            return Err(refusal(
                "the formula is too long once those that it uses are written out",
                "simplify it",
            ));
        }
    }
    // The line break ends a comment.
    Ok(text + sql.get(copied..).unwrap_or_default() + "\n)")
}

fn spelled(ty: &Type) -> String {
    match ty {
        Type::Numeric(Some(digits)) => format!("numeric({}, {})", digits.precision, digits.scale),
        _ => ty.to_string(),
    }
}

fn masked(sql: String, mask: &MaskChoice, (name, ty): (&str, &Type)) -> Result<String> {
    let only_itself =
        || refusal("a measure's mask can read only that measure", "name no other column in it");
    Ok(match mask {
        MaskChoice::Named(Mask::ReplaceWithNull) => format!("(CASE WHEN false THEN {sql} END)"),
        MaskChoice::Named(Mask::FixedValue) if ty.is_number() => {
            format!("(CASE WHEN {sql} IS NULL THEN {sql} ELSE 0 END)")
        }
        MaskChoice::Named(mask) => {
            let message = format!("mask `{}` does not suit the measure `{name}`", mask.name());
            return Err(refusal(
                &message,
                "use `replace-with-null`, `mask-to-fixed-value` or `{sql: ...}`",
            ));
        }
        MaskChoice::ByType(_) | MaskChoice::Fields(_) => {
            return Err(SqlError::internal("a measure's mask is not resolved"));
        }
        MaskChoice::Sql(mask) => {
            let value = substituted(mask, |mentioned| {
                if mentioned == name { Ok(Some(sql.clone())) } else { Err(only_itself()) }
            })?;
            format!("CAST(CASE WHEN {sql} IS NOT NULL THEN {value} END AS {})", spelled(ty))
        }
    })
}

impl Dataset {
    /// Each dimension and measure that compiles, with its id and its type.
    pub fn computed(&self) -> impl Iterator<Item = (ColumnId, &Property, &Type)> {
        let typed =
            self.object.computed.iter().zip(self.computed_types.get().into_iter().flatten());
        (self.columns.len()..)
            .zip(typed)
            .filter_map(|(column_id, (property, ty))| Some((column_id, property, ty.as_ref()?)))
    }

    /// A formula over the stored columns of `t`.
    fn written_out(&self, property: &Property, depth: usize) -> Result<String> {
        if depth > MAX_DEPTH {
            return Err(refusal(
                "the formula uses itself",
                "formulas can use each other, but not in a circle",
            ));
        }
        let sql = property.formula.as_ref().map_or("", |formula| &formula.sql.value);
        substituted(sql, |name| {
            match self.object.all().find(|other| truncate_name(&other.name.value) == name) {
                Some(used) if used.formula.is_some() => self.written_out(used, depth + 1).map(Some),
                found => Ok(found.map(|_| format!("t.{}", quote_identifier(name)))),
            }
        })
    }

    /// Whether a measure's digits would depend on the engine.
    fn is_quotient(&self, property: &Property, ty: &Type) -> bool {
        const DIVIDING: [&str; 9] = [
            "/",
            "avg",
            "stddev",
            "stddev_pop",
            "stddev_samp",
            "variance",
            "var_pop",
            "var_samp",
            "sqrt",
        ];
        let sql = self.written_out(property, 0).unwrap_or_default();
        let divides = Script::new(&sql).is_ok_and(|script| {
            script.whole().tokens.iter().any(|token| DIVIDING.iter().any(|word| token.is(word)))
        });
        divides && matches!(ty, Type::Numeric(_))
    }
}

impl Expressions<'_> {
    /// `row` has the stored columns, and the dimensions before this one.
    pub(crate) fn dimension(&self, sql: &str, row: &[Column<Typed>]) -> Result<Typed> {
        let typed = self.formula(sql, row)?;
        if build::has_subquery(&typed.expr) {
            return Err(refusal(
                "a dimension cannot have a subquery",
                "compute it from its own row",
            ));
        }
        Ok(typed)
    }

    /// Checks a measure, and gives its type. With a mask, it checks that too.
    pub(crate) fn measure(&self, property: &Property, mask: Option<&MaskChoice>) -> Result<Type> {
        let dataset = self.dataset;
        let own = property.formula.as_ref().map_or("", |formula| &formula.sql.value);
        check_expression(own)?;
        let script = Script::new(own)?;
        if script
            .whole()
            .tokens
            .iter()
            .any(|token| token.is("select") || token.is("over") || token.is("table"))
        {
            return Err(refusal(
                "a measure cannot have a subquery or a window",
                "aggregate its own dataset's rows",
            ));
        }
        let table = [&dataset.schema, &dataset.name].map(|name| quote_identifier(name)).join(".");
        let typed = |sql: &str| {
            let typed =
                self.formula(&format!("(SELECT {sql} FROM stored({table}) AS t HAVING true)"), &[]);
            typed
                .map(|typed| typed.ty().clone())
                .map_err(|error| SqlError { offset: None, ..error })
        };
        let sql = dataset.written_out(property, 0)?;
        let ty = typed(&sql)?;
        if let Some(mask) = mask {
            let mask = self.policy.mask_for(mask, Family::of(&ty))?;
            typed(&masked(sql, mask, (truncate_name(&property.name.value), &ty))?)?;
        }
        Ok(ty)
    }
}

impl View {
    /// The SQL of a measure over this view, whose alias is `table`. `None` if the principal lacks
    /// it.
    pub fn measure(&self, name: &str, table: &str) -> Result<Option<String>> {
        self.measure_within(name, table, true)
    }

    fn measure_within(
        &self,
        name: &str,
        table: &str,
        is_outermost: bool,
    ) -> Result<Option<String>> {
        let Some(measure) = self.measures.iter().find(|measure| measure.name == name) else {
            return Ok(None);
        };
        let Some((_, property, ty)) =
            self.dataset.computed().find(|(column_id, ..)| *column_id == measure.column_id)
        else {
            return Ok(None);
        };
        let mut sql = substituted(
            property.formula.as_ref().map_or("", |formula| &formula.sql.value),
            |name| match self.columns.iter().any(|column| column.name == name) {
                true => Ok(Some([table, name].map(quote_identifier).join("."))),
                false => self.measure_within(name, table, false),
            },
        )?;
        for mask in &measure.masks {
            sql = masked(sql, mask, (name, ty))?;
        }
        Ok(Some(match is_outermost && self.dataset.is_quotient(property, ty) {
            true => {
                format!("CAST(round({sql}, {QUOTIENT_SCALE}) AS numeric(38, {QUOTIENT_SCALE}))")
            }
            false => sql,
        }))
    }
}

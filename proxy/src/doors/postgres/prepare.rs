//! SQL's `PREPARE` and `EXECUTE`, which share their names with the extended protocol's statements.

use std::sync::Arc;

use bytes::Bytes;
use pactgate_engines::engine::{Arguments, Failure};
use pactgate_engines::net::wire::{cells, frame_bodies};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Constant;
use pactgate_sql::value::catalog_types::type_of_oid;
use pactgate_sql::value::{Type, Value, Zone};

use super::Session;
use super::portal::{Portal, Prepared};
use super::replies::Replies;
use super::scroll::KeptRows;
use super::sink::Delivery;

/// `name` and `bpchar`, which cut or trim their text.
const LOSSY_TEXTS: [u32; 2] = [19, 1042];

/// Rounds a decimal to an integer. Halves go away from zero.
fn rounded(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let up = i128::from(fraction.starts_with(['5', '6', '7', '8', '9']));
    let step = if whole.starts_with('-') { -up } else { up };
    Some(whole.parse::<i128>().ok()?.checked_add(step)?.to_string())
}

/// The text that type `to` reads as the value that Postgres's cast would give. `0A000` says that it
/// takes a query to tell.
fn convert(
    text: Option<String>,
    (from, to): (u32, u32),
    assigning: bool,
) -> Result<Option<String>, SqlError> {
    use Type::{Bool, Float4, Float8, Int2, Int4, Int8, Numeric, Text};
    if from == to || from == 0 {
        return Ok(text);
    }
    let source = Type::from_oid(from).filter(|_| !LOSSY_TEXTS.contains(&from));
    let (source, target) = source.zip(Type::from_oid(to)).ok_or_else(unconverted)?;
    let unrelated =
        source.is_number() != target.is_number() || matches!(source, Bool | Text) || target == Bool;
    if assigning && unrelated && target != Text {
        let message = format!("an argument of type {source} cannot be coerced to type {target}");
        return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
    }
    let Some(text) = text else { return Ok(None) };
    let printed =
        || Value::parse(&text, &source, Zone::UTC).map(|value| value.to_text(&source, Zone::UTC));
    Ok(Some(match (&source, &target) {
        (Text, Text) | (Numeric(_), Float4 | Float8) => text,
        (Bool, Text) => (printed()? == "t").to_string(),
        (Numeric(_), Int2 | Int4 | Int8) => rounded(&printed()?).ok_or_else(unconverted)?,
        (Int2 | Int4 | Int8, _) if target.is_number() || target == Text => printed()?,
        _ => return Err(unconverted()),
    }))
}

fn unconverted() -> SqlError {
    SqlError::unsupported("this conversion of an argument of EXECUTE")
        .with_hint("Write the argument as a plain string.")
}

fn argument(constant: &Constant, parameter: u32) -> Result<Option<Bytes>, SqlError> {
    let mut text = constant.text.clone();
    let mut from = 0;
    for &to in &constant.types {
        text = convert(text, (from, to), false)?;
        from = to;
    }
    Ok(convert(text, (from, parameter), true)?.map(Bytes::from))
}

impl Session {
    pub(super) async fn prepare(&mut self, name: &str, prepared: Prepared) -> Result<(), Failure> {
        let prepared = prepared.charged(self.connection.account())?;
        self.promise(&prepared).await?;
        self.check_statement_name(name)?;
        self.statements.insert(name.to_owned(), Arc::new(prepared));
        self.wire.complete("PREPARE");
        Ok(())
    }

    /// The portal that `EXECUTE` stands for.
    pub(super) async fn bind_constants(
        &mut self,
        name: &str,
        constants: &[(String, Option<Constant>)],
    ) -> Result<Portal, Failure> {
        let prepared = self.prepared(name)?;
        let types = self.promise(&prepared).await?.parameters;
        // Postgres ignores the arguments of a statement that has no parameters.
        if !types.is_empty() && types.len() != constants.len() {
            let message = format!("wrong number of parameters for prepared statement \"{name}\"");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message).into());
        }
        let mut arguments = Arguments::default();
        for ((sql, constant), ty) in constants.iter().zip(types) {
            let (format, value) = match constant.as_ref().map(|constant| argument(constant, ty)) {
                Some(Ok(text)) => (0, text),
                Some(Err(error)) if error != unconverted() => return Err(error.into()),
                _ => (1, Box::pin(self.compute(sql, ty)).await?),
            };
            arguments.value_formats.push(format);
            arguments.values.push(value);
        }
        Ok(Portal::new(prepared, arguments))
    }

    /// The value of an argument, from a governed query of its own. It is in binary, which no
    /// setting rounds.
    async fn compute(&mut self, expression: &str, ty: u32) -> Result<Option<Bytes>, Failure> {
        let sql = match type_of_oid(ty).map(|known| known.catalog_name()) {
            Some(name) => match name.strip_prefix('_') {
                Some(element) => format!("SELECT CAST({expression} AS pg_catalog.\"{element}\"[])"),
                None => format!("SELECT CAST({expression} AS pg_catalog.\"{name}\")"),
            },
            None => format!("SELECT ({expression})"),
        };
        let query = Prepared::new(sql, Vec::new(), false, None).map_err(|(error, _)| error)?;
        if !query.parameter_types.is_empty() {
            return Err(SqlError::unsupported("a parameter in an argument of EXECUTE").into());
        }
        if !self.promise(&query).await?.columns.iter().all(|column| column.type_id == ty) {
            return Err(unconverted().into());
        }
        let in_binary = Arguments { result_formats: vec![1], ..Arguments::default() };
        let kept = KeptRows::new(self.connection.account().clone());
        self.advance(&mut Portal::new(Arc::new(query), in_binary), 0, Delivery::Kept(&kept))
            .await?;
        self.connection.go_on();
        // It may have called `set_config`.
        self.connection.refresh()?;
        let row = kept.row(1).filter(|_| kept.row(2).is_none());
        let row = row.ok_or_else(|| SqlError::unsupported("a set as an argument of EXECUTE"))?;
        Ok(frame_bodies(&row).flat_map(cells).flatten().next().map(Bytes::copy_from_slice))
    }
}

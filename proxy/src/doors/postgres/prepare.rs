//! SQL's `PREPARE` and `EXECUTE`, which share their names with the extended protocol's statements.

use std::sync::Arc;

use bytes::Bytes;
use pactgate_engines::engine::{Arguments, Failure};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Constant;
use pactgate_sql::value::{Type, Value, Zone};

use super::Session;
use super::portal::{Life, Portal, Prepared, State};
use super::replies::Replies;

/// `name` and `bpchar`, which cut or trim their text.
const LOSSY_TEXTS: [u32; 2] = [19, 1042];

/// Rounds a decimal to an integer. Halves go away from zero.
fn rounded(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let up = i128::from(fraction.starts_with(['5', '6', '7', '8', '9']));
    let step = if whole.starts_with('-') { -up } else { up };
    Some(whole.parse::<i128>().ok()?.checked_add(step)?.to_string())
}

/// The text that type `to` reads as the value that Postgres's cast would give.
fn convert(
    text: Option<String>,
    (from, to): (u32, u32),
    assigning: bool,
    zone: Zone,
) -> Result<Option<String>, SqlError> {
    use Type::{Bool, Date, Float4, Float8, Int2, Int4, Int8, Numeric, Text};
    if from == to || from == 0 {
        return Ok(text);
    }
    let refused = || {
        SqlError::unsupported("this conversion of an argument of EXECUTE")
            .with_hint("Write the argument as a plain string.")
    };
    let source = Type::from_oid(from).filter(|_| !LOSSY_TEXTS.contains(&from));
    let (source, target) = source.zip(Type::from_oid(to)).ok_or_else(refused)?;
    let unrelated =
        source.is_number() != target.is_number() || matches!(source, Bool | Text) || target == Bool;
    if assigning && unrelated && target != Text {
        let message = format!("an argument of type {source} cannot be coerced to type {target}");
        return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
    }
    let Some(text) = text else { return Ok(None) };
    let printed = Value::parse(&text, &source, zone)?.to_text(&source, zone);
    Ok(Some(match (&source, &target) {
        (Text, Text) | (Numeric(_), Float4 | Float8) => text,
        (Bool, Text) => (printed == "t").to_string(),
        (Numeric(_), Int2 | Int4 | Int8) => rounded(&printed).ok_or_else(refused)?,
        (Int2 | Int4 | Int8, _) if target.is_number() || target == Text => printed,
        (Date | Type::Uuid, Text)
        | (Date | Type::Timestamp, Type::Timestamp | Type::TimestampTz) => printed,
        _ => return Err(refused()),
    }))
}

fn argument(constant: &Constant, parameter: u32, zone: Zone) -> Result<Option<Bytes>, SqlError> {
    let mut text = constant.text.clone();
    let mut from = 0;
    for &to in &constant.types {
        text = convert(text, (from, to), false, zone)?;
        from = to;
    }
    Ok(convert(text, (from, parameter), true, zone)?.map(Bytes::from))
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
        constants: &[Constant],
    ) -> Result<Portal, Failure> {
        let prepared = self.prepared(name)?;
        let types = self.promise(&prepared).await?.parameters;
        // Postgres ignores the arguments of a statement that has no parameters.
        if !types.is_empty() && types.len() != constants.len() {
            let message = format!("wrong number of parameters for prepared statement \"{name}\"");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message).into());
        }
        let zone = Zone::parse_setting(&self.connection.settings.current().time_zone)?;
        let values = constants.iter().zip(types).map(|(constant, ty)| argument(constant, ty, zone));
        let values = values.collect::<Result<Vec<_>, SqlError>>()?;
        Ok(Portal {
            number: 0,
            prepared,
            arguments: Arguments { values, ..Arguments::default() },
            state: State::Ready,
            position: 0,
            declared_format: None,
            life: Life::Transaction,
            _charge: None,
        })
    }
}

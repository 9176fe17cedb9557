//! `generate_series` of a start, a stop and a step, as an array of at most `MOST` items.

use bigdecimal::Signed;

use super::arguments::{argument_type, invalid_parameter};
use super::call::{Call, mistyped};
use super::dates;
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, Zone};

pub(super) fn series<const MOST: usize>(args: &[Value], call: &Call) -> Result<Value> {
    let mut items = Vec::new();
    match *args {
        [Value::Numeric(ref start), Value::Numeric(ref stop), Value::Numeric(ref step)] => {
            let beyond =
                direction(i128::from(step.is_positive()) - i128::from(step.is_negative()))?;
            let mut value = start.clone();
            while value.cmp(stop) != beyond {
                check_length(items.len() as i128, MOST)?;
                crate::stop::step()?;
                items.push(Value::Numeric(value.clone()));
                value += step;
            }
        }
        [Value::Int(start), Value::Int(stop), Value::Int(step)] => {
            let beyond = direction(i128::from(step))?;
            check_length((i128::from(stop) - i128::from(start)) / i128::from(step), MOST)?;
            let values = std::iter::successors(Some(start), |value| value.checked_add(step));
            items.extend(values.take_while(|value| value.cmp(&stop) != beyond).map(Value::Int));
        }
        [Value::Timestamp(mut moment), Value::Timestamp(stop), Value::Interval(step)] => {
            let beyond = direction(step.span())?;
            let zone =
                if *argument_type(call, 0)? == Type::TimestampTz { call.zone } else { Zone::UTC };
            while moment.cmp(&stop) != beyond {
                check_length(items.len() as i128, MOST)?;
                items.push(Value::Timestamp(moment));
                moment = dates::advance(moment, step, zone)?;
            }
        }
        _ => return Err(mistyped(call)),
    }
    Ok(Value::Array(items))
}

/// How a value that has passed the stop compares with it.
fn direction(step: i128) -> Result<std::cmp::Ordering> {
    if step == 0 { Err(invalid_parameter("step size cannot equal zero")) } else { Ok(step.cmp(&0)) }
}

fn check_length(steps: i128, most: usize) -> Result<()> {
    if steps >= most as i128 {
        let message = format!("generate_series is limited to {most} values on this engine");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}

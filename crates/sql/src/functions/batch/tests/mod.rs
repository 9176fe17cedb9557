//! Holds every batch kernel to its row kernel, and every column's encoding to that of its values.

mod samples;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion_common::arrow::array::Array;
use rand::Rng;

use super::{Input, at_once, by_rows, compute};
use crate::error::{SqlError, SqlState};
use crate::functions::{
    Call, Mask, Notation, Step, cast, function, internal, mask, operator, quantified,
};
use crate::stop::Stop;
use crate::value::{Cells, Type, Value, to_array};
use samples::Samples;

const ROUNDS: usize = 120;
const INTEGERS: [Type; 3] = [Type::Int2, Type::Int4, Type::Int8];
const FLOATS: [Type; 2] = [Type::Float4, Type::Float8];
const DATED: [Type; 3] = [Type::Date, Type::Timestamp, Type::TimestampTz];

fn numerics() -> [Type; 6] {
    let fixed = Type::numeric;
    [fixed(1, 1), fixed(13, 2), fixed(38, 0), fixed(32, 6), fixed(18, 20), Type::Numeric(None)]
}

fn numbers() -> Vec<Type> {
    INTEGERS.into_iter().chain(FLOATS).chain(numerics()).collect()
}

fn common_types() -> Vec<Type> {
    let others = [Type::Bool, Type::Text, Type::Bpchar, Type::Bytea, Type::Uuid];
    numbers().into_iter().chain(DATED).chain(others).collect()
}

fn called(name: &str, types: &[&Type]) -> Call {
    let types: Vec<_> = types.iter().map(|ty| Some(Type::clone(ty))).collect();
    function(name, &types).or_else(|_| operator(name, &types)).unwrap()
}

fn constant(value: Value, ty: &Type) -> Input {
    Input::Constant(to_array(vec![value], ty).unwrap())
}

fn check(call: Call) {
    check_with(call, None);
}

/// Whatever the batch kernel gives is the row kernel's answer, and it takes all ordinary batches.
/// A `unit` is the first argument.
fn check_with(mut call: Call, unit: Option<&str>) {
    let mut samples = Samples::new(17);
    let mut taken = 0;
    for round in 0..ROUNDS {
        let is_extreme = round % 2 == 1;
        let conventions = samples.conventions();
        call.zone = conventions.zone;
        call.style = conventions.style;
        let rows: usize = samples.0.random_range(1..=if is_extreme { 2 } else { 6 });
        let mut inputs = Vec::new();
        for (position, ty) in call.arguments.iter().enumerate() {
            let is_setting = position == 1 && matches!(ty, Type::Bytea | Type::Array(_));
            inputs.push(match unit.filter(|_| position == 0) {
                Some(unit) => constant(Value::Text(unit.to_owned()), ty),
                None if is_setting || samples.0.random_bool(0.3) => {
                    constant(samples.value(ty, is_extreme), ty)
                }
                None => Input::Column(samples.column(ty, rows, is_extreme)),
            });
        }
        let expected = by_rows(&call, &inputs, rows);
        let is_mask = matches!(call.notation, Notation::Mask(_));
        assert!(expected.is_ok() || !is_mask, "{} failed on {inputs:?}", call.label());
        let context = || format!("{} of {:?}: {inputs:?}", call.label(), call.arguments);
        if let Some(result) = at_once(&call, &inputs, rows) {
            let expected = expected.unwrap_or_else(|error| panic!("{error}, in {}", context()));
            assert_eq!(result.to_data(), expected.to_data(), "{}", context());
            taken += 1;
        } else {
            let has_column = inputs.iter().any(|input| matches!(input, Input::Column(_)));
            assert!(is_extreme || !has_column || expected.is_err(), "declined {}", context());
        }
    }
    assert!(taken > 0, "{} of {:?} was never taken", call.label(), call.arguments);
}

#[test]
fn arithmetic() {
    for family in [INTEGERS.to_vec(), FLOATS.to_vec(), numerics().to_vec()] {
        for left in &family {
            check(called("-", &[left]));
            check(called("abs", &[left]));
            for right in &family {
                for symbol in ["+", "-", "*", "/"] {
                    check(called(symbol, &[left, right]));
                }
            }
        }
    }
    for ty in &INTEGERS {
        check(called("%", &[ty, ty]));
    }
}

#[test]
fn rounding_and_functions_of_floats() {
    for ty in numerics().iter().chain([&Type::Float8]) {
        for name in ["round", "trunc", "ceil", "floor"] {
            check(called(name, &[ty]));
        }
    }
    for ty in &numerics() {
        check(called("round", &[ty, &Type::Int4]));
        check(called("trunc", &[ty, &Type::Int4]));
    }
    for name in ["sign", "sqrt", "exp", "ln", "log"] {
        check(called(name, &[&Type::Float8]));
    }
    for ty in FLOATS {
        check(internal(Step::SortKey, &[ty]));
    }
}

#[test]
fn casts() {
    for from in &numbers() {
        for to in numbers().iter().filter(|to| *to != from) {
            let has_kernel = match from {
                Type::Float4 | Type::Float8 => to.is_float(),
                Type::Numeric(_) => *to != Type::Float4,
                _ => true,
            };
            if has_kernel {
                check(cast(from, to));
            }
        }
    }
    for from in &DATED {
        DATED.iter().filter(|to| *to != from).for_each(|to| check(cast(from, to)));
    }
    let strings = [Type::Bpchar, Type::Varchar, Type::Uuid];
    for from in numbers().iter().chain(&DATED).chain(&strings) {
        check(cast(from, &Type::Text));
    }
}

#[test]
fn text() {
    let (text, int) = (&Type::Text, &Type::Int4);
    for name in ["length", "octet_length", "lower", "upper", "btrim", "ltrim", "rtrim"] {
        check(called(name, &[text]));
    }
    for name in ["||", "strpos", "starts_with", "btrim", "ltrim", "rtrim"] {
        check(called(name, &[text, text]));
    }
    for symbol in ["~~", "!~~", "~~*", "!~~*"] {
        check(called(symbol, &[text, text]));
    }
    for name in ["substr", "left", "right", "||"] {
        check(called(name, &[text, int]));
    }
    check(called("substring", &[text, int, int]));
    check(called("replace", &[text, text, text]));
    check(called("split_part", &[text, text, int]));
    check(called("concat", &[text, int, &Type::Bool, &Type::Date, &Type::Bpchar]));
}

#[test]
fn every_short_pattern() {
    let words = |alphabet: &str| {
        let mut all = vec![String::new()];
        for length in 0..4 {
            let stems = all.iter().filter(|word| word.len() == length);
            let longer: Vec<String> = stems
                .flat_map(|stem| alphabet.chars().map(move |last| format!("{stem}{last}")))
                .collect();
            all.extend(longer);
        }
        all.into_iter().map(Value::Text).collect::<Vec<_>>()
    };
    let texts = to_array(words("ab%"), &Type::Text).unwrap();
    let call = called("~~", &[&Type::Text, &Type::Text]);
    let longer = ["%a%b%", "%ab%b%", "a%a%a", "%a%%a%"].map(|text| Value::Text(text.to_owned()));
    for pattern in words("ab%_\\").into_iter().chain(longer) {
        let inputs = [Input::Column(Arc::clone(&texts)), constant(pattern.clone(), &Type::Text)];
        let result = at_once(&call, &inputs, texts.len()).map(|array| array.to_data());
        let expected = by_rows(&call, &inputs, texts.len()).ok().map(|array| array.to_data());
        assert_eq!(result, expected, "{pattern:?}");
    }
}

#[test]
fn membership() {
    for ty in [Type::Text, Type::Int4, Type::Float8, Type::Date, Type::numeric(1, 1)] {
        check(quantified("=", false, &ty).unwrap());
        check(quantified("<>", true, &ty).unwrap());
    }
}

#[test]
fn calendar() {
    let units = ["year", "quarter", "month", "week", "day", "century"];
    for ty in &DATED {
        for unit in units.into_iter().chain(["dow", "epoch"]) {
            check_with(called("extract", &[&Type::Text, ty]), Some(unit));
            check_with(called("date_part", &[&Type::Text, ty]), Some(unit));
        }
        check(called("+", &[ty, &Type::Interval]));
        check(called("-", &[ty, &Type::Interval]));
        check(called("+", &[&Type::Interval, ty]));
    }
    for ty in [&Type::Timestamp, &Type::TimestampTz] {
        for unit in units.into_iter().chain(["hour", "second", "ms"]) {
            check_with(called("date_trunc", &[&Type::Text, ty]), Some(unit));
            check_with(called("extract", &[&Type::Text, ty]), Some(unit));
        }
        check(called("date", &[ty]));
    }
    check_with(called("extract", &[&Type::Text, &Type::Interval]), Some("epoch"));
    check(called("+", &[&Type::Date, &Type::Int4]));
    check(called("+", &[&Type::Int4, &Type::Date]));
    check(called("-", &[&Type::Date, &Type::Int4]));
    check(called("-", &[&Type::Date, &Type::Date]));
}

#[test]
fn masks() {
    for named in Mask::ALL {
        common_types().iter().filter_map(|ty| mask(named, ty)).for_each(check);
    }
}

#[test]
fn a_column_is_read_and_encoded_as_its_values_are() {
    let mut samples = Samples::new(17);
    let mut room = String::new();
    for ty in &common_types() {
        for is_extreme in [false, true] {
            let array = samples.column(ty, 300, is_extreme);
            let cells = Cells::new(array.as_ref(), ty);
            let mut read = Value::Null;
            for row in 0..array.len() {
                let value = Value::from_array(array.as_ref(), row, ty).unwrap();
                cells.read(row, &mut read).unwrap();
                assert!(read.is_null() == value.is_null() && read.compare(&value).is_eq());
                assert_eq!(cells.is_null(row), value.is_null());
                if value.is_null() {
                    continue;
                }
                let conventions = samples.conventions();
                let text = cells.to_text(row, conventions, &mut room).unwrap();
                assert_eq!(text, value.to_text(ty, conventions));
                let (mut bytes, mut expected) = (Vec::new(), Vec::new());
                cells.write_binary(row, &mut room, &mut bytes).unwrap();
                value.write_binary(ty, &mut expected).unwrap();
                assert_eq!(bytes, expected, "{value:?}");
                let is_direct = cells.push_text(row, conventions, &mut room).is_some()
                    && cells.push_binary(row, &mut room, &mut bytes).is_some();
                assert!(is_direct || is_extreme, "{value:?} went by way of a value");
            }
        }
    }
}

#[test]
fn a_batch_kernel_builds_no_more_than_the_limit() {
    let call = called("replace", &[&Type::Text, &Type::Text, &Type::Text]);
    let text = |length: usize| Value::Text("a".repeat(length));
    let column = Input::Column(to_array(vec![text(16); 9], &Type::Text).unwrap());
    let inputs = [column, constant(text(1), &Type::Text), constant(text(1 << 20), &Type::Text)];
    assert_eq!(compute(&call, &inputs, 9).unwrap_err().state, SqlState::PROGRAM_LIMIT_EXCEEDED);
}

#[test]
fn a_batch_kernel_stops_midway() {
    let looks = AtomicUsize::new(0);
    let stop = Stop::when(move || {
        let is_late = looks.fetch_add(1, Ordering::Relaxed) >= 2;
        is_late.then(|| SqlError::new(SqlState::QUERY_CANCELED, "stopped"))
    });
    let inputs = [Input::Column(to_array(vec![Value::Int(1); 20_000], &Type::Int4).unwrap())];
    let outcome = stop.over(|| compute(&called("abs", &[&Type::Int4]), &inputs, 20_000));
    assert_eq!(outcome.unwrap_err().state, SqlState::QUERY_CANCELED);
}

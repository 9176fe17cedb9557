//! The embedded engine's kernels, each beside its row-by-row form, and its encoders, on one batch.
//! Run with `scripts/bench kernels`.
#![allow(missing_docs, clippy::unwrap_used)]

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use datafusion::arrow::array::ArrayRef;
use pactgate_sql::functions::batch::{Input, at_once, by_rows};
use pactgate_sql::functions::{Call, Mask, cast, function, mask, operator, quantified};
use pactgate_sql::value::{Cells, Conventions, Type, Value, Zone, to_array};

const ROWS: usize = 8192;

fn parsed(texts: impl Iterator<Item = String>, ty: &Type) -> ArrayRef {
    to_array(texts.map(|text| Value::parse(&text, ty, Zone::UTC).unwrap()).collect(), ty).unwrap()
}

fn column(ty: &Type) -> ArrayRef {
    let text = |row: usize| match ty {
        Type::Text => format!("Parcel {} waits at the northern depot", row * 7919),
        Type::Numeric(_) | Type::Float8 => format!("{}.{:02}", row + 1, row % 100),
        Type::Date | Type::Timestamp => {
            format!("{}-{:02}-{:02}", 1990 + row % 30, 1 + row % 12, 1 + row % 28)
        }
        _ => (row + 1).to_string(),
    };
    parsed((0..ROWS).map(text), ty)
}

/// Each call, with the text of each argument that is a constant.
fn calls() -> Vec<(Call, Vec<Option<&'static str>>)> {
    let (money, text, int) = (&Type::numeric(13, 2), &Type::Text, &Type::Int4);
    let named = |name: &str, arguments: &[(&Type, Option<&'static str>)]| {
        let types: Vec<_> = arguments.iter().map(|(ty, _)| Some(Type::clone(ty))).collect();
        let call = function(name, &types).or_else(|_| operator(name, &types)).unwrap();
        (call, arguments.iter().map(|(_, constant)| *constant).collect::<Vec<_>>())
    };
    let mut calls = vec![
        named("+", &[(int, None), (int, Some("1"))]),
        named("-", &[(money, Some("1")), (money, None)]),
        named("*", &[(money, None), (money, None)]),
        named("/", &[(money, None), (money, Some("7"))]),
        named("round", &[(money, None), (int, Some("-2"))]),
        named("~~", &[(text, None), (text, Some("%77%depot%"))]),
        named("~~*", &[(text, None), (text, Some("parcel 1%"))]),
        named("substring", &[(text, None), (int, Some("8")), (int, Some("2"))]),
        named("lower", &[(text, None)]),
        named("||", &[(text, None), (int, None)]),
        named("extract", &[(text, Some("year")), (&Type::Date, None)]),
        named("date_trunc", &[(text, Some("month")), (&Type::Timestamp, None)]),
        (cast(money, &Type::Numeric(None)), vec![None]),
        (cast(&Type::Date, &Type::Timestamp), vec![None]),
        (quantified("=", false, text).unwrap(), vec![None, Some("{north,south,east,west}")]),
    ];
    for chosen in Mask::ALL {
        let call = mask(chosen, text).or_else(|| mask(chosen, &Type::Date)).unwrap();
        calls.push((call, vec![None, Some("a salt or a key")]));
    }
    calls
}

fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(ROWS as u64));
    for (call, constants) in calls() {
        let input = |(ty, constant): (&Type, Option<&str>)| match constant {
            Some(text) => Input::Constant(parsed(std::iter::once(text.to_owned()), ty)),
            None => Input::Column(column(ty)),
        };
        let inputs: Vec<Input> = call.arguments.iter().zip(constants).map(input).collect();
        group.bench_function(format!("{} at once", call.label()), |b| {
            b.iter(|| at_once(&call, &inputs, ROWS).unwrap());
        });
        group.bench_function(format!("{} by rows", call.label()), |b| {
            b.iter(|| by_rows(&call, &inputs, ROWS).unwrap());
        });
    }
    group.finish();
}

fn encoders(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("encode");
    group.throughput(Throughput::Elements(ROWS as u64));
    let conventions = Conventions::from(Zone::UTC);
    for ty in [Type::Int8, Type::Float8, Type::numeric(13, 2), Type::Date, Type::Timestamp] {
        let array = column(&ty);
        let cells = Cells::new(array.as_ref(), &ty);
        let (mut room, mut out) = (String::new(), Vec::<u8>::new());
        group.bench_function(format!("{ty} as text"), |b| {
            b.iter(|| {
                out.clear();
                for row in 0..ROWS {
                    out.extend(cells.to_text(row, conventions, &mut room).unwrap().as_bytes());
                }
            });
        });
        group.bench_function(format!("{ty} in binary"), |b| {
            b.iter(|| {
                out.clear();
                (0..ROWS).for_each(|row| cells.write_binary(row, &mut room, &mut out).unwrap());
            });
        });
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(500))
        .sample_size(10);
    targets = kernels, encoders
}
criterion_main!(benches);

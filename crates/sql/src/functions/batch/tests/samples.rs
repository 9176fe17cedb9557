//! Random values and columns.

use bigdecimal::BigDecimal;
use chrono::{NaiveDate, NaiveTime, TimeDelta};
use datafusion_common::arrow::array::{Array, ArrayRef, BooleanArray};
use datafusion_common::arrow::compute::{cast, nullif};
use datafusion_common::arrow::datatypes::DataType;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::value::{Conventions, Interval, Style, Type, Value, Zone, to_array};

pub(super) struct Samples(pub StdRng);

impl Samples {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).unwrap().clone()
    }

    pub fn conventions(&mut self) -> Conventions {
        let zone = Zone::parse(self.pick(&["UTC", "Europe/Paris", "Asia/Kathmandu"])).unwrap();
        let mut style = Style::default();
        style.set("DateStyle", self.pick(&["iso", "iso", "german", "postgres, dmy"])).unwrap();
        style.set("extra_float_digits", self.pick(&["1", "1", "-3"])).unwrap();
        Conventions { zone, style }
    }

    /// A value. Every kernel must take one that is not extreme.
    pub fn value(&mut self, ty: &Type, is_extreme: bool) -> Value {
        match ty {
            Type::Bool => Value::Bool(self.0.random()),
            Type::Int2 | Type::Int4 | Type::Int8 if is_extreme => {
                let most = i64::MAX >> (64 - 8 * i64::from(ty.size()));
                let any: i64 = self.0.random_range(-most..most);
                Value::Int(self.pick(&[-most - 1, -most, -1, 0, 1, 40, most, any]))
            }
            Type::Int2 | Type::Int4 | Type::Int8 => Value::Int(self.0.random_range(-3..12)),
            Type::Float4 | Type::Float8 => Value::Float(self.float(ty, is_extreme)),
            Type::Numeric(Some(digits)) => {
                self.numeric(digits.precision.into(), digits.scale.into(), is_extreme)
            }
            Type::Numeric(None) => {
                let scale: u32 = self.0.random_range(0..=if is_extreme { 36 } else { 12 });
                self.numeric(40 + scale, scale, is_extreme)
            }
            Type::Bytea => Value::Bytes(self.text(is_extreme).into_bytes()),
            Type::Uuid => {
                let digits = format!("{:032x}", self.0.random::<u128>());
                Value::parse(&digits, ty, Zone::UTC).unwrap()
            }
            Type::Date => Value::Date(self.date(is_extreme)),
            Type::Timestamp | Type::TimestampTz => {
                let any: i64 = self.0.random_range(0..86_400_000_000_i64);
                let micros = self.pick(&[0, 9_000_000_000, 86_399_999_999, any, any]);
                let midnight = self.date(is_extreme).and_time(NaiveTime::MIN);
                Value::Timestamp(midnight + TimeDelta::microseconds(micros))
            }
            Type::Interval => {
                let most = if is_extreme { i32::MAX } else { 40 };
                let [months, days, micros]: [i32; 3] =
                    [(); 3].map(|()| self.0.random_range(-most..most));
                Value::Interval(Interval { months, days, micros: i64::from(micros) * 1001 })
            }
            Type::Array(element) => {
                let length: usize = self.0.random_range(usize::from(!is_extreme)..14);
                let items = (0..length).map(|_| match self.0.random_bool(0.05) {
                    true => Value::Null,
                    false => self.value(element, is_extreme),
                });
                Value::Array(items.collect())
            }
            _ => Value::Text(self.text(is_extreme)),
        }
    }

    fn float(&mut self, ty: &Type, is_extreme: bool) -> f64 {
        if !is_extreme {
            return f64::from(self.0.random_range(-4000_i32..4000)) / self.pick(&[2.0_f64, 1000.0]);
        }
        let ends: [f64; 3] = match ty {
            Type::Float4 => [f32::MAX, 1e-45, f32::from_bits(self.0.random())].map(f64::from),
            _ => [f64::MAX, 5e-324, f64::from_bits(self.0.random())],
        };
        let size = self.pick(&[0.0, 0.5, 1e23, f64::NAN, f64::INFINITY, ends[0], ends[1], ends[2]]);
        if self.0.random_bool(0.5) { -size } else { size }
    }

    fn numeric(&mut self, precision: u32, scale: u32, is_extreme: bool) -> Value {
        let length: u32 =
            self.0.random_range(1..=if is_extreme { precision } else { precision.min(7) });
        let length = if is_extreme { self.pick(&[length, precision]) } else { length };
        // Runs of these make ties and carries.
        let alphabet = self.pick(&["0123456789", "0123456789", "9", "05", "01", "49"]).as_bytes();
        let sign = self.pick(&["", "-"]);
        let digits: String = (0..length).map(|_| char::from(self.pick(alphabet))).collect();
        Value::Numeric(BigDecimal::new(format!("{sign}{digits}").parse().unwrap(), scale.into()))
    }

    fn text(&mut self, is_extreme: bool) -> String {
        let (alphabet, longest) = match is_extreme {
            true => ("aAb7 -@%%_\\éÉßİΣ日🙂", self.pick(&[3, 30])),
            false => self.pick(&[("ab%%", 6), ("aaAb% ", 4), ("aAb7 -@", 20)]),
        };
        let alphabet: Vec<char> = alphabet.chars().collect();
        let length: usize = self.0.random_range(0..longest);
        (0..length).map(|_| self.pick(&alphabet)).collect()
    }

    fn date(&mut self, is_extreme: bool) -> NaiveDate {
        let last = NaiveDate::MAX.to_epoch_days();
        let days = match is_extreme {
            // The calendar's ends, the turn of the era, and days on which Paris changed its clocks.
            true => self.pick(&[-2_440_588, last, -719_163, -719_162, -1, 19_813, 20_023]),
            false => self.0.random_range(-30_000..60_000),
        };
        NaiveDate::from_epoch_days(days).unwrap()
    }

    /// A slice of an array, whose NULLs lie over extreme values. Text may be held in views.
    pub fn column(&mut self, ty: &Type, rows: usize, is_extreme: bool) -> ArrayRef {
        let nulls: Vec<bool> = (0..=rows).map(|_| self.0.random_bool(0.15)).collect();
        let values = nulls.iter().map(|is_null| self.value(ty, is_extreme || *is_null));
        let mut array = to_array(values.collect(), ty).unwrap();
        if *array.data_type() == DataType::Utf8 && self.0.random_bool(0.5) {
            array = cast(array.as_ref(), &DataType::Utf8View).unwrap();
        }
        nullif(array.as_ref(), &BooleanArray::from(nulls)).unwrap().slice(1, rows)
    }
}

//! Random shapes of JSON, with documents of that shape and paths into them.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value};

/// A struct's fields take only the first [`PLAIN_KEYS`].
const KEYS: [&str; 10] =
    ["a", "name", "cards", "born", "zip", "Name", "it's", "é", "x y", "say \"a\""];
const PLAIN_KEYS: usize = 5;

/// A type of Spark's, and its values as JSON. Each integer has a pseudonym.
type Scalar = (&'static str, &'static [&'static str]);

const SCALARS: [Scalar; 9] = [
    ("string", &[r#""4012-8888""#, r#""Zoë@b.org🙂""#, r#""a1""#, r#""""#]),
    ("string", &[r#""a\"b\\c\nd""#, r#""{\"a\": [1]}""#, r#""2020-07-09T01:02:03""#]),
    ("int", &["7", "-7", "65539"]),
    ("bigint", &["0", "4294967301", "9223372036854775807"]),
    ("decimal(20, 0)", &["7", "9223372036854775808"]),
    ("decimal(5, 2)", &["7.25", "-0.75"]),
    ("boolean", &["true", "false"]),
    ("date", &[r#""1990-05-06""#, r#""2024-02-29""#]),
    ("timestamp", &[r#""2020-07-09T01:02:03.5+00:00""#, r#""1999-12-31T23:59:59+00:00""#]),
];

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// Every value has the column's shape, and every path must be in it.
    Struct,
    /// Values and paths stray from the shape.
    Json,
}

pub enum Shape {
    Scalar(Scalar),
    Array(Box<Shape>),
    Object(Vec<(&'static str, Shape)>),
}

impl Storage {
    fn strays(self, rng: &mut StdRng) -> bool {
        self == Self::Json && rng.random_bool(0.08)
    }
}

impl Shape {
    pub fn new(rng: &mut StdRng, storage: Storage) -> Self {
        Self::object(rng, storage, 4, 3)
    }

    fn object(rng: &mut StdRng, storage: Storage, width: usize, depth: u32) -> Self {
        let keys = if storage == Storage::Struct { &KEYS[..PLAIN_KEYS] } else { &KEYS[..] };
        let keys = Vec::from_iter(keys.choose_multiple(rng, width).copied());
        Self::Object(keys.into_iter().map(|key| (key, Self::any(rng, storage, depth))).collect())
    }

    fn any(rng: &mut StdRng, storage: Storage, depth: u32) -> Self {
        match rng.random_range(0..if depth == 0 { 2_usize } else { 5 }) {
            0 | 1 => Self::Scalar(*SCALARS.choose(rng).unwrap()),
            2 => Self::Array(Box::new(Self::any(rng, storage, depth - 1))),
            form => Self::object(rng, storage, form - 2, depth - 1),
        }
    }

    pub fn value(&self, rng: &mut StdRng, storage: Storage) -> Value {
        if storage.strays(rng) {
            return Self::any(rng, storage, 2).value(rng, Storage::Struct);
        }
        if storage.strays(rng) {
            return Value::Array(vec![self.value(rng, storage)]);
        }
        if rng.random_bool(0.06) {
            return Value::Null;
        }
        match self {
            Self::Scalar((_, values)) => serde_json::from_str(values.choose(rng).unwrap()).unwrap(),
            Self::Array(item) => {
                let length: usize = rng.random_range(0..4);
                Value::Array((0..length).map(|_| item.value(rng, storage)).collect())
            }
            Self::Object(fields) => {
                let mut members = Map::new();
                for (key, shape) in fields {
                    if !storage.strays(rng) {
                        members.insert(key.to_string(), shape.value(rng, storage));
                    }
                }
                Value::Object(members)
            }
        }
    }

    /// Some keys, from the outside in. An object gives at least one.
    pub fn path(&self, rng: &mut StdRng, storage: Storage) -> Vec<&'static str> {
        if storage.strays(rng) {
            return vec![*KEYS.choose(rng).unwrap()];
        }
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Array(item) => item.path(rng, storage),
            Self::Object(fields) => {
                let (key, shape) = fields.choose(rng).unwrap();
                let mut path = vec![*key];
                if rng.random_bool(0.85) {
                    path.extend(shape.path(rng, storage));
                }
                path
            }
        }
    }

    pub fn spark_type(&self) -> String {
        match self {
            Self::Scalar((ty, _)) => ty.to_string(),
            Self::Array(item) => format!("array<{}>", item.spark_type()),
            Self::Object(fields) => {
                let fields = fields.iter().map(|(key, ty)| format!("{key}: {}", ty.spark_type()));
                format!("struct<{}>", Vec::from_iter(fields).join(", "))
            }
        }
    }
}

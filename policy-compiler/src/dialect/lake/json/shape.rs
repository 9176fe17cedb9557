//! Reads what a nested column is made of from the engine's name for its type, such as
//! `row(city varchar, "zip code" array(integer))` or `struct<city:string,zip code:array<int>>`.

use pactgate_contract::table::Shape;
use pactgate_sql::functions::fields::MAX_NESTING;
use pactgate_sql::value::Type;

use crate::policy::Lake;

/// Beyond these, SQL that prints each field would take Trino too long to plan.
const MOST_SCALARS: usize = 100;
const MOST_COLLECTIONS: usize = 5;

impl Lake {
    /// `None` if it cannot be read with certainty, as when a field has no name.
    pub(in crate::dialect::lake) fn shape_of(self, spelled: &str) -> Option<Shape> {
        let mut reader = Reader { lake: self, rest: spelled };
        reader.shape(0).filter(|_| reader.rest.is_empty())
    }

    /// Whether values of this shape are printed field by field, and so as on every other engine.
    /// Of any other, the engine's own JSON is respelled.
    pub(crate) fn prints_fields(shape: &Shape) -> bool {
        scalars(shape, 0).is_some_and(|count| count <= MOST_SCALARS)
    }
}

/// How many scalars it has, if it can be printed field by field inside so many `collections`.
fn scalars(shape: &Shape, collections: usize) -> Option<usize> {
    match shape {
        _ if collections > MOST_COLLECTIONS => None,
        Shape::Document => None,
        Shape::Scalar(..) => Some(1),
        Shape::List(items) => scalars(items, collections + 1),
        Shape::Map(keys, values) => match keys.as_ref() {
            Shape::Scalar(ty, _) if !ty.is_float() => scalars(values, collections + 1),
            _ => None,
        },
        Shape::Struct(fields) => {
            // Neither engine can name one of two fields that differ only in letter case.
            let mut names: Vec<String> =
                fields.iter().map(|(name, _)| name.to_lowercase()).collect();
            names.sort();
            names.dedup();
            let counts = fields.iter().map(|(_, field)| scalars(field, collections));
            counts.sum::<Option<usize>>().filter(|_| names.len() == fields.len())
        }
    }
}

struct Reader<'a> {
    lake: Lake,
    rest: &'a str,
}

impl Reader<'_> {
    /// Passes over one of the `starts`, if it comes next.
    fn skip(&mut self, starts: &[&str]) -> Option<()> {
        let rest = self.rest;
        self.rest = starts.iter().find_map(|start| rest.strip_prefix(*start))?;
        Some(())
    }

    /// The text up to a byte.
    fn take(&mut self, end: usize) -> Option<String> {
        let (taken, rest) = self.rest.split_at_checked(end)?;
        self.rest = rest;
        Some(taken.to_owned())
    }

    fn shape(&mut self, depth: usize) -> Option<Shape> {
        const COMMA: [&str; 2] = [", ", ","];
        let inner = |reader: &mut Self| (depth < MAX_NESTING).then(|| reader.shape(depth + 1))?;
        let shape = if self.skip(&["array(", "array<"]).is_some() {
            Shape::List(Box::new(inner(self)?))
        } else if self.skip(&["map(", "map<"]).is_some() {
            let keys = inner(self)?;
            self.skip(&COMMA)?;
            Shape::Map(Box::new(keys), Box::new(inner(self)?))
        } else if self.skip(&["row(", "struct<"]).is_some() {
            let comma = if self.lake == Lake::Trino { ", " } else { "," };
            let mut fields = vec![(self.name()?, inner(self)?)];
            while self.skip(&[comma]).is_some() {
                fields.push((self.name()?, inner(self)?));
            }
            Shape::Struct(fields)
        } else {
            return self.scalar();
        };
        self.skip(&[")", ">"]).map(|()| shape)
    }

    /// A field's name. Trino quotes an odd one, and Spark does not.
    fn name(&mut self) -> Option<String> {
        if self.lake == Lake::Spark {
            let name = self.take(self.rest.find(':')?)?;
            return self.skip(&[":"]).map(|()| name);
        }
        let mut parts = Vec::new();
        while self.skip(&["\""]).is_some() {
            parts.push(self.take(self.rest.find('"')?)?);
            self.skip(&["\""])?;
        }
        if parts.is_empty() {
            parts.push(self.take(self.rest.find([' ', ',', '(', ')'])?)?);
        }
        self.skip(&[" "]).map(|()| parts.join("\""))
    }

    fn scalar(&mut self) -> Option<Shape> {
        let mut in_digits = false;
        let end = self.rest.find(|character: char| {
            let is_end = !in_digits && matches!(character, ',' | ')' | '>');
            in_digits = character == '(' || in_digits && character != ')';
            is_end
        });
        let spelled = self.take(end.unwrap_or(self.rest.len()))?;
        match self.lake.type_of(&spelled)? {
            Type::Jsonb => {
                matches!(spelled.as_str(), "json" | "variant").then_some(Shape::Document)
            }
            Type::Array(_) => None,
            ty => Some(Shape::Scalar(ty, spelled)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_finds_its_field_under_either_engines_spelling() {
        let spellings = [
            (Lake::Trino, r#"row(n decimal(5, 2), "A ""b""" map(varchar, array(row(Zip real))))"#),
            (Lake::Spark, r#"struct<n:decimal(5,2),A "b":map<string,array<struct<Zip:float>>>>"#),
        ];
        for (lake, spelled) in spellings {
            let shape = lake.shape_of(spelled).unwrap();
            let keys = |path: [&str; 3]| shape.keys(&path.map(str::to_owned)).ok();
            assert_eq!(keys(["a \"b\"", "Any", "zip"]).unwrap(), ["A \"b\"", "Any", "Zip"]);
            assert_eq!(keys(["a \"b\"", "Any", "zap"]), None);
            assert_eq!(keys(["n", "Any", "zip"]), None);
        }
    }

    #[test]
    fn a_doubtful_type_has_no_shape() {
        assert_eq!(Lake::Trino.shape_of("row(integer, integer)"), None);
        assert_eq!(Lake::Spark.shape_of("struct<a:b:int>"), None);
        assert_eq!(Lake::Spark.shape_of("struct<a:int,... 3 more fields>"), None);
    }
}

//! Masks and hiding inside a JSON document, from their definitions, one path at a time.

use pactgate_contract::company::{Company, Family};
use pactgate_contract::odcs::{FieldPath, MaskChoice};
use pactgate_sql::functions::Mask;
use pactgate_sql::value::Type;

use super::{Datum, Known, UNSUPPORTED, masks};

/// The most arrays and objects that may lie inside each other.
const DEEPEST: usize = 64;

enum Json {
    Object(Vec<(String, Json)>),
    Array(Vec<Json>),
    String(String),
    /// A number, `true`, `false` or `null`.
    Word(String),
}

/// Masks a document, which is not NULL. One that `jsonb` might not hold becomes NULL.
pub(super) fn apply(
    fields: &[(FieldPath, Option<MaskChoice>)],
    value: &Datum,
    ty: &Type,
    company: &Company,
    key: &[u8],
) -> Known<Datum> {
    let (Datum::Opaque(text), Type::Json | Type::Jsonb) = (value, ty) else {
        return Err(UNSUPPORTED);
    };
    let mut reader = Reader { rest: text, is_checked: *ty == Type::Jsonb };
    let Some(mut document) = reader.value(DEEPEST) else { return Ok(Datum::Null) };
    for (FieldPath(path), choice) in fields {
        let masker = choice.as_ref().map(|choice| Masker { choice, company, key });
        document.treat(path, masker.as_ref())?;
    }
    Datum::parse(&document.text(), &Type::Jsonb)
}

struct Reader<'a> {
    rest: &'a str,
    /// Whether its numbers are known to fit a `numeric`.
    is_checked: bool,
}

impl Reader<'_> {
    /// Whether `bracket` comes next. The text is valid, so commas and colons tell nothing.
    fn meets(&mut self, bracket: char) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
        let Some(rest) = self.rest.strip_prefix(bracket) else { return false };
        self.rest = rest;
        true
    }

    /// The next value, if it has `room` for its levels and is otherwise fit.
    fn value(&mut self, room: usize) -> Option<Json> {
        if self.meets('[') {
            let room = room.checked_sub(1)?;
            let mut items = Vec::new();
            while !self.meets(']') {
                items.push(self.value(room)?);
            }
            return Some(Json::Array(items));
        }
        if self.meets('{') {
            let room = room.checked_sub(1)?;
            let mut members = Vec::new();
            while !self.meets('}') {
                members.push((self.string()?, self.value(room)?));
            }
            return Some(Json::Object(members));
        }
        if self.rest.starts_with('"') {
            return self.string().map(Json::String);
        }
        let end = self.rest.find([' ', '\t', '\n', '\r', ',', ']', '}']).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        let power = word.split_once(['e', 'E']).map_or("", |(_, power)| power);
        let is_huge = power.trim_start_matches(['+', '-', '0']).len() > 3
            || word.split(['-', '+', '.', 'e', 'E']).any(|digits| digits.len() >= 1000);
        match Datum::parse(word, &Type::Jsonb) {
            Ok(Datum::Opaque(plain)) if self.is_checked || !is_huge => Some(Json::Word(plain)),
            _ => None,
        }
    }

    fn string(&mut self) -> Option<String> {
        let mut characters = self.rest.char_indices().skip(1);
        let end = loop {
            match characters.next()? {
                (_, '\\') => characters.next()?,
                (at, '"') => break at + 1,
                other => other,
            };
        };
        let (quoted, rest) = self.rest.split_at(end);
        self.rest = rest;
        serde_json::from_str::<String>(quoted).ok().filter(|text| !text.contains('\0'))
    }
}

impl Json {
    fn word(word: &str) -> Self {
        Self::Word(word.to_owned())
    }

    /// Masks what lies at the path, or with no masker, removes it.
    fn treat(&mut self, path: &[String], masker: Option<&Masker<'_>>) -> Known<()> {
        match (self, path, masker) {
            (value, [], Some(masker)) => *value = masker.masked(value)?,
            (Self::Array(items), ..) => {
                for item in items {
                    item.treat(path, masker)?;
                }
            }
            (Self::Object(members), [last], None) => members.retain(|(key, _)| key != last),
            (Self::Object(members), [first, rest @ ..], _) => {
                for (_, member) in members.iter_mut().filter(|(key, _)| key == first) {
                    member.treat(rest, masker)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::Object(members) => {
                let members =
                    members.iter().map(|(key, value)| format!("{}:{}", quoted(key), value.text()));
                format!("{{{}}}", members.collect::<Vec<_>>().join(","))
            }
            Self::Array(items) => {
                format!("[{}]", items.iter().map(Self::text).collect::<Vec<_>>().join(","))
            }
            Self::String(text) => quoted(text),
            Self::Word(word) => word.clone(),
        }
    }
}

struct Masker<'a> {
    choice: &'a MaskChoice,
    company: &'a Company,
    key: &'a [u8],
}

impl Masker<'_> {
    /// The mask that is given for this very family. A built-in one is given for each.
    fn given(&self, family: Family) -> Option<Mask> {
        let choice = match self.choice {
            MaskChoice::ByType(name) => {
                &self.company.masks(name)?.masks.iter().find(|(given, _)| *given == family)?.1
            }
            other => other,
        };
        Some(if let MaskChoice::Named(mask) = choice { *mask } else { Mask::ReplaceWithNull })
    }

    fn mask(&self, family: Family) -> Mask {
        self.given(family).or(self.given(Family::Other)).unwrap_or(Mask::ReplaceWithNull)
    }

    fn masked(&self, value: &Json) -> Known<Json> {
        let null = Json::word("null");
        let word = match value {
            Json::Array(items) if *self.choice != MaskChoice::Named(Mask::ReplaceWithNull) => {
                let items = items.iter().map(|item| self.masked(item));
                return items.collect::<Known<_>>().map(Json::Array);
            }
            Json::String(text) => return self.string(text),
            Json::Word(word) if word != "null" => word,
            _ => return Ok(null),
        };
        let whole = word.parse::<i64>().ok();
        let family = match word.as_str() {
            "true" | "false" => Family::Boolean,
            _ if whole.is_some() => Family::Integer,
            _ => Family::Number,
        };
        Ok(match (self.mask(family), whole) {
            (Mask::FixedValue, _) if family == Family::Boolean => Json::word("false"),
            (Mask::FixedValue, _) => Json::word("0"),
            (
                mask @ (Mask::Sha256Global | Mask::Sha256QueryLocal | Mask::HmacSha256),
                Some(whole),
            ) => match masks::apply(mask, &Datum::Int(whole), &Type::Int8, self.key)? {
                Datum::Int(masked) => Json::Word(masked.to_string()),
                _ => null,
            },
            _ => null,
        })
    }

    fn string(&self, text: &str) -> Known<Json> {
        let truncates = |mask: Mask| matches!(mask, Mask::TruncateToYear | Mask::TruncateToMonth);
        if let Some((family, midnight)) = moment(text)
            && let Some(mask) = self.given(family)
            && (truncates(mask) || matches!(self.choice, MaskChoice::ByType(_)))
        {
            return Ok(match mask {
                Mask::TruncateToYear => Json::String(format!("{text:.4}-01-01{midnight}")),
                Mask::TruncateToMonth => Json::String(format!("{text:.7}-01{midnight}")),
                Mask::FixedValue => Json::String(format!("1970-01-01{midnight}")),
                _ => Json::word("null"),
            });
        }
        let mask = Some(self.mask(Family::Text)).filter(|mask| !truncates(*mask));
        let mask = mask.unwrap_or(Mask::ReplaceWithNull);
        Ok(match masks::apply(mask, &Datum::Text(text.to_owned()), &Type::Text, self.key)? {
            Datum::Text(masked) => Json::String(masked),
            _ => Json::word("null"),
        })
    }
}

/// For an ISO date or timestamp, its family and what follows the day once it is masked.
fn moment(text: &str) -> Option<(Family, &'static str)> {
    let outline = text.replace(|character: char| character.is_ascii_digit(), "0");
    let rest = outline.strip_prefix("0000-00-00")?;
    let month: u8 = text.get(5..7)?.parse().ok()?;
    let day: u8 = text.get(8..10)?.parse().ok()?;
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    if rest.is_empty() {
        return Some((Family::Date, ""));
    }
    let rest = rest.strip_prefix(['T', ' '])?.strip_prefix("00:00")?;
    let zone = match rest.strip_prefix(":00.0") {
        Some(fraction) => fraction.trim_start_matches('0'),
        None => rest.strip_prefix(":00").unwrap_or(rest),
    };
    match (zone, zone.strip_prefix(['+', '-'])) {
        ("", _) => Some((Family::Timestamp, "T00:00:00")),
        ("Z", _) | (_, Some("00" | "0000" | "00:00")) => {
            Some((Family::Timestamp, "T00:00:00+00:00"))
        }
        _ => None,
    }
}

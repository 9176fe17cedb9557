//! Masks and hides the fields of a JSON document. No document makes it fail.

use std::sync::LazyLock;

use regex::Regex;

use super::arguments::Arguments;
use super::call::{Call, Notation, mistyped};
use super::fields::{FieldAction, Fields, ISO_CLOCK, ISO_DAY, ISO_ZONE, MAX_NESTING, ValueMasks};
use super::json::{Level, level};
use super::masks::{Mask, mask};
use crate::error::Result;
use crate::value::{Type, Value, Zone, canonical_jsonb, json_of};

/// A run of so many digits, or an exponent as large, could overflow a `numeric`.
const TOO_MANY_DIGITS: usize = 1000;

const NULL: &str = "null";

/// In the order of [`ValueMasks::dated`].
static DATED: LazyLock<[Option<Regex>; 3]> = LazyLock::new(|| {
    [["", ""], [ISO_CLOCK, ""], [ISO_CLOCK, ISO_ZONE]]
        .map(|[clock, zone]| Regex::new(&format!(r"\A{ISO_DAY}{clock}{zone}\z")).ok())
});

pub(super) fn masked(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Fields(fields) = &call.notation else { return Err(mistyped(call)) };
    let text = args.text(0)?;
    let is_jsonb = call.returns == Type::Jsonb;
    let is_fit = |bare: String| is_shallow(&bare) && (is_jsonb || has_modest_numbers(&bare));
    if !without_strings(text).is_some_and(is_fit) {
        return Ok(Value::Null);
    }
    let document = if is_jsonb { text.to_owned() } else { canonical_jsonb(text)? };
    let walk = Walk { fields, args, call };
    canonical_jsonb(&walk.value(&document, 0, FieldAction::Enter)?).map(Value::Text)
}

/// `None` if one of the strings cannot be text: it holds NUL, or half of a surrogate pair.
fn without_strings(json: &str) -> Option<String> {
    let mut bare = String::new();
    let mut rest = json;
    while let Some(start) = rest.find('"') {
        let (before, quoted) = rest.split_at(start);
        bare.push_str(before);
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        if strings.next()?.ok()?.contains('\0') {
            return None;
        }
        rest = quoted.get(strings.byte_offset()..)?;
    }
    Some(bare + rest)
}

fn is_shallow(bare: &str) -> bool {
    let mut depth = 0_usize;
    bare.bytes().all(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth <= MAX_NESTING
    })
}

fn has_modest_numbers(bare: &str) -> bool {
    let is_other = |character: char| !character.is_ascii_digit();
    let is_modest = |after: &str| {
        let digits = after.trim_start_matches(['+', '-']).split(is_other).next().unwrap_or("");
        digits.is_empty() || digits.parse::<usize>().is_ok_and(|power| power < TOO_MANY_DIGITS)
    };
    bare.split(is_other).all(|digits| digits.len() < TOO_MANY_DIGITS)
        && bare.split(['e', 'E']).skip(1).all(is_modest)
}

struct Walk<'a> {
    fields: &'a Fields,
    args: &'a [Value],
    call: &'a Call,
}

impl Walk<'_> {
    /// What becomes of a value at a node.
    fn value(&self, json: &str, node: usize, action: FieldAction) -> Result<String> {
        Ok(match (action, level(json)?) {
            (FieldAction::Hide | FieldAction::Null, _)
            | (FieldAction::Mask(_), Level::Object(_)) => NULL.to_owned(),
            (_, Level::Array(items)) => {
                let items = items.iter().map(|item| self.value(item.get(), node, action));
                format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(","))
            }
            (FieldAction::Mask(masks), Level::Scalar) => self.scalar(json, &masks)?,
            (FieldAction::Enter, Level::Scalar) => json.to_owned(),
            (FieldAction::Enter, Level::Object(members)) => {
                let mut kept = Vec::new();
                for (key, member) in members {
                    let value = match self.fields.step(node, &key) {
                        Some((_, FieldAction::Hide)) => continue,
                        Some((next, action)) => self.value(member.get(), next, action)?,
                        None => member.get().to_owned(),
                    };
                    kept.push(format!("{}:{value}", serde_json::Value::String(key)));
                }
                format!("{{{}}}", kept.join(","))
            }
        })
    }

    fn scalar(&self, json: &str, masks: &ValueMasks) -> Result<String> {
        let fixed = |choice: Mask, value: &str| {
            Ok(if choice == Mask::FixedValue { value } else { NULL }.to_owned())
        };
        match (json, json.parse::<i64>()) {
            (NULL, _) => Ok(NULL.to_owned()),
            ("true" | "false", _) => fixed(masks.boolean, "false"),
            (_, Ok(integer)) => self.named(masks.integer, Value::Int(integer), &Type::Int8),
            _ if json.starts_with('"') => {
                self.string(serde_json::from_str(json).map_err(|_| mistyped(self.call))?, masks)
            }
            _ => fixed(masks.number, "0"),
        }
    }

    fn string(&self, text: String, masks: &ValueMasks) -> Result<String> {
        let is_form = |form: &Option<Regex>| form.as_ref().is_some_and(|form| form.is_match(&text));
        let form = DATED.iter().position(is_form);
        let Some(dated) = form.and_then(|form| masks.dated().into_iter().nth(form).flatten())
        else {
            return self.named(masks.text, Value::Text(text), &Type::Text);
        };
        Ok(match dated.rewrite {
            Some((kept, rest)) => format!("\"{text:.kept$}{rest}\""),
            None => NULL.to_owned(),
        })
    }

    fn named(&self, choice: Mask, value: Value, ty: &Type) -> Result<String> {
        let call = mask(choice, ty).ok_or_else(|| mistyped(self.call))?;
        let secret = match choice {
            Mask::HmacSha256 => self.args.get(1),
            Mask::Sha256QueryLocal => self.args.last(),
            _ => None,
        };
        let args: Vec<Value> = std::iter::once(value).chain(secret.cloned()).collect();
        Ok(json_of(&(call.row)(&args, &call)?, ty, Zone::UTC))
    }
}

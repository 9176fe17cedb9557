//! The common functions on text.

use datafusion_common::arrow::array::ArrayRef;

use super::casts::push_as_text;
use super::results::Batch;
use crate::functions::arithmetic::name;
use crate::functions::borrowed;

pub(super) fn compute(batch: &Batch<'_>) -> Option<ArrayRef> {
    batch.check_length()?;
    let (call, conventions) = (batch.call, batch.call.conventions());
    let counted = |count: usize| i64::try_from(count).ok();
    match (name(call), batch.arguments) {
        ("||", [left, right]) => batch.texts(|row, out| {
            push_as_text(left, row, conventions, out)?;
            push_as_text(right, row, conventions, out)
        }),
        ("concat", all) => Batch { nulls: None, ..*batch }.texts(|row, out| {
            let mut present = all.iter().filter(|cells| !cells.is_null(row));
            present.try_for_each(|cells| cells.push_text(row, conventions, out))
        }),
        ("length" | "char_length" | "character_length", [text]) => {
            batch.integers(|row| counted(text.text(row)?.chars().count()))
        }
        ("octet_length", [text]) => batch.integers(|row| counted(text.bytes(row)?.len())),
        ("position" | "strpos", [text, sought]) => {
            batch.integers(|row| counted(borrowed::position(text.text(row)?, sought.text(row)?)))
        }
        ("^@" | "starts_with", [text, start]) => {
            batch.booleans(|row| Some(text.text(row)?.starts_with(start.text(row)?)))
        }
        (case @ ("lower" | "upper"), [text]) => {
            let push = if case == "lower" { borrowed::push_lower } else { borrowed::push_upper };
            batch.texts(|row, out| {
                push(text.text(row)?, out);
                Some(())
            })
        }
        ("substring" | "substr", [text, start, length @ ..]) if call.returns.is_string() => batch
            .parts(|row| {
                let length = match length {
                    [length] => Some(length.int(row)?),
                    _ => None,
                };
                let (skipped, taken) = borrowed::span(start.int(row)?, length).ok()?;
                Some(borrowed::part(text.text(row)?, skipped, taken))
            }),
        ("left", [text, count]) => {
            batch.parts(|row| Some(borrowed::left(text.text(row)?, count.int(row)?)))
        }
        ("right", [text, count]) => {
            batch.parts(|row| Some(borrowed::right(text.text(row)?, count.int(row)?)))
        }
        ("btrim" | "ltrim" | "rtrim", [text]) => {
            batch.parts(|row| Some(borrowed::trim(text.text(row)?, None, call)))
        }
        ("btrim" | "ltrim" | "rtrim", [text, unwanted]) => batch
            .parts(|row| Some(borrowed::trim(text.text(row)?, Some(unwanted.text(row)?), call))),
        ("replace", [text, from, to]) => batch.texts(|row, out| {
            borrowed::push_replaced(text.text(row)?, from.text(row)?, to.text(row)?, out).ok()
        }),
        ("split_part", [text, separator, field]) => batch.parts(|row| {
            borrowed::split_part(text.text(row)?, separator.text(row)?, field.int(row)?).ok()
        }),
        _ => None,
    }
}

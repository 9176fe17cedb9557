//! Text, patterns and JSON on Trino.

use pactgate_sql::error::SqlState;

use super::Trino;
use crate::dialect::lake::calls::Operand;
use crate::dialect::lake::calls::patterns::BEYOND_16_BITS;
use crate::dialect::lake::dialect::Texts;
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Texts for Trino {
    fn utf8(&self, text: &Fragment) -> Fragment {
        sql!("to_utf8({text})", text)
    }

    fn decoded(&self, bytes: &Fragment) -> Fragment {
        sql!("from_utf8({bytes})", bytes)
    }

    fn split_by_pattern(&self, text: &Fragment, pattern: &Fragment) -> Fragment {
        Fragment::call("regexp_split", &[text, pattern])
    }

    fn md5(&self, w: &Writer, value: &Operand<'_>) -> Fragment {
        w.hex(&sql!("md5({bytes})", bytes = w.bytes(value)))
    }

    fn in_case(&self, _: &Writer, function: &str, text: &Fragment) -> Fragment {
        Fragment::call(function, &[text])
    }

    fn initcap(&self, w: &Writer, text: &Fragment) -> Fragment {
        let words = w.text("([\\p{L}\\p{Nd}])([\\p{L}\\p{Nd}]*)");
        sql!("regexp_replace({text}, {words}, _w -> upper(_w[1]) || lower(_w[2]))", text, words)
    }

    fn repeat(&self, text: &Fragment, count: &Fragment) -> Fragment {
        sql!("(substr({text}, 1, 0) || array_join(repeat({text}, {count}), ''))", text, count)
    }

    fn ascii(&self, text: &Fragment) -> Fragment {
        let first = sql!("CAST(substr({text}, 1, 1) AS VARCHAR(1))", text);
        sql!("CASE WHEN {text} = '' THEN 0 ELSE codepoint({first}) END", text, first)
    }

    fn split(&self, w: &Writer, text: &Fragment, separator: &str) -> Fragment {
        Fragment::call("split", &[text, &w.text(separator)])
    }

    /// Trino 434 misreads a pattern that has both `_` and a character beyond U+FFFF.
    fn checked_pattern(&self, w: &Writer, pattern: &Fragment, tidied: Fragment) -> Fragment {
        let is_wide = w.matches(pattern, BEYOND_16_BITS);
        let misread = sql!("strpos({pattern}, '_') > 0 AND {is_wide}", pattern, is_wide);
        w.unless(&misread, SqlState::FEATURE_NOT_SUPPORTED, &tidied)
    }

    fn like_computed(&self, w: &Writer, text: &Fragment, pattern: &Fragment) -> Fragment {
        w.like(text, pattern)
    }

    fn stored_json(&self, value: &Fragment) -> Fragment {
        sql!("json_format(CAST({value} AS JSON))", value)
    }

    fn json_string(&self, json: &Fragment) -> Fragment {
        sql!("json_extract_scalar({json}, '$')", json)
    }

    fn texts_json(&self, texts: &Fragment) -> Fragment {
        self.stored_json(texts)
    }
}

//! Text, patterns and JSON on Spark.

use pactgate_sql::functions::regexp::escaped;

use super::Spark;
use crate::dialect::lake::calls::Operand;
use crate::dialect::lake::calls::patterns::BEYOND_16_BITS;
use crate::dialect::lake::dialect::Texts;
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Texts for Spark {
    fn utf8(&self, text: &Fragment) -> Fragment {
        sql!("CAST({text} AS BINARY)", text)
    }

    fn decoded(&self, bytes: &Fragment) -> Fragment {
        sql!("decode({bytes}, 'UTF-8')", bytes)
    }

    fn split_by_pattern(&self, text: &Fragment, pattern: &Fragment) -> Fragment {
        Fragment::call("split", &[text, pattern])
    }

    fn md5(&self, _: &Writer, value: &Operand<'_>) -> Fragment {
        sql!("md5({value})", value)
    }

    /// Spark's own would turn `ß` into `SS`, so they get a whole text only if it is ASCII.
    fn in_case(&self, w: &Writer, function: &str, text: &Fragment) -> Fragment {
        w.share(text, |x| {
            let characters = sql!("regexp_extract_all({x}, '(?s).', 0)", x);
            let letters = w.each("transform", &characters, |c| match function {
                "lower" => sql!("substr(lower({c}), 1, 1)", c),
                _ => sql!("CASE WHEN length(upper({c})) = 1 THEN upper({c}) ELSE {c} END", c),
            });
            sql!(
                "CASE WHEN octet_length({x}) = length({x}) THEN {function}({x}) \
                 ELSE array_join({letters}, '') END",
                x,
                letters
            )
        })
    }

    fn initcap(&self, w: &Writer, text: &Fragment) -> Fragment {
        w.share(text, |x| {
            let in_word = w.matches(&sql!("substr(' ' || {x}, _i, 1)", x), "[\\p{L}\\p{Nd}]");
            let letter = sql!("substr({x}, _i, 1)", x);
            let lower = self.in_case(w, "lower", &letter);
            let upper = self.in_case(w, "upper", &letter);
            let cased =
                sql!("CASE WHEN {in_word} THEN {lower} ELSE {upper} END", in_word, lower, upper);
            sql!("array_join(transform(sequence(1, length({x}) + 1), _i -> {cased}), '')", x, cased)
        })
    }

    fn repeat(&self, text: &Fragment, count: &Fragment) -> Fragment {
        sql!("repeat({text}, {count})", text, count)
    }

    fn ascii(&self, text: &Fragment) -> Fragment {
        sql!("ascii({text})", text)
    }

    /// Spark's own takes a regular expression.
    fn split(&self, w: &Writer, text: &Fragment, separator: &str) -> Fragment {
        let pattern: String = separator.chars().map(escaped).collect();
        Fragment::call("split", &[text, &w.text(&pattern)])
    }

    fn checked_pattern(&self, _: &Writer, _: &Fragment, tidied: Fragment) -> Fragment {
        tidied
    }

    /// Spark 3.5 misreads a character beyond U+FFFF, so such a pattern is matched as a regular
    /// expression.
    fn like_computed(&self, w: &Writer, text: &Fragment, pattern: &Fragment) -> Fragment {
        w.share_both(text, pattern, |text, pattern| {
            let is_wide = w.matches(pattern, BEYOND_16_BITS);
            let exact = Fragment::call("regexp_like", &[text, &as_regex(w, pattern)]);
            let like = w.like(text, pattern);
            sql!("CASE WHEN {is_wide} THEN {exact} ELSE {like} END", is_wide, exact, like)
        })
    }

    fn stored_json(&self, value: &Fragment) -> Fragment {
        sql!("to_json({value}, map('ignoreNullFields', 'false'))", value)
    }

    fn json_string(&self, json: &Fragment) -> Fragment {
        sql!("get_json_object({json}, '$')", json)
    }

    fn texts_json(&self, texts: &Fragment) -> Fragment {
        sql!("to_json({texts})", texts)
    }
}

/// SQL that turns a `LIKE` pattern into a regular expression that matches the same.
fn as_regex(w: &Writer, pattern: &Fragment) -> Fragment {
    let [token, open, close, start, end] =
        [r"(?s)\\.|.", r"\Q", r"\E", r"\A(?s:", r")\z"].map(|piece| w.text(piece));
    let symbols = sql!("regexp_extract_all({pattern}, {token}, 0)", pattern, token);
    let parts = w.each("transform", &symbols, |symbol| {
        let quoted = sql!("{open} || right({symbol}, 1) || {close}", open, symbol, close);
        sql!("CASE {symbol} WHEN '%' THEN '.*' WHEN '_' THEN '.' ELSE {quoted} END", symbol, quoted)
    });
    sql!("{start} || array_join({parts}, '') || {end}", start, parts, end)
}

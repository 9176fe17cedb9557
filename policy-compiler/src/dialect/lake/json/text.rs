//! Takes the text of JSON apart, and puts it together. Each expression takes one pass over it.

use pactgate_sql::error::SqlState;
use pactgate_sql::functions::fields::MAX_NESTING;
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;

/// Every repetition is possessive, so that no engine keeps a way back for each character.
pub(super) const STRING: &str = r#""(?:[^"\\]++|\\.)*+""#;
/// What stands between a key and its value.
pub(super) const COLON: &str = r"\s*+:\s*+";

/// What is held for a document that is too deep, or that `jsonb` cannot hold. A scan must not fail
/// on a hidden row, so the error waits until something reads it.
pub(super) const UNFIT: &str = "'!'";

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Writer {
    /// `body` of a document that is fit to be read.
    pub fn opened(&self, json: &Fragment, body: impl Fn(&Fragment) -> Fragment) -> Fragment {
        self.share(json, |json| {
            self.unless(&sql!("{json} = {UNFIT}", json), SqlState::DATA_EXCEPTION, &body(json))
        })
    }

    pub(super) fn starts(&self, text: &Fragment, start: &str) -> Fragment {
        Fragment::call(self.spellings.starts_with, &[text, &self.text(start)])
    }

    pub(super) fn all_matches(&self, text: &Fragment, pattern: &str) -> Fragment {
        sql!("regexp_extract_all({text}, {pattern}, 0)", text, pattern = self.text(pattern))
    }

    /// The start of the text that matches, or else the empty text.
    pub(super) fn leading(&self, text: &Fragment, pattern: &str) -> Fragment {
        let pattern = self.text(&format!(r"\A(?:{pattern})?"));
        sql!("regexp_extract({text}, {pattern}, 0)", text, pattern)
    }

    /// A pattern for an array or object whose other parts match `plain`, between two more patterns.
    /// The engine writes its levels out, which keeps the statement short.
    pub(super) fn nested(&self, before: &str, plain: &str, after: &str) -> Fragment {
        let open = format!(r"[{{\[](?:{plain}");
        let close = r")*+[}\]]";
        let levels = Fragment::plain((MAX_NESTING - 1).to_string());
        let parts = [
            self.text(before),
            self.dialect.repeat(&self.text(&format!("{open}|")), &levels),
            self.text(&format!("{open}{close}")),
            self.dialect.repeat(&self.text(close), &levels),
            self.text(after),
        ];
        sql!("({pattern})", pattern = Fragment::join(&parts, " || "))
    }

    /// Each match of the pattern `before` and then one whole value.
    pub(super) fn tokens(&self, json: &Fragment, before: &str) -> Fragment {
        let scalar = format!(r#"{before}(?:{STRING}|[^"{{}}\[\],\s]++|"#);
        let pattern = self.nested(&scalar, &format!(r#"[^"{{}}\[\]]++|{STRING}"#), ")");
        sql!("regexp_extract_all({json}, {pattern}, 0)", json, pattern)
    }

    /// An object's members with their keys, an array's items, or a scalar by itself.
    pub(super) fn children(&self, json: &Fragment) -> Fragment {
        self.tokens(&self.replaced(json, r"\A[{\[]", ""), &format!("(?:{STRING}{COLON})?+"))
    }

    /// A member's key, or a string, as text.
    pub(super) fn key_of(&self, child: &Fragment) -> Fragment {
        self.dialect.json_string(&self.leading(child, STRING))
    }

    /// A child without its key, if it has one.
    pub(super) fn value_of(&self, child: &Fragment) -> Fragment {
        self.replaced(child, &format!(r"\A{STRING}{COLON}"), "")
    }

    /// A text that is not NULL as a JSON string, but for what [`Self::escaped`] does.
    pub(super) fn quote(&self, text: &Fragment) -> Fragment {
        let [slash, slashes, mark, marked] = [r"\", r"\\", "\"", "\\\""].map(|raw| self.text(raw));
        let doubled = Fragment::call("replace", &[text, &slash, &slashes]);
        let inside = Fragment::call("replace", &[&doubled, &mark, &marked]);
        self.joined(&[mark.clone(), inside, mark])
    }

    /// A document with the control characters in its strings escaped.
    pub(super) fn escaped(&self, json: &Fragment) -> Fragment {
        let escape = |control: char| quoted(&control.to_string()).replace('"', "");
        let escapes: Vec<String> = ('\0'..' ').map(escape).collect();
        let escapes = self.dialect.split(self, &self.text(&escapes.join(" ")), " ");
        let runs = self.all_matches(json, r"[^\x00-\x1f]++|[\x00-\x1f]");
        self.rejoined(&runs, |run| {
            let escape = self.item(&escapes, &sql!("{code} + 1", code = self.dialect.ascii(run)));
            sql!("CASE WHEN {run} < ' ' THEN {escape} ELSE {run} END", run, escape)
        })
    }

    /// `body` of each of the pieces, as one text.
    pub(super) fn rejoined(
        &self,
        pieces: &Fragment,
        body: impl FnOnce(&Fragment) -> Fragment,
    ) -> Fragment {
        sql!("array_join({texts}, '')", texts = self.each("transform", pieces, body))
    }

    /// The pieces that `body` makes of each of the pieces, as one array.
    pub(super) fn expanded(
        &self,
        pieces: &Fragment,
        body: impl FnOnce(&Fragment) -> Fragment,
    ) -> Fragment {
        sql!("flatten({arrays})", arrays = self.each("transform", pieces, body))
    }

    /// A member behind what orders it as `jsonb` does: its key's length, then its key's bytes.
    pub(super) fn ranked(&self, key: &Fragment, member: &Fragment) -> Fragment {
        let bytes = self.dialect.utf8(key);
        let length = self.cast(&sql!("length({bytes})", bytes), &Type::Text);
        let length = sql!("lpad({length}, 10, '0')", length);
        self.joined(&[length, self.hex(&bytes), self.text(" "), member.clone()])
    }

    /// Ranked members in order, without their ranks.
    pub(super) fn sorted(&self, ranked: &Fragment) -> Fragment {
        let sorted = sql!("array_sort({ranked})", ranked);
        self.each("transform", &sorted, |member| self.replaced(member, r"\A[^ ]* ", ""))
    }

    /// A number as `numeric` prints it, without an exponent. `number` may be repeated.
    pub(super) fn plain_number(&self, number: &Fragment) -> Fragment {
        let form = r"\A(-?)([0-9]+)[.]?([0-9]*)[eE]?([+-]?)([0-9]*)\z";
        let [sign, whole, digits, direction, power] =
            ["$1", "$2", "$2$3", "$4", "0$5"].map(|groups| self.replaced(number, form, groups));
        let point = sql!(
            "(length({whole}) + CAST({direction} || {power} AS INTEGER))",
            whole,
            direction,
            power
        );
        let zeros = |count: Fragment| sql!("rpad('', greatest({count}, 0), '0')", count);
        let padded = self.joined(&[
            sign,
            self.text("0"),
            sql!("substr({digits}, 1, greatest({point}, 0))", digits, point),
            zeros(sql!("{point} - length({digits})", point, digits)),
            self.text("."),
            zeros(sql!("-{point}", point)),
            sql!("substr({digits}, greatest({point}, 0) + 1)", digits, point),
        ]);
        let trimmed = self.replaced(&padded, r"\A(-?)0+(?=[0-9])|[.]\z", "$1");
        self.replaced(&trimmed, r"\A-(?=[0.]*\z)", "")
    }
}

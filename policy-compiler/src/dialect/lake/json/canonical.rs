//! Respells any valid JSON as `jsonb` prints it.
//!
//! The text is an array of pieces. Each pass opens the arrays and objects among them, and sorts the
//! members. What is left at the end is punctuation and scalars.

use pactgate_sql::functions::fields::MAX_NESTING;
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::text::{STRING, UNFIT};

/// What `jsonb` can hold between brackets: no NUL, no half of a surrogate pair, no huge exponent.
const FIT: &str = concat!(
    r#"[^"{}\[\]eE]++|[eE](?![+-]?0*[1-9][0-9]{3})|"(?:[^"\\]++|\\[^u]|"#,
    r#"\\u(?!0000|[dD][89a-fA-F])|\\u[dD][89abAB]..\\u[dD][c-fC-F])*+""#
);

impl Writer {
    /// `json` is not NULL, and has no key twice in one object.
    pub(super) fn canonical(&self, json: &Fragment) -> Fragment {
        let fit = self.nested(&format!(r"\A(?:{FIT}|"), FIT, r")*+\z");
        let whole = self.each("filter", &self.array(&[self.cast(json, &Type::Text)]), |json| {
            Fragment::call("regexp_like", &[json, &fit])
        });
        let is_closed = |piece: &Fragment| self.matches(piece, r"\A[{\[][\s\S]");
        let pass = |pieces: &Fragment, _: &Fragment| {
            let is_due = self.each(self.spellings.any_match, pieces, is_closed);
            let opened = self.expanded(pieces, |piece| {
                sql!(
                    "CASE WHEN {closed} THEN {parts} ELSE {same} END",
                    closed = is_closed(piece),
                    parts = self.pieces_of(piece),
                    same = self.array(std::slice::from_ref(piece))
                )
            });
            sql!("CASE WHEN {is_due} THEN {opened} ELSE {pieces} END", is_due, opened, pieces)
        };
        let passes = Fragment::plain(format!("sequence(1, {MAX_NESTING})"));
        let pieces = self.fold(&passes, &whole, pass, Fragment::clone);
        let text = self.rejoined(&pieces, |piece| {
            sql!(
                "CASE WHEN {is_string} THEN {string} WHEN {is_odd} THEN {number} ELSE {piece} END",
                is_string = self.starts(piece, "\""),
                string = self.quote(&self.dialect.json_string(piece)),
                is_odd = self.matches(piece, r"\A-0|[0-9][eE]"),
                number = self.plain_number(piece),
                piece
            )
        });
        self.escaped(&sql!("coalesce(nullif({text}, ''), {UNFIT})", text))
    }

    /// The pieces of an array or an object.
    fn pieces_of(&self, container: &Fragment) -> Fragment {
        let comma = self.text(", ");
        let between = |open: &str, children: Fragment, close: &str| {
            let [open, close] = [open, close].map(|bracket| self.array(&[self.text(bracket)]));
            sql!("concat({open}, slice({children}, 2, 1000000000), {close})", open, children, close)
        };
        let children = self.children(container);
        let ranked =
            self.each("transform", &children, |member| self.ranked(&self.key_of(member), member));
        let members = self.expanded(&self.sorted(&ranked), |member| {
            let key = self.leading(member, STRING);
            self.array(&[comma.clone(), key, self.text(": "), self.value_of(member)])
        });
        let items = self.expanded(&children, |item| self.array(&[comma.clone(), item.clone()]));
        sql!(
            "CASE WHEN {is_object} THEN {object} ELSE {array} END",
            is_object = self.starts(container, "{"),
            object = between("{", members, "}"),
            array = between("[", items, "]")
        )
    }
}

//! A float as Postgres prints it, which cannot fail.
//!
//! That is the fewest digits which lie nearer to it than to any other float. Each engine's own text
//! has its own layout, may have a digit too many, and may lie exactly halfway to a neighbour.

use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::printing::unpadded;

const DOUBLE: &Type = &Type::Float8;

impl Writer {
    /// `x` may be repeated.
    pub(super) fn printed_float(&self, x: &Fragment, ty: &Type) -> Fragment {
        let (limit, plain) = match ty == DOUBLE {
            true => ("1e15", r"e(?:-0[1-4]|[+]0[0-9]|[+]1[0-4])\z"),
            false => ("1e6", r"e(?:-0[1-4]|[+]0[0-5])\z"),
        };
        let size = sql!("abs({x})", x);
        let shortest = if ty == DOUBLE { of_double(self, &size) } else { of_real(self, &size) };
        let general = self.share(&self.replaced(&shortest, "[.]?0*e", "e"), |text| {
            let decimal = self.cast(&self.cast(text, &Type::numeric(16, 22)), &Type::Text);
            sql!(
                "CASE WHEN {is_plain} THEN {digits} ELSE {text} END",
                is_plain = self.matches(text, plain),
                digits = unpadded(&decimal),
                text
            )
        });
        sql!(
            "CASE WHEN {x} = 0 THEN {zero} WHEN {size} < {limit} AND {x} % 1 = 0 THEN {whole} \
             WHEN {size} <= 1.7976931348623157e308 \
             THEN CASE WHEN {x} < 0 THEN '-' ELSE '' END || {general} ELSE {word} END",
            word = self.cast(x, &Type::Text),
            zero = self.replaced(word, r"\A(-?0).*", "$1"),
            whole = self.cast(&self.cast(x, &Type::Int8), &Type::Text),
            x,
            size,
            general
        )
    }
}

/// A double with so many decimals and an exponent.
fn scientific(w: &Writer, x: &Fragment, places: u8) -> Fragment {
    let printf = w.spellings.printf;
    sql!("{printf}('%.{places}e', {x})", x)
}

/// The part of such a text before its exponent, as a decimal.
fn mantissa(w: &Writer, text: &Fragment, ty: &Type) -> Fragment {
    w.cast(&w.replaced(text, "e.*", ""), ty)
}

fn with_mantissa(w: &Writer, text: &Fragment, decimal: &Fragment) -> Fragment {
    let exponent = w.replaced(text, ".*e", "e");
    sql!("({digits} || {exponent})", digits = w.cast(decimal, &Type::Text), exponent)
}

/// One in the last of so many decimal places.
fn unit(w: &Writer, places: u8, ty: &Type) -> Fragment {
    let width = usize::from(places);
    w.cast(&w.text(&format!("0.{:0>width$}", 1)), ty)
}

/// The next text above the nearest one. It can be the only one that reads back as a power of two,
/// whose lower neighbour is closer than its upper.
fn raised(w: &Writer, x: &Fragment, places: u8) -> Fragment {
    let ty = Type::numeric(2, 16);
    let text = scientific(w, x, places);
    let next = sql!("{old} + {one}", old = mantissa(w, &text, &ty), one = unit(w, places, &ty));
    with_mantissa(w, &text, &next)
}

fn first_fit(
    w: &Writer,
    texts: &[Fragment],
    fits: impl FnOnce(&Fragment) -> Fragment,
    longest: &Fragment,
) -> Fragment {
    let first = w.item(&w.each("filter", &w.array(texts), fits), &Fragment::number(1));
    Fragment::call("coalesce", &[&first, longest])
}

/// The digits of a finite `real` above zero.
fn of_real(w: &Writer, x: &Fragment) -> Fragment {
    let wide = w.cast(x, DOUBLE);
    let with = |places: u8| {
        let up = scientific(w, &wide, places);
        if places < 6 {
            return up;
        }
        // The engines round a half up, and Postgres to even.
        let down = scientific(w, &sql!("{wide} * (1 - 4e-16)", wide), places);
        let is_odd = w.matches(&up, "[13579]e");
        sql!("CASE WHEN {is_odd} THEN {down} ELSE {up} END", is_odd, down, up)
    };
    let texts: Vec<Fragment> = (0..8).map(&with).chain([raised(w, &wide, 7)]).collect();
    // A text is halfway if another `real` lies as far beyond it.
    let fits = |text: &Fragment| {
        sql!(
            "{read} = {x} AND ({beyond} = {wide} OR {beyond} <> {nearest})",
            read = w.cast(text, &Type::Float4),
            beyond = sql!("(2 * {exact} - {wide})", exact = w.cast(text, DOUBLE), wide),
            nearest = w.cast(&w.cast(beyond, &Type::Float4), DOUBLE),
            x,
            wide
        )
    };
    first_fit(w, &texts, fits, &with(8))
}

/// The digits of a finite double above zero.
fn of_double(w: &Writer, x: &Fragment) -> Fragment {
    // A double that needs at most 15 digits shows them, and then zeros, when it is given 15.
    let tried = [0, 14, 15].map(|places| scientific(w, x, places));
    let texts: Vec<Fragment> = tried.into_iter().chain([raised(w, x, 15)]).collect();
    let fits = |text: &Fragment| sql!("{read} = {x}", read = w.cast(text, DOUBLE), x);
    // No short text is halfway outside this range, and only 1e23 then loses a power of ten.
    w.share(&first_fit(w, &texts, fits, &scientific(w, x, 16)), |text| {
        sql!(
            "CASE WHEN {x} < 9e15 OR {x} > 1e39 THEN {text} \
             WHEN {x} = 1e23 THEN '9.999999999999999e+22' ELSE {nearer} END",
            nearer = off_halfway(w, x, text),
            x,
            text
        )
    })
}

/// `text`, or more digits if it lies halfway to a neighbour of `x`. The least nudge then makes it
/// read as that neighbour, which tells how far away `x` is.
fn off_halfway(w: &Writer, x: &Fragment, text: &Fragment) -> Fragment {
    let ty = Type::numeric(1, 36);
    let spelled = |decimal: &Fragment| with_mantissa(w, text, decimal);
    let read = |decimal: &Fragment| w.cast(&spelled(decimal), DOUBLE);
    w.bound(&mantissa(w, text, &ty), |given| {
        let nudge = unit(w, 36, &ty);
        let excess = sql!(
            "{float} * (({above} - {x}) + ({below} - {x})) / {x} / 2",
            float = w.cast(given, DOUBLE),
            above = read(&sql!("{given} + {nudge}", given, nudge)),
            below = read(&sql!("{given} - {nudge}", given, nudge)),
            x
        );
        w.bound(&sql!("{given} - {error}", error = w.cast(&excess, &ty), given), |exact| {
            let [short, long] = [15, 16].map(|places| sql!("round({exact}, {places})", exact));
            sql!(
                "CASE WHEN {exact} = {given} THEN {text} \
                 WHEN {short} <> {given} AND {again} = {x} THEN {shorter} ELSE {longer} END",
                again = read(&short),
                shorter = spelled(&short),
                longer = spelled(&long),
                exact,
                given,
                text,
                short,
                x
            )
        })
    })
}

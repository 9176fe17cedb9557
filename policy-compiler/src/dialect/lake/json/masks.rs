//! Masks and hiding inside a document. No document makes it fail.
//!
//! The document is an array of pieces, each a node and a text. A pass splits the pieces that paths
//! go through into the members of their outermost objects, whatever arrays hold those. Then masked
//! members are split into their scalars, and the pieces are joined. Lambdas nest no deeper for a
//! longer path: Trino takes twice as long to plan each level.

use pactgate_sql::error::Result;
use pactgate_sql::functions::Mask;
use pactgate_sql::functions::fields::{Dated, FieldAction, Fields, ValueMasks};
use pactgate_sql::value::Type;

use super::super::calls::{Operand, masks};
use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::text::{STRING, UNFIT, quoted};

/// What no JSON holds. It stands for a hidden member, and between the entries of a table.
const GAP: &str = "\"\"\"";

/// The document's node. 0 is for the pieces that no path reaches.
const ROOT: &str = "r";

fn node_of(w: &Writer, piece: &Fragment) -> Fragment {
    w.item(piece, &Fragment::number(1))
}

fn text_of(w: &Writer, piece: &Fragment) -> Fragment {
    w.item(piece, &Fragment::number(2))
}

fn name_of(node: usize) -> String {
    if node == 0 { ROOT.to_owned() } else { node.to_string() }
}

fn is_among(w: &Writer, piece: &Fragment, nodes: &[usize]) -> Fragment {
    let names: Vec<Fragment> = nodes.iter().map(|node| w.text(&name_of(*node))).collect();
    sql!("{node} IN ({list})", node = node_of(w, piece), list = Fragment::list(&names))
}

pub(in crate::dialect::lake) fn masked(
    w: &Writer,
    fields: &Fields,
    json: &Fragment,
    salt: Option<&Operand<'_>>,
) -> Result<Fragment> {
    let leaves = fields.masks();
    let masked: Vec<usize> = leaves.iter().flat_map(|(_, nodes)| nodes).copied().collect();
    let mut pieces = members(w, fields, json);
    if !masked.is_empty() {
        let between = format!(r"\A{STRING}: |[\[\], ]++|");
        pieces = split(w, &pieces, &masked, &between, |piece, _| node_of(w, piece));
    }
    let piece = w.fresh('v');
    let text = text_of(w, &piece);
    let mut arms = Vec::new();
    let mut arm = |nodes: &[usize], value: Fragment| {
        if !nodes.is_empty() {
            arms.push(sql!("WHEN {test} THEN {value}", test = is_among(w, &piece, nodes), value));
        }
    };
    arm(&fields.nodes(FieldAction::Hide), w.text(GAP));
    arm(
        &fields.nodes(FieldAction::Null),
        sql!("{key} || ': null'", key = w.leading(&text, STRING)),
    );
    for (choices, nodes) in &leaves {
        arm(nodes.as_slice(), scalar(w, choices, &text, salt)?);
    }
    let mut whole = sql!(
        "array_join(transform({pieces}, {piece} -> CASE {arms} ELSE {text} END), '')",
        pieces,
        piece,
        arms = Fragment::join(&arms, " "),
        text
    );
    for gap in [format!("{GAP}, "), format!(", {GAP}"), GAP.to_owned()] {
        whole = sql!("replace({whole}, {gap}, '')", whole, gap = w.text(&gap));
    }
    let whole = sql!("nullif({whole}, '')", whole);
    Ok(if masked.is_empty() { whole } else { w.escaped(&whole) })
}

/// The pieces in which each member at the end of a path stands alone, with its key. A NULL or unfit
/// document has none.
fn members(w: &Writer, fields: &Fields, json: &Fragment) -> Fragment {
    let fit = w.each("filter", &w.array(std::slice::from_ref(json)), |json| {
        sql!("{json} <> {UNFIT}", json)
    });
    let root = w.cast(&w.text(ROOT), &Type::Text);
    let whole = w.each("transform", &fit, |json| w.array(&[root, json.clone()]));
    // A step's place in this table is its node.
    let steps =
        fields.steps().map(|(_, step)| format!("{}{}: ", name_of(step.parent), quoted(&step.key)));
    let steps = w.dialect.split(w, &w.text(&steps.collect::<Vec<_>>().join(GAP)), GAP);
    let entered = [vec![0], fields.nodes(FieldAction::Enter)].concat();
    // The piece's own key, what lies between strings, a string that is no key, or else a member.
    let before = format!(r#"\A{STRING}: |[^"]++|{STRING}(?!:)|{STRING}: "#);
    let pass = |pieces: &Fragment, _: &Fragment| {
        split(w, pieces, &entered, &before, |piece, part| {
            let step = w.joined(&[node_of(w, piece), w.leading(part, &format!("{STRING}: (?=.)"))]);
            w.cast(&Fragment::call("array_position", &[&steps, &step]), &Type::Text)
        })
    };
    let passes = Fragment::plain(format!("sequence(1, {})", fields.depth()));
    w.fold(&passes, &whole, pass, Fragment::clone)
}

/// Splits the pieces of some nodes into their [`Writer::tokens`]. `node` is given a piece and one
/// of its tokens.
fn split(
    w: &Writer,
    pieces: &Fragment,
    nodes: &[usize],
    before: &str,
    node: impl Fn(&Fragment, &Fragment) -> Fragment,
) -> Fragment {
    w.expanded(pieces, |piece| {
        let tokens = w.tokens(&text_of(w, piece), before);
        sql!(
            "CASE WHEN {test} THEN {parts} ELSE {same} END",
            test = is_among(w, piece, nodes),
            parts =
                w.each("transform", &tokens, |part| w.array(&[node(piece, part), part.clone()])),
            same = w.array(std::slice::from_ref(piece))
        )
    })
}

/// A token of a masked member. Its key and the punctuation of its arrays stay.
fn scalar(
    w: &Writer,
    choices: &ValueMasks,
    token: &Fragment,
    salt: Option<&Operand<'_>>,
) -> Result<Fragment> {
    let null = w.text("null");
    let named = |mask: Mask, sql: Fragment, ty: &Type| -> Result<Fragment> {
        let salt = salt.filter(|_| mask == Mask::Sha256QueryLocal);
        let value = masks::masked(w, mask, &Operand { sql, ty, value: None }, salt)?;
        Ok(match (mask, ty) {
            (Mask::ReplaceWithNull, _) => null.clone(),
            (_, Type::Text) => w.quote(&value),
            _ => w.cast(&value, &Type::Text),
        })
    };
    let fixed =
        |mask: Mask, value: &str| w.text(if mask == Mask::FixedValue { value } else { "null" });
    let mut arms = vec![(sql!("substr({token}, -1) IN (' ', '[', ']')", token), token.clone())];
    for Dated { pattern, rewrite } in choices.dated().into_iter().flatten() {
        let value = rewrite.map_or(null.clone(), |(kept, rest)| {
            sql!("substr({token}, 1, 1 + {kept}) || '{rest}\"'", token)
        });
        arms.push((w.matches(token, &format!(r#"\A"{pattern}"\z"#)), value));
    }
    let integer = sql!("try_cast({token} AS BIGINT)", token);
    let is_whole = w.matches(token, r"\A-?[0-9]{1,19}\z");
    arms.extend([
        (w.starts(token, "\""), named(choices.text, w.dialect.json_string(token), &Type::Text)?),
        (sql!("{token} IN ('true', 'false')", token), fixed(choices.boolean, "false")),
        (
            sql!("{is_whole} AND {integer} IS NOT NULL", is_whole, integer),
            named(choices.integer, integer.clone(), &Type::Int8)?,
        ),
        (w.matches(token, r"\A[-0-9]"), fixed(choices.number, "0")),
    ]);
    let arms: Vec<Fragment> =
        arms.iter().map(|(test, value)| sql!("WHEN {test} THEN {value}", test, value)).collect();
    Ok(sql!("CASE {arms} ELSE {null} END", arms = Fragment::join(&arms, " "), null))
}

//! The keywords that Postgres does not accept as a name everywhere.

/// Never a name, except after `AS` or a dot.
pub(super) fn is_reserved(word: &str) -> bool {
    listed(RESERVED, word)
}

pub fn reserved_words() -> impl Iterator<Item = &'static str> {
    RESERVED.split(' ')
}

const RESERVED: &str = "all analyse analyze and any array as asc asymmetric both case cast check \
    collate column constraint create current_catalog current_date current_role current_time \
    current_timestamp current_user default deferrable desc distinct do else end except false \
    fetch for foreign from grant group having in initially intersect into lateral leading limit \
    localtime localtimestamp not null offset on only or order placing primary references \
    returning select session_user some symmetric table then to trailing true union unique user \
    using variadic when where window with";

/// The name of a function or a type, but not of a table or a column.
pub(super) fn is_function_only(word: &str) -> bool {
    listed(
        "authorization binary collation concurrently cross current_schema freeze full ilike inner \
         is isnull join left like natural notnull outer overlaps right similar tablesample verbose",
        word,
    )
}

/// The name of a table or a column, but of a function or a type only in a form of its own.
pub(super) fn is_column_only(word: &str) -> bool {
    listed(
        "between bigint bit boolean char character coalesce dec decimal exists extract float \
         greatest grouping inout int integer interval least national nchar none normalize nullif \
         numeric out overlay position precision real row setof smallint substring time timestamp \
         treat trim values varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest \
         xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable",
        word,
    )
}

/// A column's label only after `AS`.
pub(super) fn needs_as(word: &str) -> bool {
    listed(
        "array as char character create day except fetch filter for from grant group having hour \
         intersect into isnull limit minute month notnull offset on order over overlaps precision \
         returning second to union varying where window with within without year",
        word,
    )
}

/// Starts a statement that writes, or changes the server.
pub(super) fn starts_a_change(word: &str) -> bool {
    listed(
        "alter analyse analyze call checkpoint cluster comment create delete do drop grant import \
         insert load lock merge notify reassign refresh reindex revoke security truncate update \
         vacuum",
        word,
    )
}

fn listed(words: &str, word: &str) -> bool {
    let bytes = words.as_bytes();
    let edge = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_none_or(|byte| *byte == b' ');
    words.match_indices(word).any(|(at, _)| edge(at.checked_sub(1)) && edge(Some(at + word.len())))
}

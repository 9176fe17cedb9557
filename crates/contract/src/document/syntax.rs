//! Words for the YAML parser's errors. They never quote the file, which may hold secrets.

use granit_parser::ErrorKind;

const QUOTE: &str = "put the value in quotes if it starts with a symbol or contains `: ` or ` #`";
const ALIGN: &str = "line up the keys of a mapping and the dashes of a list";

/// What is wrong, and what to do about it.
pub(super) fn explain(kind: &ErrorKind) -> (&'static str, &'static str) {
    use ErrorKind as K;
    match kind {
        K::TabNotAllowed
        | K::TabInBlockIndentation
        | K::TabInIndentation
        | K::TabInPlainScalar
        | K::TabAtBlockScalarStart => ("a tab is used to indent", "indent with spaces"),
        K::InvalidIndentation
        | K::InvalidBlockScalarIndent
        | K::InvalidQuotedScalarIndent
        | K::InvalidFlowScalarIndent
        | K::ExpectedBlockMappingKey
        | K::ExpectedBlockSequenceEntry
        | K::BlockSequenceEntryNotAllowed => {
            ("this does not fit the indentation of what comes before it", ALIGN)
        }
        K::MappingValueNotAllowed | K::MappingKeyNotAllowed | K::InvalidColonPlacement => (
            "a `:` where no key can be",
            "check the indentation here and the `:` on the line before, or put the value in quotes",
        ),
        K::SimpleKeyExpected | K::InvalidSimpleKey | K::InvalidMappingValueWhitespace => {
            ("a key without its `: `", "write `key: value`, with a space after the colon")
        }
        K::UnclosedFlowCollection { .. }
        | K::UnexpectedEofFlowSequence
        | K::UnexpectedEofFlowMapping
        | K::UnexpectedEofImplicitFlowMapping => {
            ("a bracket is never closed", "add the missing `]` or `}`")
        }
        K::MisplacedFlowCollectionEnd | K::MismatchedFlowCollectionEnd { .. } => {
            ("a closing bracket does not match", "pair each `[` with `]`, and each `{` with `}`")
        }
        K::ExpectedFlowMappingSeparator | K::ExpectedFlowSequenceSeparator => (
            "expected a comma or a closing bracket",
            "add the missing one, or put quotes around a value that has brackets or commas",
        ),
        K::UnclosedQuotedScalar | K::DocumentIndicatorInQuotedScalar => {
            ("a quote is never closed", "add the closing quote")
        }
        K::InvalidTrailingSingleQuotedScalar | K::InvalidTrailingDoubleQuotedScalar => (
            "text follows a closing quote",
            "put the whole value in quotes of the other kind, or add the missing comma",
        ),
        K::UnknownQuotedScalarEscape
        | K::InvalidQuotedScalarHexEscape
        | K::InvalidUnicodeEscape
        | K::InvalidLowSurrogateHexEscape
        | K::InvalidLowSurrogate
        | K::MissingLowSurrogate
        | K::UnpairedLowSurrogate => {
            ("an invalid backslash escape", "double the backslash, or use single quotes")
        }
        K::UnknownAnchor | K::MissingAnchorOrAliasName => (
            "a `*` or `&` that names no anchor",
            "define the anchor before its alias, or put the value in quotes",
        ),
        K::BomInsideDocument => {
            ("a byte-order mark in the middle of the file", "delete the invisible character here")
        }
        K::RecursionLimitExceeded => ("values are nested too deeply", "flatten the file"),
        K::ExpectedDocumentStart | K::InvalidDocumentEnd => {
            ("text follows the end of the document", ALIGN)
        }
        K::UnexpectedCharacter { .. } => ("a character that is not allowed here", QUOTE),
        _ => ("unexpected text", QUOTE),
    }
}

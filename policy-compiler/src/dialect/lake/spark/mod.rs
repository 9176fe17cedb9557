//! Spark's dialect: its names and quirks here, and a file for each other part of a dialect.

mod barrier;
mod clauses;
mod masks;
mod numbers;
mod texts;
mod times;

use super::dialect::{LakeDialect, Quirks, Spellings};

pub(super) struct Spark;

impl LakeDialect for Spark {
    fn name(&self) -> &'static str {
        "Spark"
    }

    fn spellings(&self) -> &'static Spellings {
        &Spellings {
            text_type: "STRING",
            bytes_type: "BINARY",
            timestamp_type: "TIMESTAMP_NTZ",
            instant_type: "TIMESTAMP",
            array_type: ["ARRAY<", ">"],
            array: ["array(", ")"],
            record_type: ["STRUCT<", ": ", ">"],
            record: "struct",
            timestamp_literal: "TIMESTAMP_NTZ",
            raise: "raise_error",
            item: "try_element_at",
            any_match: "exists",
            all_match: "forall",
            array_contains: "array_contains",
            quotient: "div",
            bitwise_not: "~",
            is_nan: "isnan",
            printf: "format_string",
            hex: "hex",
            unhex: "unhex",
            strpos: "instr",
            starts_with: "startswith",
            // An empty group would also match between the two halves of a surrogate pair.
            between_characters: r"((?![\uDC00-\uDFFF]))",
            iso_week: "weekofyear",
            day_of_year: "dayofyear",
        }
    }

    fn quirks(&self) -> &'static Quirks {
        &Quirks {
            nan_is_unordered: false,
            in_loses_null: true,
            loses_empty_total: true,
            distinct_repeats_constants: false,
            // Its sessions turn constraint propagation off.
            copies_conditions: false,
            product_loses_decimals: false,
            window_needs_order: true,
            has_groups_frames: false,
            offset_precedes_limit: false,
            // Spark notices a cancel only as it reads a row.
            product_break: Some("/*+ REPARTITION */ "),
            timestamp_is_instant: true,
            timestamp_precision_varies: false,
            has_time_type: false,
            maps_subqueries: false,
        }
    }

    fn identifier(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    /// It escapes `${` too, in case variable substitution is on after all.
    fn string(&self, text: &str) -> String {
        let escaped = text.replace('\\', "\\\\").replace('\'', "\\'").replace("${", "$\\u007B");
        format!("'{escaped}'")
    }
}

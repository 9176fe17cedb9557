//! Trino's dialect: its names and quirks here, and a file for each other part of a dialect.

mod barrier;
mod clauses;
mod masks;
mod numbers;
mod texts;
mod times;

use super::dialect::{LakeDialect, Quirks, Spellings};

pub(super) struct Trino;

impl LakeDialect for Trino {
    fn name(&self) -> &'static str {
        "Trino"
    }

    fn spellings(&self) -> &'static Spellings {
        &Spellings {
            text_type: "VARCHAR",
            bytes_type: "VARBINARY",
            timestamp_type: "TIMESTAMP(6)",
            instant_type: "TIMESTAMP(6) WITH TIME ZONE",
            array_type: ["ARRAY(", ")"],
            array: ["ARRAY[", "]"],
            record_type: ["ROW(", " ", ")"],
            record: "ROW",
            timestamp_literal: "TIMESTAMP",
            raise: "fail",
            item: "element_at",
            any_match: "any_match",
            all_match: "all_match",
            array_contains: "contains",
            quotient: "/",
            bitwise_not: "bitwise_not",
            is_nan: "is_nan",
            printf: "format",
            hex: "to_hex",
            unhex: "from_hex",
            strpos: "strpos",
            starts_with: "starts_with",
            between_characters: "()",
            iso_week: "week",
            day_of_year: "day_of_year",
        }
    }

    fn quirks(&self) -> &'static Quirks {
        &Quirks {
            nan_is_unordered: true,
            in_loses_null: false,
            loses_empty_total: false,
            distinct_repeats_constants: true,
            copies_conditions: true,
            product_loses_decimals: true,
            window_needs_order: false,
            has_groups_frames: true,
            offset_precedes_limit: true,
            product_break: None,
            timestamp_is_instant: false,
            timestamp_precision_varies: true,
            has_time_type: true,
            maps_subqueries: true,
        }
    }

    fn identifier(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn string(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }
}

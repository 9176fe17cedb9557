//! Sizes and durations, as people write them.

use std::time::Duration;

/// What to write for a duration.
pub(super) const DURATION_HINT: &str =
    "give a time from 1ms to 24d with its unit, as in `500ms`, `30s`, `10min` or `1h`";

/// Postgres counts a time-out in 31 bits of milliseconds, which is a little over 24 days.
const MAX_MILLISECONDS: f64 = 24.0 * 86_400_000.0;

/// Reads a size. `MB` is a million bytes, and `MiB` is 2^20.
pub(super) fn size(text: &str) -> Option<usize> {
    let (number, unit) = quantity(text)?;
    let unit: u64 = match unit.strip_suffix('b').unwrap_or(&unit) {
        "" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "t" => 1_000_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        "ti" => 1 << 40,
        _ => return None,
    };
    let bytes = number * unit as f64;
    (1.0..usize::MAX as f64).contains(&bytes).then_some(bytes as usize)
}

/// Reads a duration. It needs a unit, since a bare number is milliseconds to Postgres and seconds
/// to most people.
pub(super) fn duration(text: &str) -> Option<Duration> {
    let (number, unit) = quantity(text)?;
    let unit = match unit.as_str() {
        "ms" => 1.0,
        "s" | "sec" | "second" | "seconds" => 1_000.0,
        "m" | "min" | "minute" | "minutes" => 60_000.0,
        "h" | "hour" | "hours" => 3_600_000.0,
        "d" | "day" | "days" => 86_400_000.0,
        _ => return None,
    };
    let milliseconds = (number * unit).round();
    let fits = (1.0..=MAX_MILLISECONDS).contains(&milliseconds);
    fits.then(|| Duration::from_millis(milliseconds as u64))
}

/// Whether `text` turns a time-out or a cache off.
pub(super) fn is_off(text: &str) -> bool {
    text.eq_ignore_ascii_case("off") || quantity(text).is_some_and(|(number, _)| number == 0.0)
}

fn quantity(text: &str) -> Option<(f64, String)> {
    let number = text.trim_end_matches(char::is_alphabetic);
    Some((number.trim().parse().ok()?, text.strip_prefix(number)?.to_ascii_lowercase()))
}

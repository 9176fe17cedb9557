//! Guesses which known word a mistyped one was meant to be.

/// The candidate that `word` most likely misspells.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let reach = (word.chars().count() / 3).max(2).min(word.chars().count().saturating_sub(1));
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= reach)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Whether `word` is `known` mistyped. Stricter than [`nearest`], which takes `notes` for `roles`.
pub fn is_slip(word: &str, known: &str) -> bool {
    let reach = match known.chars().count() {
        0..=3 => 0,
        4..=7 => 1,
        _ => 2,
    };
    strsim::osa_distance(word, known) <= reach
}

/// Whether one label is probably the other mistyped, as `pli` is `pii`. Those that differ only in
/// their digits are a series, as `tier1` and `tier2` are.
pub fn is_near_label(label: &str, known: &str) -> bool {
    let kept = |text: &str, keep: fn(&char) -> bool| -> String {
        text.chars().filter(keep).flat_map(char::to_lowercase).collect()
    };
    let [digits, known_digits] = [label, known].map(|text| kept(text, |c| c.is_numeric()));
    let [letters, known_letters] = [label, known].map(|text| kept(text, |c| c.is_alphanumeric()));
    let is_series = digits != known_digits && !digits.is_empty() && !known_digits.is_empty();
    let reach = match known_letters.chars().count() {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    label != known && !is_series && strsim::osa_distance(&letters, &known_letters) <= reach
}

/// A hint for an unknown `word`: the nearest candidate, or else the first few of them.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 12;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    if let Some(near) = nearest(word, candidates.iter().copied()) {
        return format!("did you mean `{near}`?");
    }
    let listed: Vec<String> =
        candidates.iter().take(LISTED).map(|candidate| format!("`{candidate}`")).collect();
    match candidates.len() {
        0 => "there is none to choose from".to_owned(),
        1..=LISTED => format!("expected one of {}", listed.join(", ")),
        _ => format!("expected one of {} and others", listed.join(", ")),
    }
}

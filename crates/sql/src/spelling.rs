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

//! Changes as lines for people to read, of which there are few however many datasets a rule
//! touches.

use std::collections::HashMap;

use super::{Change, Code};

/// A change that happens in more places than this gets one line for all of them.
const MOST_LINES: usize = 20;
/// The places that such a line names.
const NAMED_PLACES: usize = 5;
const NAMED_USERS: usize = 20;

/// One change, or the same change in many places.
pub struct Line<'a> {
    pub code: Code,
    /// The file of its first place.
    pub file: &'a str,
    pub text: String,
}

/// The first `most` names, and how many more there are.
pub fn abridged<T: AsRef<str>>(names: &[T], most: usize) -> String {
    let named: Vec<&str> = names.iter().take(most).map(|name| name.as_ref()).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

impl Change {
    fn place(&self) -> String {
        let parts: Vec<&str> =
            [&self.dataset, &self.column].into_iter().flatten().map(String::as_str).collect();
        if parts.is_empty() { self.file.clone() } else { parts.join(".") }
    }

    fn told_of(&self, place: &str) -> String {
        let message = &self.message;
        match &*self.users.0 {
            [] => format!("{place}: {message}"),
            users => format!("{place}: {message} (users: {})", abridged(users, NAMED_USERS)),
        }
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.told_of(&self.place()))
    }
}

/// The lines for these changes, in their order.
pub fn summary(changes: &[Change]) -> Vec<Line<'_>> {
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for (index, change) in changes.iter().enumerate() {
        alike.entry((change.code, &change.message, &change.users)).or_default().push(index);
    }
    let mut lines = Vec::new();
    for indexes in alike.into_values() {
        let size = if indexes.len() > MOST_LINES { indexes.len() } else { 1 };
        for group in indexes.chunks(size) {
            let members = Vec::from_iter(group.iter().filter_map(|index| changes.get(*index)));
            let Some(first) = members.first().copied() else { continue };
            let places = Vec::from_iter(members.iter().map(|change| change.place()));
            let text = first.told_of(&abridged(&places, NAMED_PLACES));
            lines
                .push((group.first().copied(), Line { code: first.code, file: &first.file, text }));
        }
    }
    lines.sort_by_key(|(index, _)| *index);
    lines.into_iter().map(|(_, line)| line).collect()
}

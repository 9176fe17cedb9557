//! `${NAME}` and `${NAME:-default}`. They are filled in after parsing, so that a variable's text
//! is never read as YAML.

use pactgate_contract::document::{Diagnostic, Findings, Kind, Located, Node};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::values::is_secret_key;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Fills in every value under `node`, which is the value of `key`.
pub(super) fn substitute(
    node: &mut Node,
    key: &str,
    env: &dyn Fn(&str) -> Option<String>,
    found: &mut Findings,
) {
    match &mut node.kind {
        Kind::Null => {}
        Kind::Scalar { text, .. } => match fill(text, key, env) {
            Ok(filled) => *text = filled,
            Err(messages) => {
                let hint =
                    "write `${NAME}` and set it, `${NAME:-default}`, or `$${` for a plain `${`";
                for message in messages {
                    found.error(node.span, message, hint);
                }
                // No reader takes a tagged value, so the part that holds this one is in error.
                node.tag = Some(Located { value: "${}".to_owned(), span: node.span });
            }
        },
        Kind::List(items) => {
            for item in items {
                substitute(item, key, env, found);
            }
        }
        Kind::Map(entries) => {
            for entry in entries {
                substitute(&mut entry.value, &entry.key, env, found);
            }
        }
    }
}

/// Gives a better hint to the syntax error that `{password: ${NAME}}` causes.
pub(super) fn advise(mut error: Diagnostic) -> Diagnostic {
    let line = error.source_line();
    let unquoted = line.match_indices("${").any(|(at, _)| {
        line.get(..at).is_some_and(|before| before.matches(['"', '\'']).count().is_multiple_of(2))
    });
    if unquoted && error.message.contains("bracket") {
        error.hint = "inside braces or brackets, a value with `${NAME}` needs quotes".to_owned();
    }
    error
}

/// Whether `text` is `${NAME}` and nothing else.
pub(super) fn is_reference(text: &str) -> bool {
    text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).is_some_and(is_name)
}

/// Fills in one value, or gives a diagnostic's message for each variable that cannot be.
fn fill(
    text: &str,
    key: &str,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<String, Vec<String>> {
    let is_url = key.eq_ignore_ascii_case("url");
    let mut filled = String::new();
    let mut problems = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        filled.push_str(before);
        rest = after;
        if before.ends_with('$') {
            filled.push('{');
            continue;
        }
        let Some((name, default, after)) = reference(rest) else {
            problems.push(format!("`{key}` has a `${{` that is not a variable"));
            break;
        };
        rest = after;
        // As in a shell, the default also replaces a variable that is empty.
        let set = env(name).filter(|value| !value.is_empty() || default.is_none());
        let Some(value) = set.or_else(|| default.map(str::to_owned)) else {
            // In the middle of a secret, what looks like a name may be part of the secret.
            let doubtful = !is_reference(text) && name.contains(char::is_lowercase);
            problems.push(if doubtful && (is_url || is_secret_key(key)) {
                format!("an environment variable in `{key}` is not set")
            } else {
                format!("the environment variable `{name}` is not set")
            });
            continue;
        };
        if is_url && is_password_position(&filled, rest) {
            filled.extend(utf8_percent_encode(&value, RESERVED));
        } else {
            filled.push_str(&value);
        }
    }
    filled.push_str(rest);
    if problems.is_empty() { Ok(filled) } else { Err(problems) }
}

/// Splits what follows a `${` into the name, its default, and what follows the `}`.
fn reference(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, after) = text.split_once('}')?;
    let (name, default) = match inside.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (inside, None),
    };
    (is_name(name) && !inside.contains("${")).then_some((name, default, after))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_password_position(before: &str, after: &str) -> bool {
    let Some((_, authority)) = before.split_once("://") else { return false };
    let follows_user = authority.rsplit('@').next().is_some_and(|user| user.contains(':'));
    let precedes_host = after.split(['/', '?']).next().is_some_and(|rest| rest.contains('@'));
    (follows_user && precedes_host) || before.ends_with("password=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let env = |name: &str| match name {
            "ODD" => Some("p@s/s: ${ODD}".to_owned()),
            "HOST" => Some("db:5432".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        for (key, text, filled) in [
            ("password", "${ODD}", "p@s/s: ${ODD}"),
            ("state", "${UNSET:-a}/${EMPTY:-b}/${EMPTY}", "a/b/"),
            ("password", "$${ODD} $$ $ODD", "${ODD} $$ $ODD"),
            ("url", "postgres://u:${HOST}@${HOST}/d", "postgres://u:db%3A5432@db:5432/d"),
            ("url", "postgres://h/d?password=${HOST}", "postgres://h/d?password=db%3A5432"),
            ("url", "${HOST}", "db:5432"),
        ] {
            assert_eq!(fill(text, key, &env).unwrap(), filled);
        }
        for text in ["${UNSET}", "${", "${}", "${A B}", "${UNSET:-${HOST}}"] {
            assert!(fill(text, "state", &env).is_err(), "{text}");
        }
    }
}

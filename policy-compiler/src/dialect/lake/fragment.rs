//! Printed SQL, with the facts about it that later printing depends on.

/// A piece of SQL. It has no `Display`, so that `format!` cannot copy its text and lose the rest.
#[derive(Clone, Default)]
pub(super) struct Fragment {
    pub text: String,
    /// Whether it calls `random()`, and so must not be repeated.
    pub volatile: bool,
    pub has_subquery: bool,
    /// Its value, if it is a bare whole number.
    pub integer: Option<i64>,
}

/// `format!` for fragments. Each fragment in the template is listed after it, and passes its facts
/// on to the result. `name = value` is short for a `let` ahead of the call.
macro_rules! sql {
    ($template:literal $(, $part:ident $(= $value:expr)?)+ $(,)?) => {{
        $($(let $part = &$value;)?)+
        $crate::dialect::lake::fragment::Fragment {
            text: format!($template $(, $part = $part.text)+),
            volatile: [$($part.volatile),+].contains(&true),
            has_subquery: [$($part.has_subquery),+].contains(&true),
            integer: None,
        }
    }};
}
pub(super) use sql;

impl Fragment {
    /// SQL that is not built from other fragments, such as a name or a literal.
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn number(number: impl Into<i128>) -> Self {
        let number: i128 = number.into();
        Self { integer: i64::try_from(number).ok(), ..Self::plain(number.to_string()) }
    }

    pub fn join(parts: &[Self], separator: &str) -> Self {
        let texts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).collect();
        Self {
            text: texts.join(separator),
            volatile: parts.iter().any(|part| part.volatile),
            has_subquery: parts.iter().any(|part| part.has_subquery),
            integer: None,
        }
    }

    /// The parts, with commas between them.
    pub fn list(parts: &[Self]) -> Self {
        Self::join(parts, ", ")
    }

    /// `function(arguments)`
    pub fn call(function: &str, arguments: &[&Self]) -> Self {
        let arguments: Vec<Self> = arguments.iter().copied().cloned().collect();
        sql!("{function}({list})", list = Self::list(&arguments))
    }

    /// `keyword` and then this fragment, or nothing if it is empty.
    pub fn clause(&self, keyword: &str) -> Self {
        if self.is_empty() { Self::default() } else { sql!("{keyword}{body}", body = self) }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

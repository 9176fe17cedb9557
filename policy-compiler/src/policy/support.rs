//! How faithfully an engine can serve a dataset.

/// How faithfully an engine can serve a dataset, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Support {
    /// It gives the same result as on any other engine.
    #[default]
    Supported,
    /// It is served, with something to know.
    SupportedWithWarnings,
    /// It could show other rows here than elsewhere, or what another contract hides. It is served
    /// only once that is accepted.
    ReviewRequired,
    /// It is not served.
    Unsupported,
}

impl std::fmt::Display for Support {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Supported => "SUPPORTED",
            Self::SupportedWithWarnings => "SUPPORTED_WITH_WARNINGS",
            Self::ReviewRequired => "REVIEW_REQUIRED",
            Self::Unsupported => "UNSUPPORTED",
        })
    }
}

/// The verdict on one dataset in one database.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Portability {
    /// The contract's file.
    pub file: String,
    /// The dataset's name, as the contract writes it.
    pub name: String,
    /// The worst that any reason calls for.
    pub support: Support,
    /// One line each.
    pub reasons: Vec<String>,
    /// The snapshot that its pin means.
    pub snapshot: Option<i64>,
}

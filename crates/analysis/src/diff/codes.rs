//! The kinds of change, and what each calls for.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    SchemaRemoved,
    PropertyRemoved,
    RelationshipRemoved,
    LogicalTypeChanged,
    PhysicalTypeNarrowed,
    DecimalPrecisionReduced,
    DecimalScaleReduced,
    RequiredTightened,
    RequiredLoosened,
    EnumValuesRemoved,
    MeaningChanged,
    AccessNarrowed,
    ContractRetiredTransition,
    SchemaAdded,
    PropertyAdded,
    Deprecated,
    QualityChanged,
    AccessWidened,
    MetadataChanged,
    PinChanged,
    ContractIdChanged,
    RetiredContractModified,
    LifecycleTransitionInvalid,
    VersionBumpTooSmall,
    ValidationFailed,
    /// Only between releases: a user, an attribute, a purpose, the token provider or an allowed
    /// function.
    IdentityChanged,
    /// Only between releases: a database's engine, schema or pin.
    BindingChanged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bump {
    None,
    Patch,
    Minor,
    Major,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Decision {
    Allow,
    Review,
    Block,
}

/// Whose signature a change needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dimension {
    Meaning,
    Access,
    State,
}

impl Dimension {
    pub const ALL: [Self; 3] = [Self::Meaning, Self::Access, Self::State];
}

impl Code {
    pub fn bump(self) -> Bump {
        use Code::*;
        match self {
            SchemaRemoved
            | PropertyRemoved
            | RelationshipRemoved
            | LogicalTypeChanged
            | PhysicalTypeNarrowed
            | DecimalPrecisionReduced
            | DecimalScaleReduced
            | RequiredTightened
            | RequiredLoosened
            | EnumValuesRemoved
            | MeaningChanged
            | AccessNarrowed
            | ContractRetiredTransition => Bump::Major,
            SchemaAdded | PropertyAdded | Deprecated | QualityChanged | AccessWidened => {
                Bump::Minor
            }
            MetadataChanged => Bump::Patch,
            PinChanged
            | ContractIdChanged
            | RetiredContractModified
            | LifecycleTransitionInvalid
            | VersionBumpTooSmall
            | ValidationFailed
            | IdentityChanged
            | BindingChanged => Bump::None,
        }
    }

    pub fn decision(self) -> Decision {
        use Code::*;
        match self {
            ContractIdChanged
            | RetiredContractModified
            | LifecycleTransitionInvalid
            | VersionBumpTooSmall
            | ValidationFailed => Decision::Block,
            MetadataChanged => Decision::Allow,
            _ => Decision::Review,
        }
    }

    pub(super) fn dimension(self) -> Dimension {
        match self {
            Self::AccessNarrowed | Self::AccessWidened | Self::IdentityChanged => Dimension::Access,
            Self::PinChanged | Self::BindingChanged | Self::ContractRetiredTransition => {
                Dimension::State
            }
            _ => Dimension::Meaning,
        }
    }
}

macro_rules! displayed_as_in_json {
    ($($ty:ty),*) => {$(
        impl std::fmt::Display for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(serde_json::json!(self).as_str().unwrap_or_default())
            }
        }
    )*};
}
displayed_as_in_json!(Code, Bump, Decision, Dimension);

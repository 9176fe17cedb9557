//! What a rule does to the fields inside a JSON document, as one call. `documents` has its kernel.

use std::sync::Arc;

use super::call::{Call, Notation};
use super::masks::{Mask, mask};
use crate::value::Type;

/// A document with more arrays and objects than this inside each other is masked to NULL.
pub const MAX_NESTING: usize = 64;

/// A string that is taken for a date, as a regular expression that every engine reads alike.
pub const ISO_DAY: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
/// What follows it in a timestamp.
pub const ISO_CLOCK: &str = "[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?";
/// What may follow that.
pub const ISO_ZONE: &str = "(Z|[+-][0-9]{2}(:?[0-9]{2})?)";

/// Paths as a tree. The document is node 0, and each step leads to the node of its own number.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields {
    steps: Vec<FieldStep>,
    depth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldStep {
    /// The node whose objects have the key.
    pub parent: usize,
    pub key: String,
    pub action: FieldAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldAction {
    /// Further steps start here.
    Enter,
    Hide,
    /// It becomes JSON null, even if it is an array.
    Null,
    Mask(ValueMasks),
}

/// The mask for each kind of JSON value. Each suits its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueMasks {
    pub text: Mask,
    /// For a number without a fraction that fits a `bigint`.
    pub integer: Mask,
    pub number: Mask,
    pub boolean: Mask,
    /// For a string that is a date. Without one, it counts as text.
    pub date: Option<Mask>,
    /// The same for a timestamp.
    pub timestamp: Option<Mask>,
}

/// How a mask rewrites the strings that match a pattern: it keeps their first characters, and adds
/// the rest.
pub struct Dated {
    /// Without anchors.
    pub pattern: String,
    /// How many characters are kept, and what follows them. With `None` it gives JSON null.
    pub rewrite: Option<(usize, String)>,
}

impl ValueMasks {
    /// With `replace-with-null` in the place of each mask that does not suit its kind.
    pub fn suited(self) -> Self {
        let suited = |choice: Mask, ty: Type| match mask(choice, &ty) {
            Some(_) => choice,
            None => Mask::ReplaceWithNull,
        };
        Self {
            text: suited(self.text, Type::Text),
            integer: suited(self.integer, Type::Int8),
            number: suited(self.number, Type::Numeric(None)),
            boolean: suited(self.boolean, Type::Bool),
            date: self.date.map(|choice| suited(choice, Type::Date)),
            timestamp: self.timestamp.map(|choice| suited(choice, Type::Timestamp)),
        }
    }

    /// The masks of dates, of timestamps and of timestamps with a zone. An offset would tell the
    /// season, so it is not kept.
    pub fn dated(&self) -> [Option<Dated>; 3] {
        let forms = [
            (self.date, ["", ""], ""),
            (self.timestamp, [ISO_CLOCK, ""], "T00:00:00"),
            (self.timestamp, [ISO_CLOCK, ISO_ZONE], "T00:00:00+00:00"),
        ];
        forms.map(|(choice, [clock, zone], midnight)| {
            let day = match choice? {
                Mask::TruncateToYear => Some((4, "-01-01")),
                Mask::TruncateToMonth => Some((7, "-01")),
                Mask::FixedValue => Some((0, "1970-01-01")),
                _ => None,
            };
            Some(Dated {
                pattern: format!("{ISO_DAY}{clock}{zone}"),
                rewrite: day.map(|(kept, rest)| (kept, format!("{rest}{midnight}"))),
            })
        })
    }
}

impl Fields {
    /// Adds a path, unless it is empty, or meets the end of another, or ends on another's way.
    pub fn add(&mut self, path: &[String], action: FieldAction) -> bool {
        let Some((last, way)) = path.split_last() else { return false };
        let mut parent = 0;
        for key in way {
            parent = match self.step(parent, key) {
                Some((node, FieldAction::Enter)) => node,
                Some(_) => return false,
                None => {
                    let action = FieldAction::Enter;
                    self.steps.push(FieldStep { parent, key: key.clone(), action });
                    self.steps.len()
                }
            };
        }
        if self.step(parent, last).is_some() {
            return false;
        }
        self.steps.push(FieldStep { parent, key: last.clone(), action });
        self.depth = self.depth.max(path.len());
        true
    }

    /// The node that a key leads to, and what is done there.
    pub(super) fn step(&self, parent: usize, key: &str) -> Option<(usize, FieldAction)> {
        let (node, step) =
            self.steps().find(|(_, step)| step.parent == parent && step.key == key)?;
        Some((node, step.action))
    }

    /// Each step, after the number of its node.
    pub fn steps(&self) -> impl Iterator<Item = (usize, &FieldStep)> {
        (1..).zip(&self.steps)
    }

    /// The number of steps in the longest path.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The nodes that have this action.
    pub fn nodes(&self, action: FieldAction) -> Vec<usize> {
        self.steps().filter(|(_, step)| step.action == action).map(|(node, _)| node).collect()
    }

    /// Each set of masks once, with the nodes that have it.
    pub fn masks(&self) -> Vec<(ValueMasks, Vec<usize>)> {
        let mut found: Vec<(ValueMasks, Vec<usize>)> = Vec::new();
        for step in &self.steps {
            if let FieldAction::Mask(masks) = step.action
                && found.iter().all(|(known, _)| *known != masks)
            {
                found.push((masks, self.nodes(step.action)));
            }
        }
        found
    }

    /// Whether some string or whole number takes this mask.
    pub fn uses(&self, wanted: Mask) -> bool {
        self.steps.iter().any(|step| match step.action {
            FieldAction::Mask(masks) => masks.text == wanted || masks.integer == wanted,
            FieldAction::Enter | FieldAction::Hide | FieldAction::Null => false,
        })
    }

    /// The call on a document of type `ty`. The key follows the document if a mask needs it, and
    /// then likewise the salt.
    pub fn call(self, ty: &Type) -> Call {
        let secrets = [Mask::HmacSha256, Mask::Sha256QueryLocal].into_iter();
        let mut arguments = vec![ty.clone()];
        arguments.extend(secrets.filter(|secret| self.uses(*secret)).map(|_| Type::Bytea));
        let notation = Notation::Fields(Arc::new(self));
        Call {
            can_fail: false,
            ..Call::new(notation, arguments, ty.clone(), super::documents::masked)
        }
    }
}

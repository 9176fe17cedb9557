//! A rule's expression, in the forms that the model knows.

use pactgate_contract::odcs::Object;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::{Datum, Known, UNSUPPORTED, parse};

/// The qualifier of a column of the dataset's own row. No table in a subquery can be called so.
pub(super) const OWN_ROW: &str = "";

#[derive(Debug)]
pub enum Term {
    Constant(Datum),
    /// A column or an attribute, after its qualifier.
    Name(Option<String>, String),
    /// A function, or an operator by its symbol.
    Call(String, Vec<Term>),
    Case(Vec<(Term, Term)>, Box<Term>),
    Cast(Box<Term>, Type),
    /// `value operator ANY (array)`, or `ALL`.
    Quantified {
        operands: Box<[Term; 2]>,
        operator: String,
        all: bool,
    },
    /// Gives an array, with an item for each row.
    Select(Box<Select>),
}

#[derive(Debug)]
pub struct Select {
    pub item: Term,
    /// Each as the parts of its name, and its alias.
    pub from: Vec<(Vec<String>, String)>,
    pub conditions: Vec<Term>,
}

impl Term {
    pub fn parse(text: &str) -> Known<Self> {
        parse::expression(text).ok_or(UNSUPPORTED)
    }

    /// As [`Term::parse`], with the dataset's column in the place of each `tagged('X')`.
    pub(super) fn parse_on(text: &str, object: &Object) -> Known<Self> {
        let mut term = Self::parse(text)?;
        term.name_tagged(object)?;
        Ok(term)
    }

    fn name_tagged(&mut self, object: &Object) -> Known<()> {
        if let Self::Call(name, arguments) = &*self
            && name == "tagged"
        {
            let column = tagged_column(arguments, object).ok_or(UNSUPPORTED)?;
            *self = Self::Name(Some(OWN_ROW.to_owned()), column);
        }
        let parts: Vec<&mut Self> = match self {
            Self::Constant(_) | Self::Name(..) => Vec::new(),
            Self::Call(_, arguments) => arguments.iter_mut().collect(),
            Self::Case(arms, otherwise) => {
                arms.iter_mut().flat_map(|(a, b)| [a, b]).chain([&mut **otherwise]).collect()
            }
            Self::Cast(value, _) => vec![&mut **value],
            Self::Quantified { operands, .. } => operands.iter_mut().collect(),
            Self::Select(select) => {
                let Select { item, conditions, .. } = &mut **select;
                conditions.iter_mut().chain([item]).collect()
            }
        };
        parts.into_iter().try_for_each(|part| part.name_tagged(object))
    }

    pub fn visit<'a>(&'a self, each: &mut dyn FnMut(&'a Self)) {
        each(self);
        let parts: Vec<&Self> = match self {
            Self::Constant(_) | Self::Name(..) => Vec::new(),
            Self::Call(_, arguments) => arguments.iter().collect(),
            Self::Case(arms, otherwise) => {
                arms.iter().flat_map(|(a, b)| [a, b]).chain([&**otherwise]).collect()
            }
            Self::Cast(value, _) => vec![value],
            Self::Quantified { operands, .. } => operands.iter().collect(),
            Self::Select(select) => select.conditions.iter().chain([&select.item]).collect(),
        };
        parts.into_iter().for_each(|part| part.visit(each));
    }

    /// The tables that its subqueries read, each as the parts of its name.
    pub(crate) fn tables(&self) -> Vec<&[String]> {
        let mut names = Vec::new();
        self.visit(&mut |term| {
            if let Self::Select(select) = term {
                names.extend(select.from.iter().map(|(name, _)| name.as_slice()));
            }
        });
        names
    }
}

/// The name of the one stored column that has the tag in `tagged`'s arguments.
fn tagged_column(arguments: &[Term], object: &Object) -> Option<String> {
    let [Term::Constant(Datum::Literal(tag))] = arguments else { return None };
    let tag = tag.trim().to_lowercase();
    let mut tagged = object.properties.iter().filter(|column| column.own_labels().1.contains(&tag));
    let only = tagged.next().filter(|_| tagged.next().is_none())?;
    Some(truncate_name(&only.name.value).to_owned())
}

//! What a query's answer depends on, if that is only its values, its session's style and zone, and
//! the rows of some tables. Whatever is not known to be so is taken to vary.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr as PlanExpr, LogicalPlan};
use pactgate_contract::table::Table;
use pactgate_planner::bind::leaf::{Leaf, RuntimeValue};
use pactgate_planner::udf::Udf;
use pactgate_sql::allowed;
use pactgate_sql::functions::{self, Notation};
use pactgate_sql::syntax::ast::{Call, Expr, ExprKind, Query, TypeName};
use pactgate_sql::syntax::walk::Node;
use pactgate_sql::syntax::{Kind, TokenReader, names_relative_time};
use pactgate_sql::value::Type;

use crate::policy::{Dialect, KeyChannel, Settings, Vocabulary};
use crate::view::{Reads, Scanned};

/// The built-in types that read `now` or `today` from a text.
const DATED: [&str; 11] = [
    "date",
    "time",
    "timetz",
    "timestamp",
    "timestamptz",
    "daterange",
    "tsrange",
    "tstzrange",
    "datemultirange",
    "tsmultirange",
    "tstzmultirange",
];

/// The functions that give a date or a time, besides those named after a type.
const GIVE_DATES: [&str; 9] = [
    "date_add",
    "date_bin",
    "date_subtract",
    "date_trunc",
    "make_date",
    "make_timestamp",
    "timezone",
    "to_date",
    "to_timestamp",
];

/// What the engine must vouch for before a query's answer is used again.
#[derive(Default)]
#[non_exhaustive]
pub struct Inputs {
    /// Every table that it reads, with those that rules read. A pinned one has its snapshot.
    pub tables: Vec<Arc<Table>>,
    /// The operators that it names, which a database may define for itself.
    pub operators: BTreeSet<String>,
    /// A number that all queries of one shape share, for a cache to note their cost in.
    pub score: AtomicI64,
    /// Another that all shapes of one access share, for the cost of their first runs.
    pub newcomers: Arc<AtomicI64>,
    /// Whether it asks who its user is.
    pub(super) names_user: bool,
}

impl Inputs {
    /// `None` if the answer could change though no table does. The statement's own literals and
    /// its parameters are left to be checked for each execution.
    pub(super) fn of(
        settings: &Settings,
        reader: &TokenReader<'_>,
        query: &Query,
        reads: &Reads,
    ) -> Option<Self> {
        let is_sampled = reader.statement.tokens.iter().any(|token| token.is("tablesample"));
        if reads.views.is_empty() || reads.catalog || reads.calls_as_column || is_sampled {
            return None;
        }
        let vocabulary = match &settings.dialect {
            Some(Dialect::Postgres(vocabulary)) => Some(vocabulary),
            _ => None,
        };
        let mut judge = Judge {
            vocabulary,
            reader,
            reads,
            inputs: Self::default(),
            has_time: false,
            shifts_zone: false,
        };
        let mut is_steady = true;
        query.walk(&mut |node, _| is_steady = is_steady && judge.is_steady(node));
        let read = reads.columns.iter();
        for column in read.filter_map(|(view, index)| reads.views.get(*view)?.columns.get(*index)) {
            is_steady &= !column.physical.ty.contains(is_zoned_time);
            judge.has_time |= column.physical.ty.contains(|ty| *ty == Type::Time);
        }
        // A time of day is moved to another zone by the offset that the zone has today.
        is_steady &= !(judge.has_time && judge.shifts_zone);
        (is_steady && judge.inputs.add_views(settings, reads)).then_some(judge.inputs)
    }

    /// Adds the tables that the views scan. False if a rule or a mask can vary.
    fn add_views(&mut self, settings: &Settings, reads: &Reads) -> bool {
        let mut waiting = Vec::from_iter(reads.views.iter().map(|view| view.plan.clone()));
        let mut visited = HashSet::new();
        let mut is_steady = true;
        let mut is_keyed = false;
        while let Some(plan) = waiting.pop() {
            let walked = plan.apply_with_subqueries(|node| {
                if let LogicalPlan::TableScan(scan) = node {
                    match (Scanned::of(scan), Leaf::of(scan)) {
                        (Some(Scanned::Table(table)), _) => self.add_table(table),
                        (Some(Scanned::View(view)), _) => waiting.push(view.plan.clone()),
                        (_, Some(Leaf::Shared(shared))) => {
                            if visited.insert(Arc::as_ptr(shared)) {
                                waiting.extend(shared.gate.iter().chain([&shared.plan]).cloned());
                            }
                        }
                        _ => is_steady = false,
                    }
                }
                node.apply_expressions(|expr| {
                    expr.apply(|part| {
                        is_keyed |= RuntimeValue::of(part) == Some(RuntimeValue::MaskKey);
                        is_steady &= is_steady_in_rule(part);
                        Ok(TreeNodeRecursion::Continue)
                    })
                })
            });
            is_steady &= walked.is_ok();
        }
        if is_keyed && let Some(KeyChannel::Table(key)) = &settings.key_channel {
            let mut table = Table::new(&key.schema, &key.name, Vec::new());
            table.catalog.clone_from(&key.catalog);
            self.add_table(&Arc::new(table));
        }
        is_steady
    }

    fn add_table(&mut self, table: &Arc<Table>) {
        let is_it = |known: &Arc<Table>| known.is_same(table) && known.snapshot == table.snapshot;
        if !self.tables.iter().any(is_it) {
            self.tables.push(Arc::clone(table));
        }
    }
}

fn is_zoned_time(ty: &Type) -> bool {
    matches!(ty, Type::Other(other) if other.name == "timetz")
}

fn is_moment(ty: &Type) -> bool {
    matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz)
}

/// Whether one node of a view's plan has the same value whenever its operands do.
fn is_steady_in_rule(node: &PlanExpr) -> bool {
    let Some((call, arguments)) = functions::Call::of(node) else {
        return !node.is_volatile_node()
            && !matches!(RuntimeValue::of(node), Some(RuntimeValue::Now | RuntimeValue::Salt));
    };
    let may_hold_dates = |ty: &Type| is_moment(ty) || matches!(ty, Type::Other(_));
    let reads_no_date = || match (arguments, call.arguments.first()) {
        _ if !call.returns.contains(may_hold_dates) => true,
        ([PlanExpr::Literal(constant, _)], _) => {
            !names_relative_time(constant.to_string().as_bytes())
        }
        (_, from) => from.is_some_and(|from| *from == call.returns || is_moment(from)),
    };
    let is_allowed = match &call.notation {
        Notation::Engine(_) => false,
        Notation::Cast => reads_no_date(),
        Notation::Function(name) => {
            allowed::is_steady(name, arguments.len()) && (!DATED.contains(name) || reads_no_date())
        }
        Notation::Keyword(_)
        | Notation::Operator(_)
        | Notation::Quantified { .. }
        | Notation::Array
        | Notation::EnumOperand
        | Notation::Mask(_)
        | Notation::Fields(_)
        | Notation::Element
        | Notation::Internal(_) => true,
    };
    is_allowed && !call.volatile && call.lookup.is_none()
}

/// Judges the nodes of a client's query.
struct Judge<'a> {
    /// Set on PostgreSQL. The other engines read no date from a stored `today`.
    vocabulary: Option<&'a Vocabulary>,
    reader: &'a TokenReader<'a>,
    reads: &'a Reads,
    inputs: Inputs,
    has_time: bool,
    shifts_zone: bool,
}

impl Judge<'_> {
    fn is_steady(&mut self, node: Node<'_>) -> bool {
        let expr = match node {
            Node::Table(_) => return true,
            Node::Type(ty) => return self.is_steady_type(ty),
            Node::Expr(expr) => expr,
        };
        match &expr.kind {
            // That of a measure's formula is not among the statement's.
            ExprKind::Literal(Kind::String) if self.reader.as_written(expr.at) != expr.at => {
                !names_relative_time(self.reader.literal(expr.at).as_bytes())
            }
            ExprKind::Text(text) => !names_relative_time(text.as_bytes()),
            ExprKind::Cast(value, ty) => {
                !DATED.contains(&ty.name.trim_start_matches('_')) || self.is_no_stored_text(value)
            }
            ExprKind::Call(call) => self.is_steady_call(call),
            // `(value).name` may be a call.
            ExprKind::Field(_, name) => name.as_ref().is_none_or(|name| {
                !allowed::is_built_in_function(name) && !allowed::is_built_in_type(name)
            }),
            ExprKind::Context(name, _) => {
                self.inputs.names_user = true;
                matches!(*name, "user" | "current_user" | "session_user" | "current_role")
            }
            ExprKind::Prefix(operator, _)
            | ExprKind::Infix(_, operator, _)
            | ExprKind::AnyElement { operator, .. }
            | ExprKind::AnyRow { operator, .. } => {
                self.inputs.operators.insert(operator.clone());
                true
            }
            ExprKind::Form(..) | ExprKind::Measure { .. } => false,
            ExprKind::Literal(_)
            | ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Parameter(_)
            | ExprKind::Name(_)
            | ExprKind::Star(_)
            | ExprKind::Subscript(..)
            | ExprKind::Collate(..)
            | ExprKind::And(_)
            | ExprKind::Or(_)
            | ExprKind::Not(_)
            | ExprKind::Is { .. }
            | ExprKind::Distinct { .. }
            | ExprKind::Between { .. }
            | ExprKind::In { .. }
            | ExprKind::Subquery(..)
            | ExprKind::Array(_)
            | ExprKind::Row { .. }
            | ExprKind::Case { .. }
            | ExprKind::Special(..) => true,
        }
    }

    /// Of a database's own types, only an enum is: a domain's check can call anything.
    fn is_steady_type(&mut self, ty: &TypeName) -> bool {
        let name = ty.name.trim_start_matches('_');
        self.has_time |= name == "time";
        if ty.is_built_in() && allowed::is_built_in_type(&ty.name) {
            return name != "timetz";
        }
        let known = self.vocabulary.iter().flat_map(|vocabulary| &vocabulary.types);
        let mut named = known.filter(|known| known.name == ty.name).peekable();
        named.peek().is_some() && named.all(|known| known.kind == 'e')
    }

    fn is_steady_call(&mut self, call: &Call) -> bool {
        let name = call.name.as_str();
        self.has_time |= matches!(name, "time" | "make_time");
        self.shifts_zone |= name == "timezone";
        let mut configured = self.vocabulary.iter().flat_map(|known| &known.allowed_functions);
        let is_cast_of_text = DATED.contains(&name)
            && matches!(call.arguments.as_slice(), [only] if !self.is_no_stored_text(&only.value));
        call.is_built_in()
            && allowed::is_steady(name, call.arguments.len())
            && !configured.any(|(_, allowed)| allowed == name)
            && !is_cast_of_text
    }

    /// Whether a value that is made a date is one already, or else a literal or a parameter.
    fn is_no_stored_text(&self, value: &Expr) -> bool {
        match &value.kind {
            _ if self.vocabulary.is_none() => true,
            ExprKind::Literal(_) | ExprKind::Null | ExprKind::Parameter(_) => true,
            ExprKind::Name(_) => self.reads.moments.contains(&value.at),
            ExprKind::Cast(_, ty) => DATED.contains(&ty.name.as_str()),
            ExprKind::Infix(_, operator, _) => operator == "+" || operator == "-",
            ExprKind::Special(_, values) | ExprKind::Array(values) => {
                values.iter().all(|value| self.is_no_stored_text(value))
            }
            ExprKind::Case { arms, otherwise, .. } => {
                let mut results = arms.iter().map(|(_, then)| then).chain(otherwise.as_deref());
                results.all(|result| self.is_no_stored_text(result))
            }
            ExprKind::Call(call) => match (call.name.as_str(), call.arguments.as_slice()) {
                ("min" | "max", [only]) => self.is_no_stored_text(&only.value),
                (name, _) => DATED.contains(&name) || GIVE_DATES.contains(&name),
            },
            _ => false,
        }
    }
}

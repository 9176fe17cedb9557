//! Compiles a rule's `when`, `rows` and masks for one principal.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use datafusion_expr::Expr;
use pactgate_contract::odcs;
use pactgate_contract::principal::Principal;
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::{Table, TableColumn};
use pactgate_planner::bind::leaf::RuntimeValue;
use pactgate_planner::bind::{Binder, Environment, Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::EngineFunction;
use pactgate_sql::spelling::suggest;
use pactgate_sql::syntax::scope::{Column, Range};
use pactgate_sql::syntax::{
    Script, TokenReader, ast, parse_expression, quote_if_needed, tagged_calls,
};
use pactgate_sql::value::{EngineType, Style, Type, Value, Zone};

use super::clock::When;
use super::decision::Decision;
use super::{Scanned, Viewer};
use crate::policy::dataset::unavailable;
use crate::policy::{ColumnId, Dataset, Policy, RuleReads};

/// What the name starts with that `tagged('X')` is replaced by. Nobody would write it.
const TAGGED: char = '\u{1}';

pub(crate) struct Expressions<'a> {
    pub policy: &'a Policy,
    pub dataset: &'a Dataset,
    /// Datasets of a contract that is not served, which may read each other while they are checked.
    pub drafts: &'a [Arc<Dataset>],
    /// `None` while only types are checked.
    pub(super) viewer: Option<Viewer<'a>>,
    /// The version of the principal whose values are being bound.
    version: Cell<Option<&'a Principal>>,
    /// Whether the last expression read a value on which the versions differ.
    pub(super) read_unsettled: Cell<bool>,
    /// While a `when` is bound, whether it has read the clock.
    pub(super) when_read_clock: Cell<Option<bool>>,
    /// Whether `follows` has read values that the engine computes, which can fail.
    pub(super) follows_computed: Cell<bool>,
    pub names: Rc<Names>,
    pub reads: RefCell<RuleReads>,
}

/// Every column of a dataset as it is stored, under its name in the contract.
pub(crate) fn raw(dataset: &Dataset, names: &Names) -> Result<Relation> {
    let wanted = dataset.columns.iter().map(|column| (&column.physical, column.name.as_str()));
    scan(&dataset.table, wanted, names)
}

/// Scans a table, and offers each of the `wanted` columns under the name beside it.
pub(super) fn scan<'a>(
    table: &'a Arc<Table>,
    wanted: impl Iterator<Item = (&'a TableColumn, &'a str)>,
    names: &Names,
) -> Result<Relation> {
    let fields = table.columns.iter().map(|column| (column.name.as_str(), &column.ty));
    let wanted = wanted.map(|(stored, name)| (stored.name.as_str(), name, &stored.ty));
    Scanned::Table(Arc::clone(table)).leaf().scan(&table.name, fields, wanted, names)
}

pub(super) fn not_allowed<T>(message: &str, hint: &str) -> Result<T> {
    Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(hint))
}

impl<'a> Expressions<'a> {
    pub fn new(policy: &'a Policy, dataset: &'a Dataset, viewer: Option<Viewer<'a>>) -> Self {
        Self {
            policy,
            dataset,
            drafts: &[],
            viewer,
            version: Cell::new(viewer.map(|viewer| viewer.principal)),
            read_unsettled: Cell::new(false),
            when_read_clock: Cell::new(None),
            follows_computed: Cell::new(false),
            names: Rc::default(),
            reads: RefCell::default(),
        }
    }

    /// Replaces each `tagged('X')` by a name of the same length, and adds its column to `row` under
    /// that name. No table in a subquery can capture it, and errors keep their positions.
    fn resolve_tagged(&self, text: &str, row: &mut Vec<Column<Typed>>) -> Result<String> {
        let mut text = text.to_owned();
        let width = row.len();
        for (number, (bytes, tag)) in tagged_calls(&text).into_iter().enumerate() {
            let refusal = |message: String, hint: &str| {
                let error = SqlError::new(SqlState::UNDEFINED_COLUMN, message).with_hint(hint);
                SqlError { offset: Some(bytes.start), ..error }
            };
            let tagged = self.dataset.object.tagged(&tag);
            let [column_id] = tagged.as_slice() else {
                let count =
                    if tagged.is_empty() { "no column has" } else { "several columns have" };
                let hint = "tag exactly one column, or keep the rule off this dataset";
                return Err(refusal(format!("{count} the tag `{tag}`"), hint));
            };
            let column = row.get(*column_id).filter(|_| *column_id < width).ok_or_else(|| {
                refusal("`tagged` reads a column".to_owned(), "use it in `rows` or in a mask")
            })?;
            let name = format!("{TAGGED}{number}");
            let padded = format!("{:1$}", format!("\"{name}\""), bytes.len());
            row.push(Column { name, value: column.value.clone() });
            text.replace_range(bytes, &padded);
        }
        Ok(text)
    }

    pub(super) fn bind<T>(
        &self,
        text: &str,
        row: &[Column<Typed>],
        finish: impl FnOnce(&mut Binder<'_>, Typed) -> Result<T>,
    ) -> Result<T> {
        self.read_unsettled.set(false);
        let mut row = row.to_vec();
        let text = self.resolve_tagged(text, &mut row)?;
        let script = Script::new(&text)?;
        let reader = TokenReader::new(script.whole());
        let expr = parse_expression(&reader)?;
        let row = Range::new(Some(self.dataset.name.clone()), row, ());
        // In UTC, so that no client can move a filter by changing its own time zone.
        let mut binder = Binder::new(&reader, self, &self.names, Zone::UTC).over(row);
        binder.style = Style::STRICT;
        let typed = binder.expr(&expr)?;
        if build::any_node(&typed.expr, &Expr::is_volatile_node) {
            return not_allowed(
                "a policy cannot call random()",
                "a rule must decide the same way each time",
            );
        }
        finish(&mut binder, typed)
    }

    /// Binds with the values of one version of the principal.
    fn with_version<T>(&self, version: &'a Principal, bind: impl FnOnce() -> T) -> T {
        let before = self.version.replace(Some(version));
        let bound = bind();
        self.version.set(before);
        bound
    }

    /// Binds a `when` with the time left open, and tells whether it reads the clock.
    pub fn when(&self, text: &str) -> Result<(Expr, bool)> {
        const HINT: &str = "`when` reads only the principal, the session and the clock; \
                            a condition on data belongs in `rows`";
        self.when_read_clock.set(Some(false));
        let condition = self.bind(text, &[], |binder, typed| binder.boolean(typed, "`when`"));
        let reads_clock = self.when_read_clock.take() == Some(true);
        let condition = condition.map_err(|error| match error.state {
            SqlState::UNDEFINED_COLUMN if error.hint.is_none() => error.with_hint(HINT),
            _ => error,
        })?;
        if build::has_subquery(&condition) {
            return not_allowed("`when` cannot read a dataset", HINT);
        }
        Ok((condition, reads_clock))
    }

    /// A rule's `when` for one version of the principal.
    pub(super) fn when_for(&self, rule: &odcs::Rule, version: &'a Principal) -> When {
        let Some(text) = &rule.when else { return When::Always };
        match self.with_version(version, || self.when(&text.value)) {
            Ok((condition, _)) => When::Bound(Box::new(condition)),
            Err(_) => When::Failed,
        }
    }

    /// Whether the filters that have been bound read values that the engine computes.
    pub(super) fn filters_by_computed(&self, decision: &Decision<'_>) -> bool {
        let Self { policy, dataset, .. } = self;
        let is_virtual = |column_id: ColumnId| {
            dataset.columns.get(column_id).is_some_and(|column| column.physical.is_virtual)
        };
        let rules = decision.grants.iter().chain(&decision.restrictions);
        let mut conditions = rules.filter_map(|rule| rule.written.rows.as_ref());
        let reads = self.reads.borrow();
        let mut read = reads.datasets.iter().filter_map(|other| policy.datasets.get(other));
        self.follows_computed.get()
            || conditions
                .any(|rows| dataset.object.mentioned(&rows.value).into_iter().any(is_virtual))
            || read.any(|other| {
                other.table.is_view || other.columns.iter().any(|column| column.physical.is_virtual)
            })
    }

    /// Binds a rule's `rows`. A row must pass for every version of the principal.
    pub fn rows(&self, text: &str, row: &[Column<Typed>]) -> Result<Expr> {
        let bind = || self.bind(text, row, |binder, typed| binder.boolean(typed, "`rows`"));
        let condition = bind()?;
        let Some(Viewer { principal, .. }) = self.viewer.filter(|_| self.read_unsettled.get())
        else {
            return Ok(condition);
        };
        let others = principal.pending.iter().map(|version| self.with_version(version, bind));
        Ok(build::all_of(std::iter::once(Ok(condition)).chain(others).collect::<Result<_>>()?))
    }

    /// Binds a dimension or a measure. It may not read the principal, so that its name means the
    /// same to everyone.
    pub(super) fn formula(&self, text: &str, row: &[Column<Typed>]) -> Result<Typed> {
        if Script::new(text)?.whole().tokens.windows(2).any(
            |pair| matches!(pair, [a, b] if (a.is("principal") || a.is("session")) && b.is(".")),
        ) {
            return not_allowed(
                "a formula cannot read the principal or the session",
                "that belongs in a grant",
            );
        }
        self.bind(text, row, |binder, typed| {
            if typed.ty.is_some() { Ok(typed) } else { binder.cast(typed, &Type::Text) }
        })
    }
}

fn unsafe_rule<T>(message: String, hint: String) -> Result<T> {
    Err(SqlError::new(SqlState::UNSAFE_RULE, message).with_hint(hint))
}

impl Expressions<'_> {
    /// A value of the version that is being bound.
    fn value_of(&self, read: impl Fn(&Principal) -> Option<Value>) -> Option<Value> {
        let value = self.version.get().and_then(&read);
        let mut versions = self.viewer.into_iter().flat_map(|viewer| viewer.principal.versions());
        self.read_unsettled
            .set(self.read_unsettled.get() || versions.any(|version| read(version) != value));
        value
    }

    /// A dataset that a subquery reads, and its rows as they are stored now.
    fn lookup(
        &self,
        schema: Option<&str>,
        name: &str,
        names: &Names,
    ) -> Result<(&Dataset, Relation)> {
        let schema = schema.unwrap_or(&self.dataset.schema);
        self.reads.borrow_mut().datasets.insert(DatasetName::new(schema, name));
        let draft =
            || self.drafts.iter().find(|draft| draft.schema == schema && draft.name == name);
        let Some(dataset) = self.policy.dataset(schema, name).or_else(draft) else {
            let known = self
                .policy
                .datasets()
                .chain(self.drafts)
                .filter(|dataset| dataset.schema == schema);
            let message = format!("dataset `{name}` has no served contract");
            let hint = suggest(name, known.map(|dataset| dataset.name.as_str()));
            return Err(SqlError::new(SqlState::UNDEFINED_TABLE, message).with_hint(hint));
        };
        let rows = match (&dataset.current, dataset.missing) {
            (Some(Ok((table, columns))), _) => {
                let listed = dataset.columns.iter().map(|column| column.name.as_str());
                scan(table, columns.iter().zip(listed), names)?
            }
            (None, None) => raw(dataset, names)?,
            _ => {
                return Err(unavailable(
                    &self.dataset.name,
                    &format!("its policy reads `{name}`, which is unavailable"),
                ));
            }
        };
        Ok((dataset, rows))
    }
}

impl Environment for Expressions<'_> {
    fn database(&self) -> &str {
        &self.policy.settings.database
    }

    fn table(&self, schema: Option<&str>, name: &str, names: &Names) -> Result<(String, Relation)> {
        let (dataset, rows) = self.lookup(schema, name, names)?;
        if dataset.rules().any(|rule| rule.written.filters()) {
            let written: Vec<String> =
                schema.into_iter().chain([name]).map(quote_if_needed).collect();
            return unsafe_rule(
                format!(
                    "a subquery reads every stored row of `{name}`, whatever that dataset's own \
                     `rows` say"
                ),
                format!(
                    "write `FROM stored({})`, with the conditions that pick this user's rows",
                    written.join(".")
                ),
            );
        }
        self.reads.borrow_mut().plainly.insert(dataset.key());
        Ok((dataset.schema.clone(), rows))
    }

    fn stored(
        &self,
        schema: Option<&str>,
        name: &str,
        names: &Names,
    ) -> Option<Result<(String, Relation)>> {
        Some(self.lookup(schema, name, names).map(|(dataset, rows)| (dataset.schema.clone(), rows)))
    }

    fn lacks_extension(&self) -> SqlError {
        let message = "a policy cannot use the catalog or the session's settings";
        SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
            .with_hint("use `principal.*` and the datasets")
    }

    fn check_self_comparison(&self, column: &str) -> Result<()> {
        let [table, quoted] = [self.dataset.name.as_str(), column].map(quote_if_needed);
        unsafe_rule(
            format!("both sides of `=` are the same `{column}`, so it holds for every value"),
            format!("write `{table}.{quoted}` for the outer row's, or `{quoted} IS NOT NULL`"),
        )
    }

    fn check_outer_name(&self, table: &str, column: &str) -> Result<()> {
        if column.starts_with(TAGGED) {
            return Ok(());
        }
        let [table, quoted] = [table, column].map(quote_if_needed);
        unsafe_rule(
            format!("`{column}` is no column of this subquery, so it means the outer row's"),
            format!(
                "name one of the subquery's columns, or write `{table}.{quoted}` if the outer row \
                 is meant"
            ),
        )
    }

    fn attribute(&self, qualifier: &str, name: &str) -> Result<Option<Typed>> {
        let text = |text: &String| Value::Text(text.clone());
        let (value, ty) = match (qualifier, name, &self.policy.settings.attributes) {
            ("session", "purpose" | "door", _) => {
                self.reads.borrow_mut().session = true;
                let value = self.viewer.and_then(|Viewer { session, .. }| match name {
                    "purpose" => session.purpose.clone(),
                    _ => Some(session.door.name().to_owned()),
                });
                (value.map(Value::Text), Type::Text)
            }
            ("session", ..) => {
                let message = format!("the session has no `{name}`");
                let hint = suggest(name, ["purpose", "door"]);
                return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message).with_hint(hint));
            }
            ("principal", "name", _) => {
                self.reads.borrow_mut().name = true;
                (self.value_of(|principal| Some(text(&principal.name))), Type::Text)
            }
            ("principal", "roles", _) => {
                let roles = self.value_of(|principal| {
                    Some(Value::Array(principal.roles.iter().map(text).collect()))
                });
                (roles, Type::array_of(Type::Text))
            }
            ("principal", _, None) => return Ok(Some(Typed::untyped(None))),
            ("principal", _, Some(declared)) => {
                let by_case = || declared.iter().find(|(known, _)| known.to_lowercase() == name);
                let Some((name, ty)) = declared.get_key_value(name).or_else(by_case) else {
                    let hint =
                        suggest(name, declared.keys().map(String::as_str).chain(["name", "roles"]));
                    let message = format!("attribute `{name}` is not declared under `attributes`");
                    return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message).with_hint(hint));
                };
                (self.value_of(|principal| principal.attributes.get(name).cloned()), ty.clone())
            }
            _ => return Ok(None),
        };
        Typed::constant(&value.unwrap_or(Value::Null), &ty).map(Some)
    }

    fn knows_attributes(&self) -> bool {
        self.viewer.is_some()
    }

    fn labels(&self, ty: &EngineType) -> Option<&[String]> {
        self.policy.lexicon.labels(ty)
    }

    fn engine_type(&self, name: &ast::TypeName) -> Option<Result<Type>> {
        Some(self.named_enum(name))
    }

    fn engine_functions(&self, call: &ast::Call) -> Option<Result<Vec<Arc<EngineFunction>>>> {
        self.allowed_overloads(call)
    }

    fn context(&self, name: &str) -> Result<Typed> {
        match name {
            "now" => {
                if self.when_read_clock.get().is_some() {
                    self.when_read_clock.set(Some(true));
                }
                Ok(RuntimeValue::Now.typed())
            }
            _ => not_allowed(
                &format!("a policy cannot use {name}"),
                "the user's name is `principal.name`",
            ),
        }
    }
}

//! Compiles a rule's `when`, `rows` and masks for one principal.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion_expr::Expr;
use pactgate_contract::odcs::MaskChoice;
use pactgate_contract::principal::Principal;
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::{Table, TableColumn};
use pactgate_planner::bind::leaf::RuntimeValue;
use pactgate_planner::bind::{Binder, Environment, Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Mask};
use pactgate_sql::spelling::suggest;
use pactgate_sql::syntax::scope::{Column, Range};
use pactgate_sql::syntax::{Script, TokenReader, parse_expression, quote_if_needed};
use pactgate_sql::value::{Type, Value, Zone};

use super::Scanned;
use crate::policy::dataset::unavailable;
use crate::policy::{Dataset, Policy};

pub(crate) struct Expressions<'a> {
    pub policy: &'a Policy,
    pub dataset: &'a Dataset,
    /// Datasets of a contract that is not served, which may read each other while they are checked.
    pub drafts: &'a [Arc<Dataset>],
    /// `None` while only types are checked.
    principal: Option<&'a Principal>,
    /// The version of that principal whose values are being bound.
    version: Cell<Option<&'a Principal>>,
    /// Whether the last expression read a value on which the versions differ.
    read_unsettled: Cell<bool>,
    pub names: Names,
    pub read_name: Cell<bool>,
    pub read_datasets: RefCell<BTreeSet<DatasetName>>,
    /// Those of them that were named without `stored`.
    pub read_plainly: RefCell<BTreeSet<DatasetName>>,
}

/// Every column of a dataset as it is stored, under its name in the contract.
pub(crate) fn raw(dataset: &Dataset, names: &Names) -> Result<Relation> {
    scan(dataset, &dataset.table, dataset.columns.iter().map(|column| &column.physical), names)
}

fn scan<'a>(
    dataset: &'a Dataset,
    table: &'a Arc<Table>,
    physical: impl Iterator<Item = &'a TableColumn>,
    names: &Names,
) -> Result<Relation> {
    let fields = table.columns.iter().map(|column| (column.name.as_str(), &column.ty));
    let wanted = physical
        .zip(&dataset.columns)
        .map(|(stored, column)| (stored.name.as_str(), column.name.as_str(), &stored.ty));
    Scanned::Table(Arc::clone(table)).leaf().scan(&table.name, fields, wanted, names)
}

fn not_allowed<T>(message: &str, hint: &str) -> Result<T> {
    Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(hint))
}

impl<'a> Expressions<'a> {
    pub fn new(policy: &'a Policy, dataset: &'a Dataset, principal: Option<&'a Principal>) -> Self {
        Self {
            policy,
            dataset,
            drafts: &[],
            principal,
            version: Cell::new(principal),
            read_unsettled: Cell::new(false),
            names: Names::default(),
            read_name: Cell::new(false),
            read_plainly: RefCell::default(),
            read_datasets: RefCell::default(),
        }
    }

    fn bind<T>(
        &self,
        text: &str,
        row: &[Column<Typed>],
        finish: impl FnOnce(&mut Binder<'_>, Typed) -> Result<T>,
    ) -> Result<T> {
        self.read_unsettled.set(false);
        let script = Script::new(text)?;
        let reader = TokenReader::new(script.whole());
        let expr = parse_expression(&reader)?;
        let row = Range::new(Some(self.dataset.name.clone()), row.to_vec(), ());
        // In UTC, so that no client can move a filter by changing its own time zone.
        let mut binder = Binder::new(&reader, self, &self.names, Zone::UTC).over(row);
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
    pub fn with_version<T>(&self, version: &'a Principal, bind: impl FnOnce() -> T) -> T {
        let before = self.version.replace(Some(version));
        let bound = bind();
        self.version.set(before);
        bound
    }

    pub fn when(&self, text: &str) -> Result<Expr> {
        const HINT: &str = "`when` reads only the principal; a condition on data belongs in `rows`";
        let condition = self.bind(text, &[], |binder, typed| binder.boolean(typed, "`when`"));
        let condition = condition.map_err(|error| match error.state {
            SqlState::UNDEFINED_COLUMN if error.hint.is_none() => error.with_hint(HINT),
            _ => error,
        })?;
        if build::has_subquery(&condition)
            || build::any_node(&condition, &|node| RuntimeValue::of(node).is_some())
        {
            return not_allowed("`when` cannot read a dataset or the clock", HINT);
        }
        Ok(condition)
    }

    /// Binds a rule's `rows`. A row must pass for every version of the principal.
    pub fn rows(&self, text: &str, row: &[Column<Typed>]) -> Result<Expr> {
        let bind = || self.bind(text, row, |binder, typed| binder.boolean(typed, "`rows`"));
        let condition = bind()?;
        let Some(principal) = self.principal.filter(|_| self.read_unsettled.get()) else {
            return Ok(condition);
        };
        let others = principal.pending.iter().map(|version| self.with_version(version, bind));
        Ok(build::all_of(std::iter::once(Ok(condition)).chain(others).collect::<Result<_>>()?))
    }

    /// Binds a dimension or a measure. It may not read the principal, so that its name means the
    /// same to everyone.
    pub(super) fn formula(&self, text: &str, row: &[Column<Typed>]) -> Result<Typed> {
        if Script::new(text)?
            .whole()
            .tokens
            .windows(2)
            .any(|pair| matches!(pair, [a, b] if a.is("principal") && b.is(".")))
        {
            return not_allowed("a formula cannot read the principal", "that belongs in a grant");
        }
        self.bind(text, row, |binder, typed| {
            if typed.ty.is_some() { Ok(typed) } else { binder.cast(typed, &Type::Text) }
        })
    }

    pub fn masked(
        &self,
        choice: &MaskChoice,
        column: &Column<Typed>,
        row: &[Column<Typed>],
    ) -> Result<Expr> {
        let ty = column.value.ty();
        let text = match choice {
            MaskChoice::Named(mask) => return self.named(*mask, column),
            MaskChoice::Sql(text) => text,
        };
        let masked = self.bind(text, row, |binder, typed| match ty.is_undeclared() {
            true => Ok(typed.expr),
            false => Ok(binder.cast(typed, ty)?.expr),
        })?;
        if self.read_unsettled.get() {
            return Err(unavailable(&self.dataset.name, "a change of this user is pending"));
        }
        if build::has_subquery(&masked) {
            return not_allowed(
                "a mask cannot have a subquery",
                "only `rows` may read other datasets",
            );
        }
        let value = column.value.expr.clone();
        let present = match ty {
            // To IS NOT NULL, a record with one NULL field is not there.
            Type::Other(_) => functions::function("num_nonnulls", &[Some(ty.clone())])?
                .apply(vec![value])
                .eq(datafusion_expr::lit(1)),
            _ => value.is_not_null(),
        };
        Ok(build::case(vec![(present, masked)], None))
    }

    fn named(&self, mask: Mask, Column { name, value }: &Column<Typed>) -> Result<Expr> {
        let ty = value.ty();
        if mask == Mask::ReplaceWithNull || ty.is_undeclared() {
            return Ok(Typed::constant(&Value::Null, ty)?.expr);
        }
        if matches!(ty, Type::Other(other) if other.textual && other.name != "name") {
            let text = Typed::call(functions::cast(ty, &Type::Text), vec![value.expr.clone()]);
            let masked = self.named(mask, &Column { name: name.clone(), value: text })?;
            return Ok(functions::Call { can_fail: false, ..functions::cast(&Type::Text, ty) }
                .apply(vec![masked]));
        }
        let Some(call) = functions::mask(mask, ty) else {
            let suited = Mask::ALL.into_iter().filter(|mask| functions::mask(*mask, ty).is_some());
            let suited: Vec<&str> = suited.map(Mask::name).collect();
            let message =
                format!("mask `{}` does not suit column `{name}` of type {ty}", mask.name());
            let hint = format!("use {}, or `{{sql: ...}}`", suited.join(", "));
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_hint(hint));
        };
        let settings = &self.policy.settings;
        let extra = match mask {
            Mask::HmacSha256 if settings.mask_key.is_none() && settings.dialect.is_some() => {
                return not_allowed(
                    "mask `hmac-sha-256` needs a key",
                    "set `mask_key` in the configuration",
                );
            }
            Mask::HmacSha256 => Some(RuntimeValue::MaskKey),
            Mask::Sha256QueryLocal => Some(RuntimeValue::Salt),
            _ => None,
        };
        Ok(call.apply(
            std::iter::once(value.expr.clone())
                .chain(extra.map(|runtime_value| runtime_value.typed().expr))
                .collect(),
        ))
    }
}

fn unsafe_rule<T>(message: String, hint: String) -> Result<T> {
    Err(SqlError::new(SqlState::UNSAFE_RULE, message).with_hint(hint))
}

impl Expressions<'_> {
    /// A value of the version that is being bound.
    fn value_of(&self, read: impl Fn(&Principal) -> Option<Value>) -> Option<Value> {
        let value = self.version.get().and_then(&read);
        let mut versions = self.principal.into_iter().flat_map(Principal::versions);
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
        self.read_datasets.borrow_mut().insert(DatasetName::new(schema, name));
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
            (Some(Ok((table, columns))), _) => scan(dataset, table, columns.iter(), names)?,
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
        if dataset.rules().any(|rule| rule.written.rows.is_some()) {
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
        self.read_plainly.borrow_mut().insert(dataset.key());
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
            ("session", ..) => return not_allowed("`session.*` is reserved", "use `principal.*`"),
            ("principal", "name", _) => {
                self.read_name.set(true);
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

    fn context(&self, name: &str) -> Result<Typed> {
        match name {
            "now" => Ok(RuntimeValue::Now.typed()),
            _ => not_allowed(
                &format!("a policy cannot use {name}"),
                "the user's name is `principal.name`",
            ),
        }
    }
}

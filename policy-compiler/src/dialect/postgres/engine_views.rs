//! What the SQL of a view reads that the engine computes: the engine's views, and virtual columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_contract::table::{PlainView, Table, TableColumn};
use pactgate_sql::value::Style;

#[derive(Debug, Default)]
pub(super) struct EngineReads {
    views: Vec<EngineView>,
    /// The SQL of each column that can fail as it is read.
    computed: Vec<String>,
}

#[derive(Debug)]
struct EngineView {
    /// Its item of `FROM`.
    item: String,
    ignored_styles: Vec<String>,
    plain: Option<Arc<PlainView>>,
}

impl EngineReads {
    pub fn table(&mut self, table: &Table, item: &str) {
        self.views.extend(table.is_view.then(|| EngineView {
            item: item.to_owned(),
            ignored_styles: table.ignored_styles.clone(),
            plain: table.plain_view.clone(),
        }));
    }

    pub fn column(&mut self, table: &Table, column: &TableColumn, sql: &str) {
        let is_safe = match &table.plain_view {
            Some(plain) => plain.safe_columns.contains(&column.name),
            None => !table.is_view && !column.is_virtual,
        };
        self.computed.extend((!is_safe).then(|| sql.to_owned()));
    }

    pub fn has_views(&self) -> bool {
        !self.views.is_empty()
    }

    /// Whether this part of the SQL reads a column that can fail.
    pub fn computes(&self, sql: &str) -> bool {
        self.computed.iter().any(|column| sql.contains(column.as_str()))
    }

    /// If it reads views and all are plain, the condition that they are still as they were.
    pub fn are_unchanged(&self) -> Option<String> {
        let checks = self.views.iter().map(|view| Some(view.plain.as_ref()?.is_unchanged.as_str()));
        let checks: BTreeSet<&str> = checks.collect::<Option<_>>()?;
        self.has_views().then(|| Vec::from_iter(checks).join(" AND "))
    }

    /// Whether these parts of the SQL read a view that could depend on how this style differs.
    pub fn depends_on_style(&self, style: Style, parts: &[&String]) -> bool {
        let changed = changed_settings(style);
        self.views.iter().any(|EngineView { item, ignored_styles, .. }| {
            changed.iter().any(|name| ignored_styles.iter().all(|ignored| ignored != name))
                && parts.iter().any(|sql| sql.contains(item.as_str()))
        })
    }
}

/// What differs from the default, as [`Table::ignored_styles`] names it.
fn changed_settings(style: Style) -> Vec<&'static str> {
    let pairs = style.settings().into_iter().zip(Style::default().settings());
    let changed = pairs.filter_map(|((name, value), (_, default))| match name {
        _ if value == default => None,
        "extra_float_digits" if value.parse().is_ok_and(|digits: i32| digits > 0) => None,
        "DateStyle" if value.starts_with("ISO") => Some("DateOrder"),
        _ => Some(name),
    });
    changed.collect()
}

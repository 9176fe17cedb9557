//! The tree of a query. Syntax that Postgres defines by other syntax (`LIKE`, `TRIM`, `TABLE t`,
//! `AT TIME ZONE`) is stored as what it stands for. Each `at` is the number of a token.

use super::Kind;

#[derive(Clone, Debug)]
pub struct Query {
    pub with: Option<With>,
    pub body: Body,
    pub order_by: Vec<SortKey>,
    pub limit: Option<Expr>,
    pub with_ties: bool,
    /// The numbers of its tokens, or none if it was not written in one piece.
    pub tokens: std::ops::Range<usize>,
    pub offset: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct With {
    pub recursive: bool,
    pub tables: Vec<Cte>,
}

#[derive(Clone, Debug)]
pub struct Cte {
    pub alias: Alias,
    pub materialized: Option<bool>,
    pub query: Query,
    /// Its `SEARCH` and `CYCLE` clauses.
    pub traversal: Option<Vec<Part>>,
}

#[derive(Clone, Debug)]
pub enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    /// Two or more operands, combined from the left.
    Set {
        operator: SetOperator,
        all: bool,
        operands: Vec<Query>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default)]
pub struct Select {
    /// `DISTINCT`, with the expressions of its `ON`.
    pub distinct: Option<Vec<Expr>>,
    pub items: Vec<Item>,
    pub from: Vec<Source>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Grouping>,
    pub group_distinct: bool,
    pub having: Option<Expr>,
    pub windows: Vec<(String, Window)>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub expr: Expr,
    pub alias: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Grouping {
    /// An expression, or a row of them; `()` is an empty row.
    Expr(Expr),
    Rollup(Vec<Expr>),
    Cube(Vec<Expr>),
    Sets(Vec<Grouping>),
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// An item of `FROM`.
#[derive(Clone, Debug)]
pub struct Source {
    pub kind: SourceKind,
    pub alias: Option<Alias>,
    pub at: usize,
}

#[derive(Clone, Debug)]
pub enum SourceKind {
    Table {
        name: Vec<String>,
        only: bool,
        sample: Option<Box<Sample>>,
    },
    Query {
        query: Box<Query>,
        lateral: bool,
    },
    /// One function, or several in `ROWS FROM`, each with the types of its columns if given.
    /// `XMLTABLE` and `JSON_TABLE` are one [`ExprKind::Form`] with the columns that it defines.
    Functions {
        calls: Vec<(Expr, Vec<(String, TypeName)>)>,
        ordinality: bool,
    },
    Join(Box<Join>),
}

/// `TABLESAMPLE method (percent) REPEATABLE (seed)`.
#[derive(Clone, Debug)]
pub struct Sample {
    pub method: SampleMethod,
    pub percent: Expr,
    pub seed: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleMethod {
    System,
    Bernoulli,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Source,
    pub right: Source,
    pub condition: JoinCondition,
    /// The name after `USING (..) AS`, which stands for the columns in the parentheses.
    pub using_alias: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug)]
pub enum JoinCondition {
    Cross,
    On(Expr),
    Using(Vec<String>),
    Natural,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub at: usize,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// Its value is that of the token `at`.
    Literal(Kind),
    /// A string that the grammar supplies, such as the field of `EXTRACT`.
    Text(String),
    Null,
    Bool(bool),
    Parameter(usize),
    /// A column or a whole row, with its qualifiers.
    Name(Vec<String>),
    /// `*`, after these qualifiers.
    Star(Vec<String>),
    /// `(value).name`, or `(value).*` for `None`.
    Field(Box<Expr>, Option<String>),
    Subscript(Box<Expr>, Vec<Subscript>),
    Cast(Box<Expr>, Box<TypeName>),
    Collate(Box<Expr>, Vec<String>),
    Prefix(String, Box<Expr>),
    Infix(Box<Expr>, String, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    Is {
        value: Box<Expr>,
        test: Test,
        negated: bool,
    },
    Distinct {
        left: Box<Expr>,
        right: Box<Expr>,
        negated: bool,
    },
    Between {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
        symmetric: bool,
        negated: bool,
    },
    In {
        value: Box<Expr>,
        list: Vec<Expr>,
        negated: bool,
    },
    /// `value operator ANY (array)`, or `ALL`.
    AnyElement {
        value: Box<Expr>,
        operator: String,
        all: bool,
        array: Box<Expr>,
    },
    /// `value operator ANY (query)`, or `ALL`. `IN (query)` is `= ANY`.
    AnyRow {
        value: Box<Expr>,
        operator: String,
        all: bool,
        query: Box<Query>,
    },
    Subquery(SubqueryKind, Box<Query>),
    Array(Vec<Expr>),
    /// `explicit` when written with `ROW`, which `GROUP BY` does not take apart.
    Row {
        fields: Vec<Expr>,
        explicit: bool,
    },
    Case {
        operand: Option<Box<Expr>>,
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Call(Box<Call>),
    /// `MEASURE(table.name)`, before its formula is known.
    Measure {
        table: Option<String>,
        name: String,
    },
    Special(Special, Vec<Expr>),
    /// A form of SQL/XML or SQL/JSON, or `system_user`: its keyword, and all that follows that.
    Form(&'static str, Vec<Part>),
    /// `current_date`, `current_user` and their kin, with a precision.
    Context(&'static str, Option<i32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Null,
    True,
    False,
    Unknown,
    Document,
    Json {
        /// `value`, `array`, `object` or `scalar`.
        kind: &'static str,
        unique_keys: bool,
    },
}

/// A piece of syntax that only PostgreSQL runs, and so is kept as it was written.
#[derive(Clone, Debug)]
pub enum Part {
    Words(&'static str),
    Name(String),
    Value(Expr),
    Type(TypeName),
    Query(Box<Query>),
    OrderBy(Vec<SortKey>),
    Over(Box<Window>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubqueryKind {
    Scalar,
    Exists,
    Array,
}

/// Forms that look like a call but are grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Coalesce,
    NullIf,
    Greatest,
    Least,
    Grouping,
}

#[derive(Clone, Debug)]
pub enum Subscript {
    Index(Expr),
    Slice(Option<Expr>, Option<Expr>),
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub schema: Option<String>,
    pub name: String,
    pub arguments: Vec<Argument>,
    pub star: bool,
    pub distinct: bool,
    pub order_by: Vec<SortKey>,
    /// Whether `order_by` was written in `WITHIN GROUP`.
    pub within_group: bool,
    pub filter: Option<Expr>,
    pub over: Option<Window>,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<String>,
    pub variadic: bool,
    pub value: Expr,
}

#[derive(Clone, Debug, Default)]
pub struct Window {
    pub base: Option<String>,
    /// `OVER name`, which unlike `OVER (name)` may take over a frame.
    pub bare: bool,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// `rows`, `range` or `groups`.
    pub unit: &'static str,
    pub start: Bound,
    pub end: Bound,
    pub exclude: Option<&'static str>,
}

/// An end of a frame. Without a distance it is unbounded.
#[derive(Clone, Debug)]
pub enum Bound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

/// A type under its name in the catalog: `integer` is `pg_catalog.int4`.
#[derive(Clone, Debug)]
pub struct TypeName {
    pub schema: Option<String>,
    pub name: String,
    pub modifiers: Vec<i32>,
    pub array: bool,
    pub at: usize,
}

/// The schema of everything that is built in.
pub const PG_CATALOG: &str = "pg_catalog";

impl Query {
    pub fn of(body: Body) -> Self {
        Self {
            with: None,
            body,
            order_by: Vec::new(),
            limit: None,
            with_ties: false,
            tokens: 0..0,
            offset: None,
        }
    }

    /// Whether it is its body and nothing more.
    pub fn is_bare(&self) -> bool {
        self.with.is_none()
            && self.order_by.is_empty()
            && self.limit.is_none()
            && self.offset.is_none()
    }
}

impl SetOperator {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Union => "UNION",
            Self::Intersect => "INTERSECT",
            Self::Except => "EXCEPT",
        }
    }
}

impl Special {
    pub const ALL: [Self; 5] =
        [Self::Coalesce, Self::NullIf, Self::Greatest, Self::Least, Self::Grouping];

    pub fn name(self) -> &'static str {
        match self {
            Self::Coalesce => "coalesce",
            Self::NullIf => "nullif",
            Self::Greatest => "greatest",
            Self::Least => "least",
            Self::Grouping => "grouping",
        }
    }
}

impl Call {
    /// Whether the name can mean a built-in function.
    pub fn is_built_in(&self) -> bool {
        self.schema.as_deref().is_none_or(|schema| schema == PG_CATALOG)
    }

    /// Whether it is a name and positional arguments, and nothing more.
    pub fn is_plain(&self) -> bool {
        let positional =
            self.arguments.iter().all(|argument| argument.name.is_none() && !argument.variadic);
        let aggregated = self.star || self.distinct || !self.order_by.is_empty();
        positional && !aggregated && self.filter.is_none() && self.over.is_none()
    }
}

impl TypeName {
    /// Whether the name can mean a built-in type.
    pub fn is_built_in(&self) -> bool {
        self.schema.as_deref().is_none_or(|schema| schema == PG_CATALOG)
    }
}

impl Expr {
    /// The operands of its `AND`s, at any depth.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::And(operands) => operands.iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }
}

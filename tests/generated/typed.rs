//! Random well-typed queries, each of which has one right answer.
//!
//! Nothing in them fails on a visible row. The columns `divisor` and `digits` make some of their
//! expressions fail on hidden ones.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Whole,
    Money,
    Words,
    Day,
    Truth,
}
use Kind::{Day, Money, Truth, Whole, Words};

/// Expressions that can be named here, with their types.
type Scope = Vec<(String, Kind)>;

const DIRECTIONS: [&str; 4] = ["", " desc", " nulls first", " desc nulls last"];
const KINDS: [Kind; 7] = [Whole, Whole, Whole, Money, Words, Day, Truth];
const COLUMNS: [(&str, Kind); 9] = [
    ("@.id", Whole),
    ("@.size", Whole),
    ("@.size", Whole),
    ("(60 / @.divisor)", Whole),
    ("@.digits::int", Whole),
    ("@.cost", Money),
    ("@.team", Words),
    ("@.word", Words),
    ("@.day", Day),
];

/// In a form, a capital stands for an expression: Whole, Money, Text, Day, Boolean, or X for any
/// one type throughout.
fn forms(kind: Kind) -> &'static [&'static str] {
    match kind {
        Whole => &[
            "W + W",
            "W - W",
            "W % 5",
            "W / 3",
            "abs(W)",
            "length(T)",
            "D - D",
            "strpos(T, T)",
            "extract(month from D)::int",
            "round(M)::int",
        ],
        Money => &[
            "M + M",
            "M - W",
            "M * 2",
            "round(M / 7, 2)",
            "trunc(M, 1)",
            "abs(M)",
            "floor(M)",
            "M % 4",
            "round(M * 0.35, 2)",
        ],
        Words => &[
            "T || T",
            "upper(T)",
            "left(T, 2)",
            "substr(T, 2)",
            "replace(T, 'a', T)",
            "concat(T, W)",
            "W::text",
            "to_char(D, 'MM')",
            "rtrim(T, 'd')",
        ],
        Day => {
            &["D + (W % 50)::int", "date_trunc('month', D)::date", "(D + interval '1 month')::date"]
        }
        Truth => &[
            "B and B",
            "B or B",
            "not B",
            "B is not true",
            "X = X",
            "X = X",
            "X < X",
            "X >= X",
            "X <> X",
            "X is null",
            "X is distinct from X",
            "X between X and X",
            "X in (X, X)",
            "X not in (X, X, X)",
            "T like '%a%'",
            "W < M",
        ],
    }
}
const ANY_TYPE: [&str; 5] = [
    "coalesce(X, X)",
    "nullif(X, X)",
    "greatest(X, X)",
    "case when B then X end",
    "case when B then X else X end",
];

fn constants(kind: Kind) -> &'static [&'static str] {
    match kind {
        Whole => &["0", "1", "2", "3", "7", "(-4)", "null::int"],
        Money => &["0.0", "1.50", "12.25", "null::numeric(6,2)"],
        Words => &["'red'::text", "'a'::text", "''::text", "'éa'::text", "null::text"],
        Day => &["date '2024-02-29'", "date '2024-03-20'", "null::date"],
        Truth => &["true", "false", "null::boolean"],
    }
}

pub struct Writer {
    rng: StdRng,
    names: usize,
    /// How many more subqueries, joins and set operations the query may have.
    room: u32,
}

impl Writer {
    pub fn query(mut rng: StdRng) -> String {
        let room = rng.random_range(0..5);
        let mut writer = Self { rng, names: 0, room };
        let kinds = writer.kinds();
        writer.rows(&kinds, &Scope::new())
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).unwrap().clone()
    }

    fn odds(&mut self, percent: u32) -> bool {
        self.rng.random_ratio(percent, 100)
    }

    fn grows(&mut self, percent: u32) -> bool {
        let grows = self.room > 0 && self.odds(percent);
        self.room -= u32::from(grows);
        grows
    }

    fn kinds(&mut self) -> Vec<Kind> {
        (0..self.rng.random_range(1..4)).map(|_| self.pick(&KINDS)).collect()
    }

    fn value(&mut self, kind: Kind, scope: &Scope, depth: u32) -> String {
        let named = Vec::from_iter(scope.iter().filter(|it| it.1 == kind).map(|it| it.0.clone()));
        if depth == 0 || kind != Truth && self.odds(35) {
            return match !named.is_empty() && self.odds(80) {
                true => self.pick(&named),
                false => self.pick(constants(kind)).to_owned(),
            };
        }
        if self.grows(if kind == Truth { 25 } else { 5 }) {
            return self.subquery(kind, scope);
        }
        let (form, any) = match self.odds(20) {
            true => (self.pick(&ANY_TYPE), kind),
            false => (self.pick(forms(kind)), self.pick(&KINDS)),
        };
        let (mut sql, mut is_quoted) = (String::new(), false);
        for symbol in form.chars() {
            is_quoted ^= symbol == '\'';
            let operands =
                [('W', Whole), ('M', Money), ('T', Words), ('D', Day), ('B', Truth), ('X', any)];
            match operands.iter().find(|it| it.0 == symbol && !is_quoted) {
                Some((_, kind)) => sql += &self.value(*kind, scope, depth - 1),
                None => sql.push(symbol),
            }
        }
        format!("({sql})")
    }

    fn subquery(&mut self, kind: Kind, scope: &Scope) -> String {
        // An aggregate of the outer query cannot be named inside.
        let outer = Scope::from_iter(scope.iter().filter(|it| !it.0.contains('(')).cloned());
        if kind != Truth {
            let (from, inner) = self.filtered(&outer);
            return format!("(select {} from {from})", self.aggregate(kind, &inner));
        }
        let compared = self.pick(&KINDS);
        let (value, rows) = (self.value(compared, scope, 0), self.rows(&[compared], &outer));
        match self.pick(&["exists", "not exists", "in", "not in", "< any", "<> all"]) {
            test if test.ends_with("exists") => format!("({test} ({rows}))"),
            test => format!("({value} {test} ({rows}))"),
        }
    }

    fn aggregate(&mut self, kind: Kind, scope: &Scope) -> String {
        // With no column of its own level, it would belong to another.
        let own = format!("{} is null", scope[0].0);
        let room = std::mem::take(&mut self.room);
        let value = self.value(kind, scope, 1);
        self.room = room;
        let value = format!("case when {own} or true then {value} end");
        let names: &[&str] = match kind {
            Whole => &["count(", "count(distinct ", "min(", "max("],
            Money => &["sum(", "sum(distinct ", "max("],
            Truth => &["bool_and(", "bool_or("],
            Words | Day => &["min(", "max("],
        };
        format!("{}{value})", self.pick(names))
    }

    fn source(&mut self, outer: &Scope) -> (String, Scope) {
        self.names += 1;
        let alias = format!("s{}", self.names);
        if self.grows(30) {
            let kinds = self.kinds();
            let columns =
                kinds.iter().enumerate().map(|(n, kind)| (format!("{alias}.c{n}"), *kind));
            return (format!("({}) {alias}", self.rows(&kinds, outer)), columns.collect());
        }
        let columns = COLUMNS.iter().map(|(sql, kind)| (sql.replace('@', &alias), *kind));
        (format!("{} {alias}", self.pick(&["t", "u"])), columns.collect())
    }

    /// An equality between the two scopes, as text where they share no type.
    fn link(&mut self, one: &Scope, other: &Scope) -> String {
        let (left, kind) = self.pick(one);
        match Scope::from_iter(other.iter().filter(|it| it.1 == kind).cloned()) {
            alike if alike.is_empty() => format!("({left} is null) = ({} is null)", other[0].0),
            alike => format!("{left} = {}", self.pick(&alike).0),
        }
    }

    /// `FROM` and `WHERE`.
    fn filtered(&mut self, outer: &Scope) -> (String, Scope) {
        let (mut sql, mut scope) = self.source(&Scope::new());
        while self.grows(35) {
            let (right, more) = self.source(&Scope::new());
            let mut on = self.link(&scope, &more);
            scope.extend(more);
            let kind = self.pick(&["inner", "inner", "left", "right", "full"]);
            if kind != "full" && self.odds(40) {
                on = format!("{on} and {}", self.value(Truth, &scope, 1));
            }
            sql = format!("{sql} {kind} join {right} on {on}");
        }
        let mut tests = Vec::new();
        if !outer.is_empty() && self.odds(70) {
            tests.push(self.link(outer, &scope));
        }
        if self.odds(55) {
            tests.push(self.value(Truth, &scope, 2));
        }
        (if tests.is_empty() { sql } else { format!("{sql} where {}", tests.join(" and ")) }, scope)
    }

    fn select(&mut self, kinds: &[Kind], outer: &Scope) -> String {
        let (mut from, mut scope) = self.filtered(outer);
        if self.odds(30) {
            let keys = [self.pick(&scope), self.pick(&scope)];
            let grouping =
                self.pick(&["#", "#", "rollup (#)", "cube (#)", "grouping sets ((#), ())"]);
            from += &format!(
                " group by {}",
                grouping.replace('#', &format!("{}, {}", keys[0].0, keys[1].0))
            );
            let totals =
                Scope::from_iter(kinds.iter().map(|kind| (self.aggregate(*kind, &scope), *kind)));
            scope = [keys.to_vec(), totals].concat();
            if self.odds(45) {
                from += &format!(" having {}", self.value(Truth, &scope, 1));
            }
        }
        let mut items = Vec::new();
        for (n, kind) in kinds.iter().enumerate() {
            let depth = self.rng.random_range(0..3);
            let item = if self.odds(12) {
                self.window(*kind, &scope)
            } else {
                self.value(*kind, &scope, depth)
            };
            items.push(format!("{item} as c{n}"));
        }
        format!("select {}{} from {from}", self.pick(&["", "", "", "distinct "]), items.join(", "))
    }

    /// Rows that tie get one value, so their order does not matter.
    fn window(&mut self, kind: Kind, scope: &Scope) -> String {
        let call = match kind == Whole && self.odds(50) {
            true => self.pick(&["rank()", "dense_rank()", "count(*)"]).to_owned(),
            false => self.aggregate(kind, scope).replacen("(distinct ", "(", 1),
        };
        let partition = if self.odds(50) {
            format!("partition by {} ", self.pick(scope).0)
        } else {
            String::new()
        };
        format!(
            "{call} over ({partition}order by {}{})",
            self.pick(scope).0,
            self.pick(&DIRECTIONS)
        )
    }

    fn rows(&mut self, kinds: &[Kind], outer: &Scope) -> String {
        let mut sql = self.select(kinds, outer);
        if self.grows(15) {
            let operator = self.pick(&["union", "union all", "intersect", "except", "except all"]);
            sql = format!("{sql} {operator} {}", self.select(kinds, outer));
        }
        if self.odds(25) {
            let keys = Vec::from_iter(
                (1..=kinds.len()).map(|place| format!("{place}{}", self.pick(&DIRECTIONS))),
            );
            sql = format!(
                "{sql} order by {}{}",
                keys.join(", "),
                self.pick(&["", " limit 3", " limit 2 offset 1"])
            );
        }
        sql
    }
}

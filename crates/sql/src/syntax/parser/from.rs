//! The items of `FROM`.

use super::{Parser, syntax};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::ast::{
    Alias, Expr, ExprKind, Join, JoinCondition, JoinKind, PG_CATALOG, Sample, SampleMethod, Source,
    SourceKind, Special, TypeName,
};

pub(super) type Definitions = Vec<(String, TypeName)>;

impl Parser<'_> {
    pub(super) fn source(&mut self) -> Result<Source> {
        self.nested(|parser| {
            let mut source = parser.single_source()?;
            while parser.at_join() {
                source = parser.join(source)?;
            }
            Ok(source)
        })
    }

    fn at_join(&self) -> bool {
        self.is_any(&["join", "inner", "left", "right", "full", "cross", "natural"])
    }

    fn join(&mut self, left: Source) -> Result<Source> {
        self.grow()?;
        let at = self.at;
        let unconditioned = self.eat_any(&["cross", "natural"]);
        let kind = match self.eat_any(&["inner", "left", "right", "full"]) {
            Some(_) if unconditioned == Some("cross") => return self.fail(),
            Some("left") => JoinKind::Left,
            Some("right") => JoinKind::Right,
            Some("full") => JoinKind::Full,
            _ => JoinKind::Inner,
        };
        if kind != JoinKind::Inner {
            self.eat("outer");
        }
        self.expect("join")?;
        let (right, condition) = match unconditioned {
            Some("cross") => (self.nested(Self::single_source)?, JoinCondition::Cross),
            Some(_) => (self.nested(Self::single_source)?, JoinCondition::Natural),
            // In `a JOIN b JOIN c ON x ON y`, the right side takes the joins before the condition.
            None => (self.source()?, self.join_condition()?),
        };
        let using_alias = match condition {
            JoinCondition::Using(_) => self.clause("as", Self::name)?,
            _ => None,
        };
        let kind = SourceKind::Join(Box::new(Join { kind, left, right, condition, using_alias }));
        Ok(Source { kind, alias: None, at })
    }

    fn join_condition(&mut self) -> Result<JoinCondition> {
        if self.eat("on") {
            return self.expr().map(JoinCondition::On);
        }
        self.expect("using")?;
        self.parenthesized(|parser| parser.list(Self::name)).map(JoinCondition::Using)
    }

    fn single_source(&mut self) -> Result<Source> {
        let lateral = self.eat("lateral");
        let mut source = if self.is("(") {
            self.parenthesized(|parser| parser.source_in_parentheses(lateral))?
        } else if self.is("xmltable (") || self.has_version(17) && self.is("json_table (") {
            let at = self.at;
            let form = if self.is("xmltable") { Self::xml_table } else { Self::json_table };
            let (kind, columns) = self.nested(form)?;
            let calls = vec![(Expr { kind, at }, columns)];
            Source { kind: SourceKind::Functions { calls, ordinality: false }, alias: None, at }
        } else if lateral || self.at_function() {
            return self.functions();
        } else {
            self.table()?
        };
        source.alias = self.alias()?;
        if let SourceKind::Table { sample, .. } = &mut source.kind {
            *sample = self.clause("tablesample", Self::sample)?.map(Box::new);
        }
        Ok(source)
    }

    fn sample(&mut self) -> Result<Sample> {
        let at = self.at;
        let first = self.function_name()?;
        let name = self.dotted(first)?.join(".");
        let arguments = self.parenthesized(Self::exprs)?;
        let seed = self.clause("repeatable", |parser| parser.parenthesized(Self::expr))?;
        let refusal =
            |state, message: String| self.reader.locate(SqlError::new(state, message), at);
        let method = match name.strip_prefix(&format!("{PG_CATALOG}.")).unwrap_or(&name) {
            "system" => SampleMethod::System,
            "bernoulli" => SampleMethod::Bernoulli,
            _ => {
                let message = format!("tablesample method {name} does not exist");
                return Err(refusal(SqlState::UNDEFINED_OBJECT, message));
            }
        };
        let [percent] = <[Expr; 1]>::try_from(arguments).map_err(|given| {
            let count = given.len();
            let message = format!("tablesample method {name} requires 1 argument, not {count}");
            refusal(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message)
        })?;
        Ok(Sample { method, percent, seed })
    }

    fn source_in_parentheses(&mut self, lateral: bool) -> Result<Source> {
        let at = self.at;
        let query = if self.at_query() {
            self.query()?
        } else {
            match self.source()? {
                Source { kind: SourceKind::Query { query, .. }, alias: None, .. } => {
                    self.rest_of_query(*query)?
                }
                join @ Source { kind: SourceKind::Join(_), alias: None, .. } if !lateral => {
                    return Ok(join);
                }
                _ => return self.fail(),
            }
        };
        Ok(Source { kind: SourceKind::Query { query: Box::new(query), lateral }, alias: None, at })
    }

    pub(super) fn table(&mut self) -> Result<Source> {
        let only = self.eat("only");
        let at = self.at;
        let dotted_name = |parser: &mut Self| parser.name().and_then(|first| parser.dotted(first));
        let name = if only && self.is("(") {
            self.parenthesized(dotted_name)?
        } else {
            dotted_name(self)?
        };
        if name.len() > 3 {
            let name = name.join(".");
            return Err(syntax(format!("improper qualified name (too many dotted names): {name}")));
        }
        if !only {
            self.eat("*");
        }
        Ok(Source { kind: SourceKind::Table { name, only, sample: None }, alias: None, at })
    }

    fn at_function(&self) -> bool {
        let after_name = (0..).map(|part| 2 * part + 1).find(|dot| !self.is_at(*dot, "."));
        !self.is("only") && after_name.is_some_and(|ahead| self.is_at(ahead, "("))
            || self.is_any(&["rows from", "collation for"])
            || self.at_context()
    }

    fn functions(&mut self) -> Result<Source> {
        let at = self.at;
        let mut calls = if self.eat("rows from") {
            self.parenthesized(|parser| {
                parser.list(|parser| {
                    let call = parser.function()?;
                    Ok((call, parser.clause("as", Self::definitions)?.unwrap_or_default()))
                })
            })?
        } else {
            vec![(self.function()?, Vec::new())]
        };
        let ordinality = self.eat("with ordinality");
        let said_as = self.eat("as");
        let name = if self.at_name() { Some(self.name()?) } else { None };
        let mut columns = Vec::new();
        let typed = self.is("(") && !self.is_at(2, ",") && !self.is_at(2, ")");
        match calls.as_mut_slice() {
            [(_, definitions)]
                if typed && definitions.is_empty() && (said_as || name.is_some()) =>
            {
                *definitions = self.definitions()?;
            }
            _ if name.is_some() => columns = self.column_names()?,
            _ if said_as => return self.fail(),
            _ => {}
        }
        let calls = calls.into_iter().flat_map(split_unnest).collect();
        let alias = name.map(|name| Alias { name, columns });
        Ok(Source { kind: SourceKind::Functions { calls, ordinality }, alias, at })
    }

    fn function(&mut self) -> Result<Expr> {
        if !self.at_function() || self.is("(") {
            return self.fail();
        }
        let is_cast = self.is("cast");
        let call = self.nested(Self::primary)?;
        let is_function = match &call.kind {
            ExprKind::Call(call) => {
                !call.within_group && call.filter.is_none() && call.over.is_none()
            }
            ExprKind::Special(special, _) => *special != Special::Grouping,
            ExprKind::Context(..) | ExprKind::Form(..) | ExprKind::Measure { .. } => true,
            ExprKind::Cast(..) => is_cast,
            _ => false,
        };
        if is_function { Ok(call) } else { self.fail() }
    }

    fn definitions(&mut self) -> Result<Definitions> {
        self.parenthesized(|parser| parser.list(|parser| Ok((parser.name()?, parser.type_name()?))))
    }

    fn alias(&mut self) -> Result<Option<Alias>> {
        if self.eat("as") || self.at_name() {
            return Ok(Some(Alias { name: self.name()?, columns: self.column_names()? }));
        }
        Ok(None)
    }

    pub(super) fn column_names(&mut self) -> Result<Vec<String>> {
        if self.is("(") { self.parenthesized(|parser| parser.list(Self::name)) } else { Ok(vec![]) }
    }
}

/// In `FROM`, `unnest(a, b)` stands for `ROWS FROM (unnest(a), unnest(b))`.
fn split_unnest((expr, definitions): (Expr, Definitions)) -> Vec<(Expr, Definitions)> {
    match expr.kind {
        ExprKind::Call(mut call)
            if call.name == "unnest" && call.schema.is_none() && call.arguments.len() > 1 =>
        {
            let arguments = std::mem::take(&mut call.arguments);
            let one = |argument| {
                let mut call = call.clone();
                call.arguments.push(argument);
                (Expr { kind: ExprKind::Call(call), at: expr.at }, definitions.clone())
            };
            arguments.into_iter().map(one).collect()
        }
        _ => vec![(expr, definitions)],
    }
}

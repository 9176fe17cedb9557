//! Says beside a guard what the guard hides: that its condition is never true of a NULL.
//!
//! From that PostgreSQL reduces a `FULL JOIN` to a join that it can run on any condition.

use pactgate_sql::error::Result;
use pactgate_sql::syntax::ast::{Expr, ExprKind, Test};

use super::Writer;
use super::safety::{Class, Family};

const STRICT_OPERATORS: &str =
    "= <> < <= > >= + - * / % ^ ~~ !~~ ~~* !~~* ~ !~ ~* !~* -> ->> #> #>> @> <@ &&";

const STRICT_FUNCTIONS: &str = "abs btrim ceil ceiling char_length date date_part date_trunc exp \
    extract floor initcap left length ln log lower lpad ltrim md5 mod position power replace \
    reverse right round rpad rtrim sign split_part sqrt starts_with strpos substr substring \
    timezone to_char to_date to_number to_timestamp trunc upper";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// The names that make `expr` NULL if one of them is.
fn nulling(expr: &Expr) -> Vec<&[String]> {
    match &expr.kind {
        ExprKind::Name(parts) => vec![parts.as_slice()],
        ExprKind::Cast(value, ty) if ty.is_built_in() => nulling(value),
        ExprKind::Not(value)
        | ExprKind::Collate(value, _)
        | ExprKind::Between { value, .. }
        | ExprKind::In { value, .. } => nulling(value),
        ExprKind::Prefix(operator, value) if is_among(STRICT_OPERATORS, operator) => nulling(value),
        ExprKind::Infix(left, operator, right) if is_among(STRICT_OPERATORS, operator) => {
            [nulling(left), nulling(right)].concat()
        }
        ExprKind::Call(call) if call.is_built_in() && is_among(STRICT_FUNCTIONS, &call.name) => {
            call.arguments.iter().flat_map(|argument| nulling(&argument.value)).collect()
        }
        _ => Vec::new(),
    }
}

/// The names that keep a condition from being true if one of them is NULL.
fn rejecting(condition: &Expr) -> Vec<&[String]> {
    match &condition.kind {
        ExprKind::Is { value, test: Test::Null, negated: true }
        | ExprKind::Is { value, test: Test::True | Test::False, negated: false } => nulling(value),
        ExprKind::AnyElement { value, operator, all: false, .. }
            if is_among(STRICT_OPERATORS, operator) =>
        {
            nulling(value)
        }
        ExprKind::And(operands) => operands.iter().flat_map(rejecting).collect(),
        _ => nulling(condition),
    }
}

impl Writer<'_> {
    /// Writes ` AND ..` for what a guarded conjunct implies. It holds only tests of stored values
    /// for NULL, which cannot fail.
    pub(super) fn imply_not_null(&mut self, conjunct: &Expr) -> Result<()> {
        let (implied, is_any) = self.aside(|writer| writer.not_null(conjunct))?;
        if is_any {
            self.put(" AND ");
            self.out.extend(implied);
        }
        Ok(())
    }

    /// Says whether what it wrote is of use.
    fn not_null(&mut self, condition: &Expr) -> Result<bool> {
        self.put("(");
        let mut is_any = false;
        if let ExprKind::Or(operands) = &condition.kind {
            is_any = true;
            for (index, operand) in operands.iter().enumerate() {
                self.put(if index > 0 { " OR " } else { "" });
                is_any &= self.not_null(operand)?;
            }
        }
        for parts in rejecting(condition) {
            let (name, (class, _)) = self.aside(|writer| writer.name(parts))?;
            // A named type may be a composite, whose `IS NOT NULL` asks more.
            if matches!(class, Class::Column(Some(family)) if !matches!(family, Family::Named(_))) {
                self.put(if is_any { " AND " } else { "" });
                self.out.extend(name);
                self.put(" IS NOT NULL");
                is_any = true;
            }
        }
        self.put(")");
        Ok(is_any)
    }
}

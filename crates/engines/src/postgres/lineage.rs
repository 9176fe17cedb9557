//! Turns the rows of `lineage.sql` into relations.

use crate::EngineError;
use crate::lineage::{Definition, Lineage, Relation, RelationName, Syntax, Untraced};

pub(super) fn of(rows: Vec<[String; 7]>) -> Result<Lineage, EngineError> {
    let unreadable =
        |error: serde_json::Error| EngineError::Protocol(error.to_string()).in_catalog();
    let names = |json: &str| -> Result<Vec<RelationName>, EngineError> {
        let pairs: Vec<(String, String)> = serde_json::from_str(json).map_err(unreadable)?;
        Ok(pairs.into_iter().map(|(schema, name)| (None, schema, name)).collect())
    };
    let mut lineage = Lineage::default();
    for [schema, name, sql, columns, reads, parents, function] in rows {
        let columns: Vec<(String, Option<String>)> =
            serde_json::from_str(&columns).map_err(unreadable)?;
        let mut relation = Relation { parents: names(&parents)?, ..Relation::default() };
        let reads = names(&reads)?;
        if !function.is_empty() {
            relation.view = Some(Err(Untraced::OpaqueFunction(function)));
        } else if !sql.is_empty() {
            relation.view = Some(
                Definition::read(&sql, Syntax::Standard).map(|definition| (definition, reads)),
            );
        }
        for (column, expression) in columns {
            match expression.map(|sql| Definition::read(&sql, Syntax::Standard)) {
                Some(Ok(expression)) => relation.generated.push((column.clone(), expression)),
                Some(Err(reason)) => relation.view = Some(Err(reason)),
                None => {}
            }
            relation.columns.push(column);
        }
        lineage.relations.insert((None, schema, name), relation);
    }
    Ok(lineage)
}

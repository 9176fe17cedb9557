//! Turns the rows of `lineage.sql` into relations.

use crate::lineage::{Definition, Lineage, Name, Relation, Syntax};

pub(super) fn of(rows: Vec<[String; 7]>) -> Result<Lineage, String> {
    let unreadable =
        |error: serde_json::Error| format!("cannot read PostgreSQL's catalog: {error}");
    let names = |json: &str| -> Result<Vec<Name>, String> {
        let pairs: Vec<(String, String)> = serde_json::from_str(json).map_err(unreadable)?;
        Ok(pairs.into_iter().map(|(schema, name)| (None, schema, name)).collect())
    };
    let mut lineage = Lineage::default();
    for [schema, name, sql, columns, reads, parents, function] in rows {
        let columns: Vec<(String, Option<String>)> =
            serde_json::from_str(&columns).map_err(unreadable)?;
        let (mut relation, reads) =
            (Relation { parents: names(&parents)?, ..Relation::default() }, names(&reads)?);
        if !function.is_empty() {
            relation.view = Some(Err(format!("it calls `{function}`, which may read any table")));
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

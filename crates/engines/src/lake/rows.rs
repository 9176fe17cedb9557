//! An engine's pages as Arrow batches, one page at a time.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::value::{Type, Value, fit_integer, to_array};
use policy_compiler::arrow::array::{RecordBatch, RecordBatchOptions};
use policy_compiler::arrow::datatypes::{Field, Schema};
use policy_compiler::{EngineSql, Lake};

use super::client::{Cell, Client, Fault};
use crate::engine::queue::{Claim, Queue};

pub(super) fn batches(
    client: Arc<dyn Client>,
    queue: Queue,
    Claim { user, lasting, pool_timeout }: Claim<'_>,
    sql: EngineSql,
    types: Vec<Type>,
) -> BoxStream<'static, Result<RecordBatch, SqlError>> {
    let user = user.to_owned();
    let started = async move {
        let turn = queue.turn(Claim { user: &user, lasting, pool_timeout }).await?;
        let pages = client.start(&sql).await.map_err(reported)?;
        Ok::<_, SqlError>(stream::try_unfold(
            (pages, types, turn),
            |(mut pages, types, turn)| async move {
                let Some(page) = pages.next().await.map_err(reported)? else { return Ok(None) };
                Ok(Some((batch(page, &types)?, (pages, types, turn))))
            },
        ))
    };
    stream::once(started).try_flatten().boxed()
}

pub(super) fn reported(fault: Fault) -> SqlError {
    if fault.state == SqlState::CONNECTION_FAILURE {
        tracing::warn!(error = %fault.message.escape_debug(), "the engine is out of reach");
    }
    fault.for_client()
}

fn misshapen() -> SqlError {
    SqlError::new(SqlState::PROTOCOL_VIOLATION, "the engine's reply does not fit the query")
}

fn value(cell: Option<Cell>, ty: &Type) -> Result<Value, SqlError> {
    match cell.ok_or_else(misshapen)? {
        Cell::Null => Ok(Value::Null),
        Cell::Bool(truth) if *ty == Type::Bool => Ok(Value::Bool(truth)),
        Cell::Int(number) if ty.is_integer() => fit_integer(number.into(), ty),
        Cell::Float(number) if ty.is_float() => Ok(Value::Float(number)),
        Cell::Text(text) if *ty == Type::Text => Ok(Value::Text(text)),
        Cell::Text(text) => Lake::read(&text, ty),
        _ => Err(misshapen()),
    }
}

fn batch(page: Vec<Vec<Cell>>, types: &[Type]) -> Result<RecordBatch, SqlError> {
    let options = RecordBatchOptions::new().with_row_count(Some(page.len()));
    let mut rows: Vec<_> = page.into_iter().map(Vec::into_iter).collect();
    let column = |ty| {
        to_array(rows.iter_mut().map(|row| value(row.next(), ty)).collect::<Result<_, _>>()?, ty)
    };
    let arrays = types.iter().map(column).collect::<Result<_, _>>()?;
    let fields: Vec<Field> = types.iter().map(|ty| Field::new("", ty.arrow(), true)).collect();
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
        .map_err(|_| misshapen())
}

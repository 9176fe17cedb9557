//! A table's stored rows, straight from its scan.

use datafusion::catalog::TableProvider;
use datafusion::execution::SessionState;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use pactgate_contract::table::TableColumn;
use pactgate_engines::engine::{RawRead, Sink};
use pactgate_sql::error::SqlError;
use pactgate_sql::value::{Value, Zone};

pub(crate) async fn read(
    provider: &dyn TableProvider,
    state: &SessionState,
    read: RawRead<'_>,
    sink: Sink<'_>,
) -> Result<(), SqlError> {
    let columns = read.columns.unwrap_or_default();
    let schema = provider.schema();
    let is_wanted =
        |index: &usize| columns.iter().any(|column| column.name == *schema.field(*index).name());
    let projection = (0..schema.fields().len()).filter(is_wanted).collect();
    let plan = provider.scan(state, Some(&projection), &[], None).await?;
    let mut batches = execute_stream(plan, state.task_ctx())?;
    let mut count = 0;
    while let Some(batch) = batches.try_next().await? {
        count += batch.num_rows();
        let cell = |column: &TableColumn, row| {
            let array = batch.column_by_name(&column.name);
            let array = array.ok_or_else(|| SqlError::unsupported("a column that has gone"))?;
            let value = Value::from_array(array, row, &column.ty)?;
            Ok((!value.is_null()).then(|| value.to_text(&column.ty, Zone::UTC)))
        };
        for row in (0..batch.num_rows()).filter(|_| read.columns.is_some()) {
            let cells = columns.iter().map(|column| cell(column, row));
            sink(&cells.collect::<Result<Vec<_>, SqlError>>()?);
        }
    }
    if read.columns.is_none() {
        sink(&[Some(count.to_string())]);
    }
    Ok(())
}

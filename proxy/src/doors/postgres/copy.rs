//! `COPY ... TO STDOUT`: a governed query whose rows leave in another form.

use pactgate_engines::engine::{Arguments, Cursor, Failure};
use pactgate_sql::syntax::{CopyFormat, CopyOptions};

use super::Session;
use super::copier::Copier;
use super::portal::Prepared;
use super::replies::Replies;
use super::sink::Delivery;
use crate::gateway::{Step, encoding_named};

impl Session {
    pub(super) async fn copy_out(
        &mut self,
        prepared: &Prepared,
        options: &CopyOptions,
        mut arguments: Arguments,
    ) -> Result<(), Failure> {
        let columns = self.promise(prepared).await?.columns;
        let named = options.encoding.as_deref().map(encoding_named).transpose()?;
        let encoding = match named {
            Some((_, encoding)) if options.format != CopyFormat::Binary => encoding,
            _ => self.encoding(),
        };
        let copier = Copier::new(options, &columns, encoding)?;
        let governed = self.governed(prepared).await?;
        arguments.result_formats = vec![i16::from(copier.is_binary())];
        copier.begin(&mut self.wire.output);
        let job = prepared.job(&governed);
        let step = Step::Open(&arguments);
        let formats = &arguments.result_formats;
        let (_, rows) =
            self.run(job, step, Cursor::default(), Delivery::Copied(&copier), formats).await?;
        copier.end(&mut self.wire.output, rows);
        self.wire.complete(format!("COPY {rows}"));
        Ok(())
    }
}

//! All that must be known about one version of a file before its rows can be served.

use std::path::Path;

use pactgate_contract::csv::Record;
use pactgate_contract::odcs::DateOptions;
use pactgate_sql::value::{Type, Value};

use super::Options;
use super::evidence::{Evidence, SpellingError};
use super::header::{self, Header};
use super::rows::Rows;
use super::text::{OpenFile, Version};
use crate::source::cell::{self, Calendar, Spelling};
use crate::source::{TableError, Wanted};

#[derive(Debug)]
pub(crate) struct Layout {
    pub version: Version,
    pub header: Header,
    /// The wanted columns that the file has, in the order wanted.
    pub columns: Vec<CsvColumn>,
}

#[derive(Debug)]
pub(crate) struct CsvColumn {
    pub name: String,
    pub ty: Type,
    pub dates: DateOptions,
    position: usize,
    spelling: Spelling,
}

impl CsvColumn {
    pub(crate) fn read(&self, path: &Path, record: &Record) -> Result<Value, TableError> {
        cell::read(record.field(self.position), &self.ty, &self.spelling)
            .map_err(|problem| TableError::cell(path, record.line, &self.name, problem))
    }

    fn error(&self, path: &Path, error: SpellingError) -> TableError {
        TableError::cell(path, error.line(), &self.name, error.to_string())
    }
}

impl Layout {
    /// Checks the whole file, unless a wanted column is missing. That is the error to report
    /// then, since the row taken for the header may not be one.
    pub(crate) fn detect(
        source: &OpenFile<'_>,
        wanted: &[Wanted],
        options: &Options,
    ) -> Result<Self, TableError> {
        let version = source.version()?;
        let header = header::find(source, wanted, options)?;
        let mut columns = Vec::new();
        for Wanted { name, declared, dates } in wanted {
            if let Some(position) = header.position(source, name, wanted)? {
                let name = name.clone();
                let ty = declared.clone().unwrap_or(Type::Text);
                let mut spelling = Spelling::default();
                if matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz) {
                    spelling.calendar = Calendar::new(dates).map_err(|problem| {
                        TableError::cell(source.path, header.record.line, &name, problem)
                    })?;
                }
                columns.push(CsvColumn { name, ty, position, spelling, dates: dates.clone() });
            }
        }
        let mut layout = Self { version, header, columns };
        if layout.columns.len() == wanted.len() {
            layout.settle(source, options)?;
            layout.validate(source)?;
        }
        Ok(layout)
    }

    fn settle(&mut self, source: &OpenFile<'_>, options: &Options) -> Result<(), TableError> {
        let mut evidence: Vec<Evidence> = self
            .columns
            .iter()
            .map(|column| {
                Evidence::new(column.ty.clone(), column.spelling.calendar.clone(), options)
            })
            .collect();
        if evidence.iter().any(Evidence::is_needed) {
            let mut rows = Rows::new(source, &self.header)?;
            while let Some(record) = rows.read()? {
                for (column, evidence) in self.columns.iter().zip(&mut evidence) {
                    let cell = record.field(column.position);
                    evidence
                        .add(cell, record.line)
                        .map_err(|error| column.error(source.path, error))?;
                }
            }
        }
        for (column, evidence) in self.columns.iter_mut().zip(evidence) {
            let settled = evidence.settle(self.header.delimiter);
            let (ty, spelling) = settled.map_err(|error| column.error(source.path, error))?;
            column.ty = ty;
            column.spelling = spelling;
        }
        Ok(())
    }

    fn validate(&self, source: &OpenFile<'_>) -> Result<(), TableError> {
        let mut rows = Rows::new(source, &self.header)?;
        while let Some(record) = rows.read()? {
            for column in &self.columns {
                column.read(source.path, record)?;
            }
        }
        Ok(())
    }
}

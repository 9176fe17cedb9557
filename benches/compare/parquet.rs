//! TPC-H's tables as Parquet files, with the types of tests/data/tpch.sql.

use std::fmt::{Display, Write};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, Int32Array, Int64Array, RecordBatch, StringBuilder,
};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use tpchgen::dates::TPCHDate;
use tpchgen::decimal::TPCHDecimal;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};

const ROW_GROUP: usize = 1 << 17;

fn key<'a>(values: impl Iterator<Item = &'a i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values.copied()))
}

fn integer<'a>(values: impl Iterator<Item = &'a i32>) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(values.copied()))
}

fn hundredths(values: impl Iterator<Item = i64>) -> ArrayRef {
    let array = Decimal128Array::from_iter_values(values.map(i128::from));
    Arc::new(array.with_precision_and_scale(12, 2).unwrap())
}

fn decimal<'a>(values: impl Iterator<Item = &'a TPCHDecimal>) -> ArrayRef {
    hundredths(values.map(|value| value.0))
}

/// A decimal that the generator gives as a whole number.
fn quantity<'a>(values: impl Iterator<Item = &'a i64>) -> ArrayRef {
    hundredths(values.map(|value| value * 100))
}

fn date<'a>(values: impl Iterator<Item = &'a TPCHDate>) -> ArrayRef {
    Arc::new(Date32Array::from_iter_values(values.map(TPCHDate::to_unix_epoch)))
}

fn text(values: impl Iterator<Item = impl Display>) -> ArrayRef {
    let mut builder = StringBuilder::new();
    for value in values {
        write!(builder, "{value}").unwrap();
        // Ends the value that was just written.
        builder.append_value("");
    }
    Arc::new(builder.finish())
}

fn write_table<Row>(
    path: &Path,
    mut rows: impl Iterator<Item = Row>,
    columns: impl Fn(&[Row]) -> Vec<(&'static str, ArrayRef, bool)>,
) {
    let batch = |rows: &[Row]| RecordBatch::try_from_iter_with_nullable(columns(rows)).unwrap();
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP))
        .build();
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch(&[]).schema(), Some(properties)).unwrap();
    loop {
        let some: Vec<Row> = rows.by_ref().take(8192).collect();
        if some.is_empty() {
            break;
        }
        writer.write(&batch(&some)).unwrap();
    }
    writer.close().unwrap();
}

fn write_tables(folder: &Path, scale: f64) {
    // Each column is a field of the generator's rows, with the function that makes its array.
    macro_rules! table {
        ($name:literal, $generator:ident, { $($column:ident: $array:ident),* $(,)? }) => {
            write_table(
                &folder.join(concat!($name, ".parquet")),
                $generator::new(scale, 1, 1).iter(),
                |rows| vec![$(
                    (stringify!($column), $array(rows.iter().map(|row| &row.$column)), true)
                ),*],
            )
        };
    }
    table!("region", RegionGenerator, { r_regionkey: key, r_name: text, r_comment: text });
    table!("nation", NationGenerator, {
        n_nationkey: key, n_name: text, n_regionkey: key, n_comment: text,
    });
    table!("part", PartGenerator, {
        p_partkey: key, p_name: text, p_mfgr: text, p_brand: text, p_type: text, p_size: integer,
        p_container: text, p_retailprice: decimal, p_comment: text,
    });
    table!("supplier", SupplierGenerator, {
        s_suppkey: key, s_name: text, s_address: text, s_nationkey: key, s_phone: text,
        s_acctbal: decimal, s_comment: text,
    });
    table!("partsupp", PartSuppGenerator, {
        ps_partkey: key, ps_suppkey: key, ps_availqty: integer, ps_supplycost: decimal,
        ps_comment: text,
    });
    table!("customer", CustomerGenerator, {
        c_custkey: key, c_name: text, c_address: text, c_nationkey: key, c_phone: text,
        c_acctbal: decimal, c_mktsegment: text, c_comment: text,
    });
    table!("orders", OrderGenerator, {
        o_orderkey: key, o_custkey: key, o_orderstatus: text, o_totalprice: decimal,
        o_orderdate: date, o_orderpriority: text, o_clerk: text, o_shippriority: integer,
        o_comment: text,
    });
    table!("lineitem", LineItemGenerator, {
        l_orderkey: key, l_partkey: key, l_suppkey: key, l_linenumber: integer,
        l_quantity: quantity, l_extendedprice: decimal, l_discount: decimal, l_tax: decimal,
        l_returnflag: text, l_linestatus: text, l_shipdate: date, l_commitdate: date,
        l_receiptdate: date, l_shipinstruct: text, l_shipmode: text, l_comment: text,
    });
}

/// The folder of the tables at this scale, within `parent`. It is made if it is missing.
pub fn tpch(parent: &Path, scale: f64) -> PathBuf {
    let folder = parent.join(format!("tpch-{scale}"));
    if !folder.exists() {
        // It is renamed last, so that a run that was cut short starts again.
        let partial = parent.join(format!("tpch-{scale}-partial"));
        std::fs::create_dir_all(&partial).unwrap();
        write_tables(&partial, scale);
        std::fs::rename(&partial, &folder).unwrap();
    }
    folder
}

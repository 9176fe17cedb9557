//! The rows of `pg_catalog`. A relation that is not named here is empty.

use super::Catalog;
use super::built_in::TypeEntry;
use super::model::{ColumnEntry, DATABASE_OID, Key, Model, OWNER, TableEntry, USER_OID};
use super::row::{Row, row};

pub(super) const PG_CLASS: u32 = 1259;
const HEAP: u32 = 2;
const BTREE: u32 = 403;

pub(super) fn rows(catalog: &Catalog, relation: &str) -> Vec<Row> {
    let model = catalog.model.as_ref();
    let user = &catalog.user;
    let host = catalog.host.iter();
    let setting = |wanted: &str| {
        host.clone()
            .flat_map(|host| host.settings())
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value)
    };
    match relation {
        "pg_namespace" => model
            .schemas
            .iter()
            .map(|(name, oid)| row![oid: oid, nspname: name, nspowner: OWNER.0])
            .collect(),
        "pg_class" => classes(model),
        "pg_attribute" => attributes(model),
        "pg_type" => model.types.iter().map(|ty| type_row(model, ty)).collect(),
        "pg_constraint" => model.keys().map(|(table, key)| constraint(model, table, key)).collect(),
        "pg_index" => model.indexes().map(|(table, key)| index(model, table, key)).collect(),
        "pg_description" => {
            let tables = model.tables.iter().map(|table| (table.oid, 0, &table.description));
            let columns = model
                .columns()
                .map(|(table, column)| (table.oid, column.number, &column.description));
            let described = tables.chain(columns).filter(|(.., text)| text.is_some());
            described
                .map(|(oid, number, text)| {
                    row![
                        objoid: oid, classoid: PG_CLASS, objsubid: number, description: text,
                    ]
                })
                .collect()
        }
        "pg_enum" => {
            let labels = model
                .types
                .iter()
                .flat_map(|ty| (1..).zip(&ty.labels).map(|(order, label)| (ty.oid, order, label)));
            let label = |(oid, (ty, order, label)): (u32, (u32, i32, &String))| {
                row![
                    oid: oid, enumtypid: ty, enumsortorder: f64::from(order), enumlabel: label,
                ]
            };
            (1..).zip(labels).map(label).collect()
        }
        "pg_range" => {
            let multirange = |range: u32| {
                model
                    .types
                    .iter()
                    .find(|ty| ty.kind == "m" && ty.base == range)
                    .map_or(0, |ty| ty.oid)
            };
            let ranges = model.types.iter().filter(|ty| ty.kind == "r");
            ranges
                .map(|ty| {
                    row![
                        rngtypid: ty.oid, rngsubtype: ty.base, rngmultitypid: multirange(ty.oid),
                    ]
                })
                .collect()
        }
        "pg_proc" => {
            let function = |(oid, name): (u32, &String)| {
                row![
                    oid: oid, proname: name, pronamespace: 11, proowner: OWNER.0, prokind: "f",
                ]
            };
            (1..).zip(&model.functions).map(function).collect()
        }
        "pg_tables" => {
            let table = |table: &TableEntry| {
                row![
                    schemaname: table.schema, tablename: table.name, tableowner: OWNER.1,
                    hasindexes: table.primary_key().is_some(), hasrules: false, hastriggers: false,
                    rowsecurity: false,
                ]
            };
            model.tables.iter().map(table).collect()
        }
        "pg_indexes" => {
            let index = |(table, key): (&TableEntry, &Key)| {
                row![
                    schemaname: table.schema, tablename: table.name, indexname: key.name,
                    indexdef: catalog.index_definition(table, key, false),
                ]
            };
            model.indexes().map(index).collect()
        }
        "pg_am" => vec![
            row![oid: HEAP, amname: "heap", amtype: "t"],
            row![oid: BTREE, amname: "btree", amtype: "i"],
        ],
        "pg_collation" => {
            let collation = |(oid, name): (u32, &str)| {
                row![
                    oid: oid, collname: name, collnamespace: 11, collisdeterministic: true,
                    collencoding: -1,
                ]
            };
            [(100, "default"), (950, "C"), (951, "POSIX")].map(collation).into()
        }
        "pg_tablespace" => vec![row![oid: 1663, spcname: "pg_default", spcowner: OWNER.0]],
        "pg_database" => vec![row![
            oid: DATABASE_OID, datname: catalog.database, datdba: OWNER.0, encoding: 6,
            datlocprovider: "c", datallowconn: true, datconnlimit: -1, dattablespace: 1663,
            datcollate: setting("lc_collate"), datctype: setting("lc_ctype"),
        ]],
        "pg_roles" => {
            let role = |(oid, name): (u32, &str)| {
                row![
                    oid: oid, rolname: name, rolsuper: false, rolinherit: true,
                    rolcreaterole: false, rolcreatedb: false, rolcanlogin: oid == USER_OID,
                    rolreplication: false, rolconnlimit: -1, rolbypassrls: false,
                ]
            };
            [OWNER, (USER_OID, user)].map(role).into()
        }
        "pg_user" => vec![row![
            usename: user, usesysid: USER_OID, usecreatedb: false, usesuper: false, userepl: false,
            usebypassrls: false,
        ]],
        "pg_settings" => {
            let setting = |(name, value): (String, String)| {
                row![
                    name: name, setting: value, context: "user", vartype: "string",
                    reset_val: value,
                ]
            };
            host.flat_map(|host| host.settings()).map(setting).collect()
        }
        "pg_stat_activity" => {
            let connection = |pid: i32| {
                row![
                    pid: pid, datid: DATABASE_OID, datname: catalog.database, usesysid: USER_OID,
                    usename: user,
                ]
            };
            host.flat_map(|host| host.processes()).map(connection).collect()
        }
        "pg_timezone_names" => {
            chrono_tz::TZ_VARIANTS.iter().map(|zone| row![name: zone.name()]).collect()
        }
        _ => Vec::new(),
    }
}

fn classes(model: &Model) -> Vec<Row> {
    // -1 is how Postgres says that it has not counted a table's rows.
    let class = |table: &TableEntry| {
        row![
            relnamespace: model.schema(&table.schema), relowner: OWNER.0, reltuples: -1.0,
            relpersistence: "p", relispopulated: true,
        ]
    };
    let tables = model.tables.iter().map(|table| {
        // psql looks for foreign keys only where there are triggers, which is how Postgres enforces
        // them.
        let referenced = model.keys().any(|(from, key)| {
            key.references.as_ref().is_some_and(|(to, _)| table.oid == *to || table.oid == from.oid)
        });
        let own = row![
            oid: table.oid, relname: table.name, reltype: table.row_type.first(), relkind: "r",
            relam: HEAP, relnatts: table.columns.len(), relhasindex: table.primary_key().is_some(),
            relhastriggers: referenced, relreplident: "d",
        ];
        [class(table), own].concat()
    });
    let indexes = model.indexes().map(|(table, key)| {
        let own = row![
            oid: key.index_oid, relname: key.name, relkind: "i", relam: BTREE,
            relnatts: key.columns.len(), relreplident: "n",
        ];
        [class(table), own].concat()
    });
    tables.chain(indexes).collect()
}

fn attributes(model: &Model) -> Vec<Row> {
    let attribute = |relation: u32, number: i32, column: &ColumnEntry| {
        let ty = model.ty(column.type_oid).cloned().unwrap_or_default();
        row![
            attrelid: relation, attname: column.name,
            atttypid: column.domain_oid.unwrap_or(column.type_oid), attstattarget: -1,
            attlen: ty.length, attnum: number, attndims: i32::from(ty.category == "A"),
            attcacheoff: -1, atttypmod: column.domain_oid.map_or(column.modifier, |_| -1),
            attbyval: ty.by_value, attalign: "i", attstorage: storage(&ty),
            attnotnull: column.not_null, attislocal: true, attcollation: ty.collation,
        ]
    };
    let indexed = model.indexes().flat_map(|(table, key)| {
        (1..)
            .zip(table.named(&key.columns))
            .map(|(number, column)| attribute(key.index_oid, number, column))
    });
    model
        .columns()
        .map(|(table, column)| attribute(table.oid, column.number, column))
        .chain(indexed)
        .collect()
}

fn storage(ty: &TypeEntry) -> &'static str {
    match (ty.length, ty.name.as_str()) {
        (0.., _) => "p",
        (_, "numeric") => "m",
        _ => "x",
    }
}

fn type_row(model: &Model, ty: &TypeEntry) -> Row {
    row![
        oid: ty.oid, typname: ty.name, typnamespace: model.schema(&ty.schema), typowner: OWNER.0,
        typlen: ty.length, typbyval: ty.by_value, typtype: ty.kind, typcategory: ty.category,
        typispreferred: ty.preferred, typisdefined: true,
        typdelim: if ty.name.ends_with("box") { ";" } else { "," }, typrelid: ty.relation,
        typelem: ty.element, typarray: ty.array, typinput: ty.input, typreceive: ty.receive,
        typoutput: paired(&ty.input, "in", "out"), typsend: paired(&ty.receive, "recv", "send"),
        typalign: "i", typstorage: storage(ty),
        typbasetype: if ty.kind == "d" { ty.base } else { 0 }, typtypmod: -1,
        typcollation: ty.collation,
    ]
}

fn paired(function: &str, suffix: &str, other: &str) -> String {
    function
        .strip_suffix(suffix)
        .map_or_else(|| function.to_owned(), |stem| format!("{stem}{other}"))
}

fn constraint(model: &Model, table: &TableEntry, key: &Key) -> Row {
    let common = row![
        oid: key.oid, conname: key.name, connamespace: model.schema(&table.schema),
        convalidated: true, conenforced: true, conrelid: table.oid, conislocal: true,
        connoinherit: true, conkey: key.columns,
    ];
    let own = match &key.references {
        None => {
            row![
                contype: "p", conindid: key.index_oid, confupdtype: " ", confdeltype: " ",
                confmatchtype: " ",
            ]
        }
        Some((other, columns)) => {
            let index = model
                .table(*other)
                .and_then(TableEntry::primary_key)
                .map_or(0, |key| key.index_oid);
            row![
                contype: "f", conindid: index, confrelid: other, confkey: columns, confupdtype: "a",
                confdeltype: "a", confmatchtype: "s",
            ]
        }
    };
    [common, own].concat()
}

fn index(model: &Model, table: &TableEntry, key: &Key) -> Row {
    let vector = |item: &dyn Fn(&ColumnEntry) -> i64| {
        table
            .named(&key.columns)
            .into_iter()
            .map(|column| item(column).to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let collation =
        |column: &ColumnEntry| model.ty(column.type_oid).map_or(0, |ty| ty.collation.into());
    row![
        indexrelid: key.index_oid, indrelid: table.oid, indnatts: key.columns.len(),
        indnkeyatts: key.columns.len(), indisunique: true, indisprimary: true, indimmediate: true,
        indisvalid: true, indisready: true, indislive: true,
        indkey: vector(&|column| column.number.into()), indcollation: vector(&collation),
        indclass: vector(&|_| 0), indoption: vector(&|_| 0),
    ]
}

//! What Postgres's catalog says of each type: its name, its oids and its size.

use std::fmt;
use std::sync::LazyLock;

use super::{OidKind, RECORD_OID, SystemType, Type};

/// The scalar types that a table's column can have.
const COLUMN_TYPES: [Type; 17] = [
    Type::Bool,
    Type::Int2,
    Type::Int4,
    Type::Int8,
    Type::Float4,
    Type::Float8,
    Type::Numeric(None),
    Type::Text,
    Type::Bytea,
    Type::Date,
    Type::Time,
    Type::Timestamp,
    Type::TimestampTz,
    Type::Interval,
    Type::Uuid,
    Type::Json,
    Type::Jsonb,
];

/// Every built-in type that is not an array.
static BUILT_IN: LazyLock<Vec<Type>> = LazyLock::new(|| {
    use {OidKind as Kind, SystemType as System};
    let oids = [
        Kind::Oid,
        Kind::Xid,
        Kind::Cid,
        Kind::Class,
        Kind::Type,
        Kind::Proc,
        Kind::Procedure,
        Kind::Oper,
        Kind::Operator,
        Kind::Namespace,
        Kind::Role,
        Kind::Collation,
        Kind::Config,
        Kind::Dictionary,
    ];
    let system = [
        System::Acl,
        System::NodeTree,
        System::Lsn,
        System::Inet,
        System::Tid,
        System::Xid8,
        System::Void,
        System::Cstring,
        System::AnyArray,
        System::Snapshot,
        System::TxidSnapshot,
        System::Ndistinct,
        System::Dependencies,
        System::McvList,
        System::Statistic,
    ];
    let mut types = COLUMN_TYPES.to_vec();
    types.extend([Type::Varchar, Type::Bpchar, Type::Name, Type::Char, Type::Bit, Type::Varbit]);
    types.extend([Type::int2vector(), Type::oidvector(), Type::record(Vec::new())]);
    types.extend(oids.map(Type::Oid));
    types.extend(system.map(Type::System));
    types
});

/// The built-in type with this `pg_type.typname`. A domain of `information_schema` gives its base.
pub fn type_named(name: &str) -> Option<Type> {
    let scalar = |name: &str| {
        BUILT_IN.iter().find(|ty| ty.entry().name == name).cloned().or_else(|| domain(name))
    };
    match name.strip_prefix('_') {
        Some(element) => scalar(element).filter(|ty| ty.entry().array_oid != 0).map(Type::array_of),
        None => scalar(name),
    }
}

/// The built-in type with this oid.
pub fn type_of_oid(oid: u32) -> Option<Type> {
    find_oid(&BUILT_IN, oid)
}

/// Whether naming this type makes a query a catalog query.
pub fn is_type(schema: Option<&str>, name: &str) -> bool {
    match schema {
        Some("information_schema") => domain(name).is_some(),
        None | Some("pg_catalog") => {
            name.starts_with("reg") && type_named(name).is_some_and(|ty| ty.is_reference())
        }
        Some(_) => false,
    }
}

fn domain(name: &str) -> Option<Type> {
    match name {
        "cardinal_number" => Some(Type::Int4),
        "sql_identifier" => Some(Type::Name),
        "character_data" | "yes_or_no" => Some(Type::Varchar),
        "time_stamp" => Some(Type::TimestampTz),
        _ => None,
    }
}

fn find_oid(scalars: &[Type], oid: u32) -> Option<Type> {
    scalars.iter().find_map(|scalar| match scalar.entry() {
        entry if entry.oid == oid => Some(scalar.clone()),
        entry if entry.array_oid == oid && oid != 0 => Some(Type::array_of(scalar.clone())),
        _ => None,
    })
}

/// The facts of a type that is not an array. `array_oid` is 0 if it has no array type.
struct Entry<'a> {
    name: &'a str,
    oid: u32,
    array_oid: u32,
    size: i16,
}

impl Type {
    /// Its oid in Postgres. A type that only the engine understands has that of `text`.
    pub fn oid(&self) -> u32 {
        if self.is_array_type() { self.entry().array_oid } else { self.entry().oid }
    }

    /// The type of a column with this oid; `name`, `bpchar` and `varchar` are read as `text`.
    pub fn from_oid(oid: u32) -> Option<Type> {
        match oid {
            19 | 1042 | 1043 => Some(Self::Text),
            1003 | 1014 | 1015 => Some(Self::array_of(Self::Text)),
            _ => find_oid(&COLUMN_TYPES, oid),
        }
    }

    /// Its `pg_type.typlen`: a size in bytes, or a negative number where that varies.
    pub fn size(&self) -> i16 {
        if self.is_array_type() { -1 } else { self.entry().size }
    }

    /// Its `pg_type.typname`, such as `int4` or `_text`.
    pub fn catalog_name(&self) -> String {
        format!("{}{}", if self.is_array_type() { "_" } else { "" }, self.entry().name)
    }

    /// The type of a column with this `pg_type.typname`; `varchar` and `name` are read as `text`.
    pub fn from_catalog_name(name: &str) -> Option<Type> {
        match name {
            "varchar" | "name" => Some(Self::Text),
            _ => COLUMN_TYPES.into_iter().find(|scalar| scalar.entry().name == name),
        }
    }

    /// The oid by which a binary array names its elements. An array of any rows is a `record[]`.
    pub(super) fn oid_as_element(&self) -> u32 {
        if self.fields().is_some() { RECORD_OID } else { self.oid() }
    }

    /// A vector has elements too, but is a type with a name of its own.
    fn is_array_type(&self) -> bool {
        matches!(self, Self::Array(_) | Self::ZeroBased(_))
    }

    /// The entry of this type or, for an array, of its elements.
    fn entry(&self) -> Entry<'_> {
        let (name, oid, array_oid, size) = match self {
            Self::Bool => ("bool", 16, 1000, 1),
            Self::Int2 => ("int2", 21, 1005, 2),
            Self::Int4 => ("int4", 23, 1007, 4),
            Self::Int8 => ("int8", 20, 1016, 8),
            Self::Float4 => ("float4", 700, 1021, 4),
            Self::Float8 => ("float8", 701, 1022, 8),
            Self::Numeric(_) => ("numeric", 1700, 1231, -1),
            Self::Text => ("text", 25, 1009, -1),
            Self::Varchar => ("varchar", 1043, 1015, -1),
            Self::Bpchar => ("bpchar", 1042, 1014, -1),
            Self::Name => ("name", 19, 1003, 64),
            Self::Char => ("char", 18, 1002, 1),
            Self::Bit => ("bit", 1560, 1561, -1),
            Self::Varbit => ("varbit", 1562, 1563, -1),
            Self::Bytea => ("bytea", 17, 1001, -1),
            Self::Date => ("date", 1082, 1182, 4),
            Self::Time => ("time", 1083, 1183, 8),
            Self::Timestamp => ("timestamp", 1114, 1115, 8),
            Self::TimestampTz => ("timestamptz", 1184, 1185, 8),
            Self::Interval => ("interval", 1186, 1187, 16),
            Self::Uuid => ("uuid", 2950, 2951, 16),
            Self::Json => ("json", 114, 199, -1),
            Self::Jsonb => ("jsonb", 3802, 3807, -1),
            Self::Oid(OidKind::Oid) => ("oid", 26, 1028, 4),
            Self::Oid(OidKind::Xid) => ("xid", 28, 1011, 4),
            Self::Oid(OidKind::Cid) => ("cid", 29, 1012, 4),
            Self::Oid(OidKind::Class) => ("regclass", 2205, 2210, 4),
            Self::Oid(OidKind::Type) => ("regtype", 2206, 2211, 4),
            Self::Oid(OidKind::Proc) => ("regproc", 24, 1008, 4),
            Self::Oid(OidKind::Procedure) => ("regprocedure", 2202, 2207, 4),
            Self::Oid(OidKind::Oper) => ("regoper", 2203, 2208, 4),
            Self::Oid(OidKind::Operator) => ("regoperator", 2204, 2209, 4),
            Self::Oid(OidKind::Namespace) => ("regnamespace", 4089, 4090, 4),
            Self::Oid(OidKind::Role) => ("regrole", 4096, 4097, 4),
            Self::Oid(OidKind::Collation) => ("regcollation", 4191, 4192, 4),
            Self::Oid(OidKind::Config) => ("regconfig", 3734, 3735, 4),
            Self::Oid(OidKind::Dictionary) => ("regdictionary", 3769, 3770, 4),
            Self::System(SystemType::Acl) => ("aclitem", 1033, 1034, 12),
            Self::System(SystemType::NodeTree) => ("pg_node_tree", 194, 0, -1),
            Self::System(SystemType::Lsn) => ("pg_lsn", 3220, 3221, 8),
            Self::System(SystemType::Inet) => ("inet", 869, 1041, -1),
            Self::System(SystemType::Tid) => ("tid", 27, 1010, 6),
            Self::System(SystemType::Xid8) => ("xid8", 5069, 271, 8),
            Self::System(SystemType::Void) => ("void", 2278, 0, 4),
            Self::System(SystemType::Cstring) => ("cstring", 2275, 1263, -2),
            Self::System(SystemType::AnyArray) => ("anyarray", 2277, 0, -1),
            Self::System(SystemType::Snapshot) => ("pg_snapshot", 5038, 5039, -1),
            Self::System(SystemType::TxidSnapshot) => ("txid_snapshot", 2970, 2949, -1),
            Self::System(SystemType::Ndistinct) => ("pg_ndistinct", 3361, 0, -1),
            Self::System(SystemType::Dependencies) => ("pg_dependencies", 3402, 0, -1),
            Self::System(SystemType::McvList) => ("pg_mcv_list", 5017, 0, -1),
            Self::System(SystemType::Statistic) => ("pg_statistic", 10029, 10028, -1),
            Self::Vector(element) if **element == Self::Int2 => ("int2vector", 22, 1006, -1),
            Self::Vector(_) => ("oidvector", 30, 1013, -1),
            Self::Record(record) => (record.name.as_str(), record.oid, 2287, -1),
            Self::Other(other) => (other.name.as_str(), 25, 1009, -1),
            Self::Array(element) | Self::ZeroBased(element) => return element.entry(),
        };
        Entry { name, oid, array_oid, size }
    }
}

/// As Postgres's messages spell it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Array(element) | Self::ZeroBased(element) => return write!(f, "{element}[]"),
            Self::Bool => "boolean",
            Self::Int2 => "smallint",
            Self::Int4 => "integer",
            Self::Int8 => "bigint",
            Self::Float4 => "real",
            Self::Float8 => "double precision",
            Self::Varchar => "character varying",
            Self::Bpchar => "character",
            Self::Char => "\"char\"",
            Self::Varbit => "bit varying",
            Self::Time => "time without time zone",
            Self::Timestamp => "timestamp without time zone",
            Self::TimestampTz => "timestamp with time zone",
            _ => self.entry().name,
        })
    }
}

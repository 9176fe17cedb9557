use std::collections::BTreeMap;

use chrono::DateTime;
use pactgate_contract::odcs::{Contract, Follows};
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_contract::table::{ForeignKey, Table, TableColumn};
use pactgate_sql::value::Type;

use super::{Datum, Evaluator, ForeignKeys, KeySet, Lookups, Stored, Term};

/// A condition's value on a Monday at 09:30 UTC, through MCP and with no purpose.
fn truth(sql: &str) -> Option<Datum> {
    let time = DateTime::parse_from_rfc3339("2026-03-02T09:30:00Z").unwrap().to_utc();
    let session = Session { purpose: None, door: Door::Mcp, time };
    let principal = Principal::new("ana", &["staff"]);
    let mut evaluator = Evaluator::new(&principal, &BTreeMap::new(), &session);
    evaluator.value(&Term::parse(sql).ok()?, None, &Lookups::new()).ok()
}

#[test]
fn conditions_on_the_session_and_the_clock_have_postgres_meaning() {
    for (sql, due) in [
        ("session.purpose IS DISTINCT FROM 'fraud' AND session.door = 'sql'", Some(false)),
        ("false AND session.purpose IS DISTINCT FROM 'fraud' OR true", Some(true)),
        ("NOT session.purpose IS NOT DISTINCT FROM NULL OR session.door = 'mcp'", Some(true)),
        ("true IS DISTINCT FROM 1 = 2", None),
        ("now() < '2026-03-02T10:00:00+02:00'", Some(false)),
        ("extract(isodow FROM now()) = 1 AND extract(hour FROM now()) = 9", Some(true)),
        ("tagged('tenant') = 1", None),
    ] {
        assert_eq!(truth(sql), due.map(Datum::Bool), "{sql}");
    }
}

#[test]
fn a_key_is_found_by_its_value_and_never_by_null() {
    let mut keys = KeySet::default();
    let text = |text: &str| Datum::Text(text.to_owned());
    keys.insert(&[Datum::Int(10), text("a")], &[0, 1]).unwrap();
    keys.insert(&[Datum::Int(20), Datum::Null], &[0, 1]).unwrap();
    let ten = Datum::parse("10.0", &Type::Numeric(None)).unwrap();
    assert!(keys.contains(&[text("a"), ten], &[1, 0]));
    assert!(!keys.contains(&[Datum::Int(10), text("b")], &[0, 1]));
    assert!(!keys.contains(&[Datum::Int(20), Datum::Null], &[0, 1]));
}

#[test]
fn the_chain_is_the_one_shortest_or_else_one_key_back() {
    let schema = [
        ("fee", vec!["rental"]),
        ("rental", vec!["customer", "shop"]),
        ("customer", vec!["address"]),
        ("shop", vec!["address"]),
        ("address", vec![]),
    ];
    let objects = schema.iter().map(|(name, _)| format!("{{name: {name}}}"));
    let objects = Vec::from_iter(objects).join(", ");
    let text = format!("apiVersion: v3.1.0\nstatus: active\nschema: [{objects}]");
    let contract = Contract::read("shop.yaml", text.as_bytes()).0.unwrap();
    let tables = Vec::from_iter(schema.iter().map(|(name, referred)| {
        let columns = referred.iter().chain(&["id"]).map(|name| TableColumn::new(name, Type::Int4));
        let key = |to: &&str| ForeignKey {
            columns: vec![(*to).to_owned()],
            schema: "public".to_owned(),
            table: (*to).to_owned(),
            referenced: vec!["id".to_owned()],
            ..ForeignKey::default()
        };
        let foreign_keys = referred.iter().map(key).collect();
        Table { foreign_keys, ..Table::new("public", name, columns.collect()) }
    }));
    let mut stored = Vec::new();
    for (id, (placed, table)) in contract.placed("public").zip(&tables).enumerate() {
        stored.push(Stored { id, placed, table, columns: &[] });
    }
    let keys = ForeignKeys::of(&stored);
    for (from, to, via, due) in [
        (0, "customer", None, Some("rental customer")),
        (0, "address", None, None),
        (0, "address", Some("rental.shop"), Some("rental shop address")),
        (4, "public.customer", None, Some("customer")),
        (4, "fee", None, None),
    ] {
        let follows =
            Follows { dataset: to.to_owned(), via: Vec::from_iter(via.map(String::from)) };
        let chain = keys.chain(stored[from], &follows).ok();
        let names =
            chain.map(|hops| Vec::from_iter(hops.iter().map(|hop| hop.to.table.name.clone())));
        assert_eq!(names.map(|names| names.join(" ")).as_deref(), due, "{from} to {to}");
    }
}

//! One contract, changed in one place at a time.

use pactgate_sql::functions::Mask;

use super::{Contract, MaskChoice, Pin, Selector};
use crate::document::Diagnostic;

const LOANS: &str = "\
apiVersion: v3.1.0
version: 1.10
status: Active
servers: [{server: library, schema: desk}]
schema:
  - name: loans
    physicalName: loan_rows
    properties:
      - {name: id, physicalType: bigint, primaryKey: true}
      - {name: reader, logicalType: string, classification: ' PII '}
      - name: address
        tags: [postal]
        items: {properties: [{name: street, tags: [Home]}]}
    customProperties:
      - property: pactgate
        value:
          pin: {snapshot: 9007199254740993123}
          grants:
            - name: desk
              roles: [clerk]
              rows: id > 0
              masks:
                Tag:HOME: replace-with-null
                id: {sql: id / 10}
              hide: [classification: pii]
          restrictions:
            - except_roles: [head]
              columns: [id]
";

fn read(text: &str) -> (Contract, Vec<Diagnostic>) {
    let (contract, found) = Contract::read("loans.yaml", text.as_bytes());
    (contract.unwrap_or_else(|| panic!("{found:?}")), found)
}

/// Each case is the old text, the new, the line, a word of the message and a word of the hint.
fn assert_found(text: &str, is_error: bool, cases: &[(&str, &str, usize, &str, &str)]) {
    for &(old, new, line, message, hint) in cases {
        assert!(text.contains(old), "{old}");
        let (_, found) = read(&text.replacen(old, new, 1));
        let shown: Vec<String> = found.iter().map(ToString::to_string).collect();
        let expected = |d: &Diagnostic| {
            (d.is_error(), d.line()) == (is_error, line)
                && d.message.contains(message)
                && d.hint.contains(hint)
        };
        assert!(found.iter().any(expected), "{new}: {shown:#?}");
        assert_eq!(found.iter().any(Diagnostic::is_error), is_error, "{new}: {shown:#?}");
    }
}

#[test]
fn a_sound_contract_is_read_whole() {
    let (contract, found) = read(LOANS);
    assert!(found.is_empty(), "{found:?}");
    assert_eq!((contract.version(), contract.is_served()), (Some("1.10"), true));
    assert_eq!(contract.servers[0].schema.as_deref(), Some("desk"));
    let object = &contract.objects[0];
    assert_eq!(object.properties[0].key_position, Some(1));
    assert_eq!(object.properties[1].classifications, ["pii"]);
    assert_eq!(object.properties[2].tags, ["postal", "home"]);
    let grant = &object.policy.grants[0];
    assert_eq!(grant.masks[0].0.value, Selector::Tag("home".into()));
    assert_eq!(grant.masks[0].1.value, MaskChoice::Named(Mask::ReplaceWithNull));
    assert_eq!(grant.masks[1].1.value, MaskChoice::Sql("id / 10".into()));
    assert_eq!(grant.hide[0].value, Selector::Classification("pii".into()));
    assert_eq!(object.policy.restrictions[0].name, "restriction 1");
    assert_eq!(object.policy.pin.as_ref().unwrap().value, Pin::Snapshot(9007199254740993123));
}

#[test]
fn slips_in_the_block_are_errors() {
    let pin = "snapshot: 9007199254740993123";
    #[rustfmt::skip]
    let cases = [
        ("rows:", "row:", 21, "`row`", "`rows`"),
        ("rows: id > 0", "rows:", 21, "no value", "give"),
        ("rows: id > 0", "rows: ' '", 21, "no value", "give"),
        ("rows: id > 0", "rows: !held", 21, "`!held`", "NOT"),
        ("rows: id > 0", "rows: ! held", 21, "tag", "NOT"),
        ("rows: id > 0", "rows: [id > 0]", 21, "a list", "quotes"),
        ("rows: id > 0", "roles: [head]", 21, "duplicate key `roles`", "keep one"),
        ("rows: id > 0", "except_roles: [head]", 21, "`except_roles`", "restriction"),
        ("roles: [clerk]", "roles: []", 20, "empty", "fill"),
        ("roles: [clerk]", "roles: clerk, head", 20, "one name", "list"),
        ("roles: [clerk]", "when: true", 19, "no `roles`", "public"),
        ("replace-with-null", "md5(id)", 23, "unknown mask `md5(id)`", "{sql:"),
        ("id: {sql: id / 10}", "tag:home: show-last-4", 24, "duplicate", "case"),
        ("[classification: pii]", "['tag:']", 25, "no label", "tag:pii"),
        ("columns: [id]", "when: true", 27, "does nothing", "rows"),
        ("[head]", "[public]", 27, "nobody", "everyone"),
        ("except_roles: [head]", "name: desk", 27, "`desk`", "rename"),
        (pin, "snapshot: 1.5", 17, "`1.5`", "whole number"),
        (pin, "snapshot: 1, tag: q1", 17, "more than one", "keep one"),
        (pin, "timestamp: 2020-01-01", 17, "2020-01-01", "zone"),
        (pin, "timestamp: '2999-01-01T00:00:00Z'", 17, "future", "passed"),
    ];
    assert_found(LOANS, true, &cases);
}

#[test]
fn slips_around_the_block_are_errors() {
    let version = "version: 1.10";
    let root_pin = "customProperties: [{property: pactgate, value: {pin: {tag: q1}}}]";
    let on_column = "customProperties: [{property: pactgate, value: {}}]";
    let second = "columns: [id]\n      - {property: pactgate, value: {grants: []}}";
    #[rustfmt::skip]
    let cases = [
        ("pactgate", "pactgates", 15, "`pactgates`", "`pactgate`"),
        ("pactgate", "PactGate", 15, "`PactGate`", "`pactgate`"),
        ("- property:", "- proprety:", 15, "`proprety`", "`property`"),
        ("- property:", "- name:", 15, "`name`", "`property`"),
        ("- property:", "  property:", 14, "not a list", "- "),
        ("value:", "values:", 16, "`values`", "`value`"),
        ("customProperties", "custom_properties", 14, "`custom_properties`", "customProperties"),
        ("customProperties", "extensions", 15, "not enforced", "customProperties"),
        ("          restrictions", "        restrictions", 26, "`restrictions`", "indent"),
        ("          restrictions", "    restrictions", 26, "`restrictions`", "indent"),
        (version, "pactgate: {grants: []}", 2, "`pactgate`", "customProperties"),
        (version, root_pin, 2, "`pin`", "each object"),
        (version, "status: draft", 3, "duplicate key `status`", "keep one"),
        ("tags: [postal]", on_column, 12, "not enforced", "object"),
        ("columns: [id]", second, 29, "second", "first"),
        ("classification: ' PII '", "clasification: x", 10, "`clasification`", "classification"),
        ("classification: ' PII '", "classification:pii", 10, "classification:pii", "mean"),
        ("' PII '", "{level: pii}", 10, "a mapping", "label"),
        ("tags: [Home]", "Tags: [Home]", 13, "`Tags`", "`tags`"),
        ("[postal]", "postal, home", 12, "one label", "[one, another]"),
        ("[postal]", "[!postal x]", 12, "`!postal`", "quotes"),
        ("        tags:", "      - tags:", 12, "`name`", "`-`"),
        ("physicalName", "physical_name", 7, "`physical_name`", "`physicalName`"),
        ("name: reader", "name: id", 10, "`id`", "merge"),
    ];
    assert_found(LOANS, true, &cases);
}

#[test]
fn harmless_departures_are_warnings() {
    #[rustfmt::skip]
    let cases = [
        ("Active", "draft", 3, "`draft`", "active"),
        ("status: Active", "name: pactgate", 1, "no `status`", "active"),
        ("v3.1.0", "v3.10.0", 1, "`v3.10.0`", "v3.2"),
        ("\nschema:", "\nSchema:", 5, "`Schema`", "`schema`"),
        ("primaryKey: true", "physicalType: int", 9, "duplicate", "last"),
    ];
    assert_found(LOANS, false, &cases);
}

#[test]
fn a_file_without_a_block_is_read_leniently() {
    let (text, _) = LOANS.split_once("    customProperties").unwrap();
    #[rustfmt::skip]
    let cases = [
        ("name: reader", "name: id, clasification: x", 10, "`id`", "merge"),
        ("physicalName", "physical_name", 7, "`physical_name`", "`physicalName`"),
        ("physicalName", "name", 7, "duplicate", "last"),
        ("[postal]", "[{postal: true}]", 12, "a mapping", "label"),
    ];
    assert_found(text, false, &cases);
}

#[test]
fn only_a_mapping_is_a_contract() {
    for text in ["", "- a", "a: [b"] {
        let (contract, found) = Contract::read("f", text.as_bytes());
        assert!(contract.is_none() && found[0].is_error(), "{text}");
    }
}

#[test]
fn foreign_keys_are_read_in_every_notation_and_the_rest_is_skipped() {
    let (contract, found) = read(
        "\
apiVersion: v3.1.0
status: active
schema:
  - name: loans
    properties:
      - name: book
        required: true
        relationships:
          - to: books.isbn
          - to: schema/b/properties/i
          - to: 'shop.yaml#/schema/stock/properties/code'
          - {to: books.isbn, type: lineage}
          - to: books.cover.colour
          - to: isbn
          - nonsense
      - name: copy
    relationships:
      - {type: foreignKey, from: [loans.book, copy], to: [copies.book, copies.number]}
      - {from: [book, copy], to: [copies.book, books.isbn]}
      - {from: [book, copy], to: copies.book}
      - {from: books.isbn, to: copies.book}
  - {id: b, name: books, properties: [{id: i, name: isbn}]}
",
    );
    assert!(found.is_empty(), "{found:?}");
    let loans = &contract.objects[0];
    assert!(loans.properties[0].required && !loans.properties[1].required);
    let keys: Vec<String> = loans
        .relationships
        .iter()
        .map(|key| format!("{} {}({})", key.from.join(","), key.dataset, key.to.join(",")))
        .collect();
    assert_eq!(
        keys,
        [
            "book books(isbn)",
            "book books(isbn)",
            "book stock(code)",
            "book,copy copies(book,number)"
        ]
    );
}

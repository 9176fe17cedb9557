use super::*;
use crate::document::DocumentLimits;
use crate::odcs::{Contract, FieldPath};

const SHOP: &str = "
apiVersion: v3.1.0
status: active
domain: Sales
tags: [shop]
schema:
  - name: customer
    classification: internal
    properties:
      - {name: id}
      - {name: email, classification: pii}
      - {name: a.b}
      - name: profile
        properties:
          - {name: ssn, physicalName: SSN, classification: pii}
          - {name: cards, items: {properties: [{name: number, tags: [card]}]}}
  - {name: fee, tags: [Finance], properties: [{name: id}]}
";

fn contract(text: &str) -> Contract {
    Contract::read("shop.yaml", text.as_bytes()).0.unwrap()
}

fn read(rest: &str) -> (Company, Vec<String>) {
    let text = format!("version: 1\n{rest}");
    let (file, mut found) =
        PolicyFile::read("p/all.yaml", text.as_bytes(), DocumentLimits::default());
    let (company, more) = Company::of(file.into_iter().map(Arc::new).collect());
    found.extend(more);
    (company, found.iter().map(ToString::to_string).collect())
}

fn company(rest: &str) -> Company {
    let (company, found) = read(rest);
    assert_eq!(found, [""; 0]);
    company
}

#[test]
fn a_rule_reaches_datasets_by_name_schema_tag_and_domain() {
    let shop = contract(SHOP);
    for (reach, expected) in [
        ("name: r", "customer fee"),
        ("datasets: '*', except_datasets: [fee]", "customer"),
        ("datasets: [eu.fee]", "fee"),
        ("datasets: [us.fee, us.*]", ""),
        ("datasets: [eu.*]", "customer fee"),
        ("datasets: [TAG:finance]", "fee"),
        ("datasets: [tag: shop]", "customer fee"),
        ("datasets: [domain:sales], except_datasets: [tag:finance]", "customer"),
    ] {
        let company = company(&format!("restrictions: [{{rows: 'false', {reach}}}]"));
        let reached =
            shop.placed("eu").filter(|one| company.rules().any(|rule| one.is_reached_by(rule)));
        let names: Vec<&str> = reached.map(|one| one.object.name.value.as_str()).collect();
        assert_eq!(names.join(" "), expected, "{reach}");
    }
}

#[test]
fn a_mistake_in_a_file_is_located_and_leaves_no_file() {
    for (text, expected) in [
        ("grants: [{roles: [a]}]", ":2:11: the grant `grant 1` has no `datasets`"),
        ("restriction: []", "did you mean `restrictions`?"),
        ("restrictions: [{rows: 'a = = 1'}]", ":2:28: syntax error"),
        ("restrictions: [{rows: 'a = ''${X}'''}]", "a variable cannot"),
        ("restrictions: [{rows: a, until: 2027-01-01T00:00:00Z}]", "cannot have `until`"),
        ("grants: [{roles: a, datasets: t, until: 2027-01-31}]", "a date, a time and a zone"),
        ("masks: {m: {date: mask-alphanum}}", "does not suit `date`"),
        ("masks: {m: {txt: mask-alphanum}}", "did you mean `text`?"),
        ("masks: {show-last-4: {text: mask-alphanum}}", "is a built-in mask"),
        ("restrictions: [{follows: {via: [a]}}]", "`dataset` is missing"),
    ] {
        let (company, found) = read(text);
        assert!(found.len() == 1 && found[0].contains(expected), "{text}: {found:?}");
        assert!(company.files().is_empty(), "{text}");
    }
    let (_, found) = read("masks: {mine: {}}\nrestrictions: [{masks: {a: mien}}]");
    assert!(found[0].contains("`mine` is empty"), "{found:?}");
    let (_, found) = read("masks: {mine: {text: show-last-4}}\nrestrictions: [{masks: {a: mien}}]");
    assert!(found[0].contains("unknown mask `mien` (did you mean `mine`?)"), "{found:?}");
}

#[test]
fn a_selector_that_matches_nowhere_exposes_what_it_may_have_meant() {
    let shop = contract(SHOP);
    let datasets = Vec::from_iter(shop.placed("public"));
    for (text, exposed) in [
        ("restrictions: [{datasets: [custmer], rows: a}]", Some([true, true])),
        ("grants: [{roles: a, datasets: '*', except_datasets: fees}]", Some([true, true])),
        ("grants: [{roles: a, datasets: [fees]}]", Some([false, false])),
        ("restrictions: [{datasets: [fee], hide: [email]}]", Some([false, true])),
        ("restrictions: [{hide: [email, profile.other, tag:card]}]", None),
        ("classifications: [secret]\nrestrictions: [{hide: [classification:secret]}]", None),
    ] {
        let unmatched = company(text).unmatched(&datasets);
        let found = unmatched.first().map(|one| [0, 1].map(|at| one.exposes(datasets[at])));
        assert_eq!(found, exposed, "{text}");
    }
}

#[test]
fn a_label_that_rules_would_miss_is_an_error() {
    let rule = "restrictions: [{datasets: [domain:sales], hide: [classification:pii, tag:tier1]}]";
    for (from, to, more, errors) in [
        ("", "", "", 0),
        ("classification: pii", "classification: pli", "", 2),
        ("classification: pii", "classification: phi", "known_labels: [PHI]", 0),
        ("", "", "classifications: [pii]", 3),
        ("Sales", "sale", "", 1),
        ("[card]", "[tier2]", "", 0),
        ("[card]", "[tier-1]", "", 1),
    ] {
        let shop = contract(&SHOP.replace(from, to));
        let company = company(&format!("{rule}\n{more}"));
        let mut found = Findings::new(&shop.source);
        Labels::of(&company).check(shop.placed("public").next().unwrap(), &mut found);
        assert_eq!(found.finish().len(), errors, "{to} {more}");
    }
}

#[test]
fn a_slip_in_a_contract_without_a_block_is_kept_for_company_rules() {
    for (from, to) in [
        ("email, classification", "email, clasification"),
        ("domain:", "domian:"),
        ("tags: [Finance]", "tag: [Finance]"),
        ("tags: [shop]", "tags: shop, eu"),
    ] {
        let (shop, found) = Contract::read("shop.yaml", SHOP.replace(from, to).as_bytes());
        assert!(!found.iter().any(Diagnostic::is_error), "{to}");
        assert_eq!(shop.unwrap().dormant.len(), 1, "{to}");
    }
    assert!(contract(SHOP).dormant.is_empty());
}

#[test]
fn labels_and_paths_find_their_columns() {
    let shop = contract(SHOP);
    let customer = &shop.objects[0];
    let labels = Vec::from_iter(customer.all().map(|column| column.classifications.join(" ")));
    assert_eq!(labels, ["internal", "pii", "internal", "pii internal"]);
    let path = |keys: &str| Some((3, FieldPath(keys.split(' ').map(str::to_owned).collect())));
    assert_eq!(customer.field_path("profile.cards.number"), path("cards number"));
    assert_eq!(customer.field_path("profile.ssn"), path("SSN"));
    assert_eq!(customer.field_path("profile.ssn.last"), path("SSN last"));
    assert_eq!(customer.field_path("profile.x.y"), path("x y"));
    assert_eq!(customer.field_path("profile..y"), None);
    assert_eq!(customer.field_path("a.b"), None);
}

#[test]
fn an_edit_narrows_only_if_it_can_give_nobody_more() {
    let text = "classifications: [pii]
masks: {personal: {text: mask-alphanum}}
grants: [{name: g, roles: [a, b], datasets: '*', until: '2030-01-01T00:00:00Z'}]
restrictions: [{except_roles: [hr], masks: {email: personal}}, {masks: {email: show-last-4}}]";
    let swapped = "[{masks: {email: show-last-4}}, {except_roles: [hr], masks: {email: personal}}]";
    for (old, new, narrows) in [
        ("name: g", "name: h", true),
        ("[a, b]", "[a]", true),
        ("[a, b]", "[a, b, c]", false),
        ("'*',", "'*', except_datasets: fee,", true),
        ("2030", "2029", true),
        ("2030", "2031", false),
        ("except_roles: [hr], ", "", true),
        ("[hr]", "[hr, it]", false),
        ("restrictions: [", "restrictions: [{rows: 'false'}, ", true),
        (", {masks: {email: show-last-4}}", "", false),
        ("text: mask-alphanum", "text: show-first-4", false),
        ("[pii]", "[pii, pli]", false),
        ("restrictions: ", format!("restrictions: {swapped} # ").as_str(), false),
    ] {
        assert_eq!(company(&text.replace(old, new)).narrows(&company(text)), narrows, "{new}");
    }
}

#[test]
fn a_policy_is_told_from_a_contract() {
    for (text, is_policy) in [
        ("{version: 1, masks: {}}", true),
        ("{restrictions: []}", true),
        ("{classifications: [a]}", false),
        ("{version: 1, apiVersion: v3.1.0, grants: []}", false),
        (SHOP, false),
    ] {
        assert_eq!(PolicyFile::is_mistaken_for(&contract(text)), is_policy, "{text}");
    }
}

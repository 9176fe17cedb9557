# A seed: a policy file for reached.odcs.yaml, with every key.
version: 1
classifications: [pii, restricted]
known_labels: [tenants]
masks:
  personal: {text: show-last-4, uuid: hmac-sha-256, date: truncate-to-year, integer: {sql: "0"}}
grants:
  - {name: staff, roles: [staff], datasets: ["public.*"], except_datasets: [payment]}
  - roles: [auditor]
    datasets: [tag:finance]
    columns: [id, born]
    from: "2020-01-01T00:00:00Z"
    until: "2027-01-31T00:00:00Z"
restrictions:
  - except_roles: [hr]
    datasets: [domain:sales]
    when: session.purpose IS DISTINCT FROM 'fraud'
    masks: {classification:pii: personal, profile.cards.number: show-last-4}
    hide: [classification:restricted]
    by_field: true
  - {datasets: [customer], rows: tagged('tenant') = principal.name}
  - {datasets: [payment], follows: {dataset: customer, via: [rental_id]}}

# `pactgate verify` runs these.
version: 1
expectations:
  - name: an analyst sees the undisputed customers of her region, masked
    as: ana
    query: SELECT id, name FROM customers ORDER BY id
    rows: [[1, Martxxxxxxxxxxx], [2, Joaoxxxxxxxxx]]
  - name: an analyst cannot read cards
    as: ana
    query: SELECT card FROM customers
    error: 42703
  - name: an analyst without a region sees nobody
    as: {roles: [analyst]}
    query: TABLE customers
    count: 0

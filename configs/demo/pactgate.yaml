# The shop that `pactgate demo` serves: CSV files and an Iceberg table on the embedded engine.
listen: 127.0.0.1:6543
mask_key: only-for-the-demo-so-not-a-secret

databases:
  shop:
    engine: embedded
    path: data
    contracts: contracts

policies: policies

roles: [analyst, partner, auditor, legal]
attributes:
  region: text
  clearance: integer

users:
  ana: {password: demo, roles: [analyst], attributes: {region: EU}}
  ben: {password: demo, roles: [partner]}
  cleo: {password: demo, roles: [auditor, legal], attributes: {clearance: 3}}

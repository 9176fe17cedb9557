# The demo's contracts in front of PostgreSQL. From this folder:
#
#   createdb shop && psql shop -v password="$READER_PASSWORD" -f shop.sql
#   pactgate serve
#
# with READER_PASSWORD, PACTGATE_MASK_KEY and ANA_PASSWORD in the environment.
listen: 127.0.0.1:${PACTGATE_PORT:-6543}
mask_key: ${PACTGATE_MASK_KEY}

databases:
  shop:
    engine: postgres
    url: postgres://shop_reader:${READER_PASSWORD}@127.0.0.1:${PGPORT:-5432}/shop
    # Without the demo's `balances`, which is pinned: PostgreSQL keeps no snapshots.
    contracts:
      - ../demo/contracts/customers.odcs.yaml
      - ../demo/contracts/orders.odcs.yaml
      - ../demo/contracts/partner_regions.odcs.yaml

policies: ../demo/policies

roles: [analyst, partner, auditor, legal]
attributes:
  region: text
  clearance: integer

users:
  ana:
    password: ${ANA_PASSWORD}
    roles: [analyst]
    attributes: {region: EU}
  # Without a password, these two cannot log in yet.
  ben: {roles: [partner]}
  cleo: {roles: [auditor, legal], attributes: {clearance: 3}}

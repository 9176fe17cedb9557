# ../postgres/pactgate.yaml, for a container. The defaults are what compose.yaml needs.
listen: ${PACTGATE_HOST:-0.0.0.0}:6543
http: ${PACTGATE_HOST:-0.0.0.0}:6544
# compose.yaml publishes both ports on loopback only. Use `tls` before you publish them further.
allow_plaintext: true
state: ${PACTGATE_STATE:-/var/lib/pactgate}
# A container's host name changes when it is replaced, which would start a new chain.
audit: {replica: compose}
mask_key: ${PACTGATE_MASK_KEY}

databases:
  shop:
    engine: postgres
    url: postgres://shop_reader:${READER_PASSWORD}@${PGHOST:-postgres}:${PGPORT:-5432}/shop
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

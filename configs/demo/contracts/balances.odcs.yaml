# An Iceberg table, served as it was at a tag. `pactgate snapshots balances` lists its commits.
apiVersion: v3.1.0
kind: DataContract
id: shop-balances
version: 1.0.0
status: active
schema:
  - name: balances
    description: What was left on each gift card when the third quarter closed.
    properties:
      - {name: id, logicalType: integer, physicalType: bigint, primaryKey: true}
      - {name: region, logicalType: string}
      - {name: card, logicalType: string, classification: restricted}
      - {name: balance, logicalType: number, physicalType: "numeric(10,2)"}
    customProperties:
      - property: pactgate
        value:
          pin: {tag: q3}
          grants:
            - name: analysts-at-home
              roles: [analyst]
              rows: region = principal.region
              masks:
                card: show-last-4
            - name: cleared-auditors
              roles: [auditor]
              when: principal.clearance >= 3

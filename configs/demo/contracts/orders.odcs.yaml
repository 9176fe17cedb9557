apiVersion: v3.1.0
kind: DataContract
id: shop-orders
version: 1.0.0
status: active
domain: sales
schema:
  - name: orders
    description: One row for each order placed.
    properties:
      - {name: id, logicalType: integer, physicalType: bigint, primaryKey: true}
      - {name: customer_id, logicalType: integer, physicalType: bigint, relationships: [{to: customers.id}]}
      - {name: placed, logicalType: date}
      - {name: total, logicalType: number, physicalType: "numeric(10,2)"}
      - {name: region, logicalType: string}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: partners
              roles: [partner]
              rows: region IN (SELECT region FROM partner_regions WHERE partner = principal.name)
              masks:
                total: {sql: "round(total, -1)"}

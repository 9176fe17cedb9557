apiVersion: v3.1.0
kind: DataContract
id: shop-customers
version: 1.0.0
status: active
domain: sales
schema:
  - name: customers
    description: People who have bought from the shop.
    properties:
      - {name: id, logicalType: integer, physicalType: bigint, primaryKey: true}
      - {name: name, logicalType: string, classification: pii}
      - {name: email, logicalType: string, classification: pii}
      - {name: born, logicalType: date, classification: pii}
      - {name: card, logicalType: string, classification: restricted}
      - {name: region, logicalType: string}
      - {name: disputed, logicalType: boolean, description: The account is in a legal dispute.}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: partners
              roles: [partner]
              rows: region IN (SELECT region FROM partner_regions WHERE partner = principal.name)
              masks:
                card: show-last-4
              columns: [id, name, card, region]
          restrictions:
            - name: disputes
              except_roles: [legal]
              rows: NOT disputed

# The datasets that a fuzzed policy file is compiled against.
apiVersion: v3.1.0
kind: DataContract
id: reached
version: 1.0.0
status: active
domain: sales
schema:
  - name: customer
    tags: [finance]
    properties:
      - {name: id, physicalType: bigint}
      - {name: store, physicalType: text, tags: [tenant]}
      - {name: born, physicalType: date, classification: pii}
      - name: profile
        physicalType: jsonb
        properties: [{name: ssn, classification: restricted}, {name: cards}]
  - name: rental
    classification: pii
    properties:
      - {name: id, physicalType: uuid}
      - {name: customer_id, physicalType: integer, relationships: [{to: customer.id}]}
  - name: payment
    properties:
      - {name: rental_id, physicalType: uuid}
    relationships: [{from: [rental_id], to: [rental.id]}]

apiVersion: v3.1.0
kind: DataContract
id: tickets
version: 1.0.0
status: active
schema:
  - name: tickets
    properties:
      - {name: id, primaryKey: true, required: true}
      - {name: customer_id}
      - {name: state}
    customProperties:
      - property: pactgate
        value:
          grants: [{roles: [staff, owner]}]

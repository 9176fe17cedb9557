apiVersion: v3.1.0
kind: DataContract
id: shop
version: 1.0.0
status: active
schema:
  - name: customers
    description: People who buy
    properties:
      - {name: id, primaryKey: true, required: true}
      - {name: name}
      - {name: team}
      - {name: phone, description: Where to call}
    customProperties:
      - property: pactgate
        value:
          grants:
            - {roles: [staff], rows: team = principal.team, masks: {phone: show-last-4}}
            - {roles: [owner]}
  - name: orders
    description: What they bought
    properties:
      - {name: id, primaryKey: true, required: true}
      - {name: customer_id, required: true, relationships: [{to: customers.id}]}
      # In the middle, so that a gap in the columns' numbers would show.
      - {name: kickback, description: The kickback}
      - {name: paid}
      - {name: weight}
      - {name: total, description: With tax}
      - {name: due}
      - {name: placed}
      - {name: shipped}
      - {name: wait}
      - {name: token}
      - {name: details}
      - {name: seal}
      - {name: sizes}
      - {name: labels}
    customProperties:
      - property: pactgate
        value:
          grants:
            - roles: [staff]
              follows: customers
              hide: [kickback]
            - {roles: [owner]}
  - name: payroll
    description: The payroll
    properties:
      - {name: id, primaryKey: true, required: true}
      - {name: customer_id, relationships: [{to: customers.id}]}
      - {name: salary}
    customProperties:
      - property: pactgate
        value:
          grants: [{roles: [owner]}]

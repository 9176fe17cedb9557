apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.1.0
status: active
schema:
  - name: orders
    properties:
      - {name: id, logicalType: integer}
      - {name: team, logicalType: string}
      - {name: card, logicalType: string}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: own-team
              roles: [staff]
              rows: team = principal.team

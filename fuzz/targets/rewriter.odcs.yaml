# The tables of tests/data, so that its queries are good seeds. Hidden names start with `qz`.
apiVersion: v3.1.0
kind: DataContract
id: fuzz
version: 1.0.0
status: active
schema:
  - name: a
    physicalName: qzstoreda
    properties:
      - {name: id, physicalType: integer}
      - {name: k, physicalType: integer}
      - {name: s, physicalType: text}
      - {name: n, physicalType: "numeric(8,2)"}
      - {name: f, physicalType: float8}
      - {name: d, physicalType: date}
      - {name: ts, physicalType: timestamp}
      - {name: flag, physicalType: boolean}
      - {name: qztenant, physicalType: integer}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: own
              roles: [analyst]
              rows: qztenant = 7340981
              masks: {s: show-first-4}
              hide: [qztenant]
  - name: b
    physicalName: qzstoredb
    properties:
      - {name: id, physicalType: bigint}
      - {name: k, physicalType: integer}
      - {name: t, physicalType: text}
      - {name: qztenant, physicalType: integer}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: own
              roles: [analyst]
              rows: qztenant = 7340982
              masks: {t: hmac-sha-256}
              hide: [qztenant]
  - name: v
    physicalName: qzstoredv
    properties:
      - {name: id, physicalType: integer}
      - {name: i, physicalType: integer}
      - {name: b, physicalType: bigint}
      - {name: n, physicalType: "numeric(8,2)"}
      - {name: w, physicalType: "numeric(30,12)"}
      - {name: f, physicalType: float8}
      - {name: r, physicalType: real}
      - {name: s, physicalType: text}
      - {name: digits, physicalType: text}
      - {name: bytes, physicalType: bytea}
      - {name: d, physicalType: date}
      - {name: ts, physicalType: timestamp}
      - {name: tz, physicalType: timestamptz}
      - {name: flag, physicalType: boolean}
      - {name: ints, physicalType: "integer[]"}
      - {name: words, physicalType: "text[]"}
      - {name: qztenant, physicalType: integer}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: own
              roles: [analyst]
              rows: qztenant = 7340983
              masks: {d: truncate-to-year}
              hide: [qztenant]
  - name: items
    physicalName: qzstoreditems
    properties:
      - {name: id, physicalType: integer}
      - {name: team, physicalType: text}
      - {name: code, physicalType: text}
      - {name: size, physicalType: integer}
      - {name: big, physicalType: bigint}
      - {name: made, physicalType: date}
      - {name: parent, physicalType: integer}
      - {name: qztenant, physicalType: integer}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: own
              roles: [analyst]
              rows: qztenant = 7340984
              masks: {big: {sql: "big / 10"}}
              hide: [qztenant]
  - name: qzungranted
    properties:
      - {name: id, physicalType: integer}
    customProperties:
      - property: pactgate
        value:
          grants:
            - name: auditors
              roles: [auditor]

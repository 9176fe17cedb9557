# A mapping table. It has no grant, so policies can read it and clients cannot.
apiVersion: v3.1.0
kind: DataContract
id: shop-partner-regions
version: 1.0.0
status: active
schema:
  - name: partner_regions
    properties:
      - {name: partner, logicalType: string}
      - {name: region, logicalType: string}

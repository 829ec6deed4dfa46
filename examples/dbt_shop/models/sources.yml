sources:
  - name: raw
    tables:
      - name: customers
      - name: products
      - name: orders
      - name: payments
      - name: shipments

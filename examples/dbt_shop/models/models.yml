# A monitor needs none of this. It adds what the rows cannot show: references and personal columns.
models:
  - name: stg_customers
    description: A row for each account.
    columns:
      - name: email
        config:
          tags: [pii]

  - name: stg_products
    description: The catalogue. Its rows are updated in place.

  - name: stg_orders
    description: A row for each order, of one product.
    config:
      meta:
        dq:
          references:
            customer_id: stg_customers
            product_id: stg_products

  - name: stg_payments
    description: A row for each payment, in euros.

  - name: stg_shipments
    description: A row for each parcel.

  - name: orders
    description: Orders with their product's category and their payment.

  - name: deliveries
    description: Parcels with the country that they go to.

  - name: daily_revenue
    description: What was paid on each day, by method.

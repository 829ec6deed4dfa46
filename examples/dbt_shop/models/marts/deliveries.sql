select shipment_id, order_id, carrier, country, postage, shipped_at
from {{ ref('stg_shipments') }}
join {{ ref('stg_orders') }} using (order_id)
join {{ ref('stg_customers') }} using (customer_id)

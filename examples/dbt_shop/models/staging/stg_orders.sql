select id as order_id, customer_id, product_id, channel, quantity, total_cents / 100 as total, ordered_at
from {{ source('raw', 'orders') }}

select order_id, customer_id, channel, category, quantity, total, method, amount, ordered_at
from {{ ref('stg_orders') }}
left join {{ ref('stg_products') }} using (product_id)
left join {{ ref('stg_payments') }} using (order_id)

select id as payment_id, order_id, method, amount_cents / 100 as amount, paid_at
from {{ source('raw', 'payments') }}

select id as customer_id, email, country, plan, signed_up_at
from {{ source('raw', 'customers') }}

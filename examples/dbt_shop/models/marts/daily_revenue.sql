select cast(paid_at as date) as day, method, count(*) as payments, round(sum(amount), 2) as amount
from {{ ref('stg_payments') }}
group by all

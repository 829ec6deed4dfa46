select id as product_id, category, price_cents / 100 as price, weight as weight_kg, stock, updated_at
from {{ source('raw', 'products') }}

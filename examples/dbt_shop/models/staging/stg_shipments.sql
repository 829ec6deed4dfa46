select id as shipment_id, order_id, carrier, postage, shipped_at
from {{ source('raw', 'shipments') }}

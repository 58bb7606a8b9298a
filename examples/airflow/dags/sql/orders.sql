SELECT '{{ macros.shop.order_id(ds, 1) }}', 1250
UNION ALL
SELECT '{{ macros.shop.order_id(ds, 2) }}', 499

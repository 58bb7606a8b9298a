INSERT INTO orders
SELECT '{{ ds }}', '{{ params.region | shout }}', '{{ macros.shop.quarter(logical_date) }}', {{ total(ti.xcom_pull("fetch")) }};

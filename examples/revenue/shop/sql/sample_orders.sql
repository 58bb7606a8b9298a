INSERT INTO orders
SELECT
    %(day)s::date,
    number,
    (ARRAY['eu', 'us', 'apac'])[1 + mod(number, 3)],
    CASE WHEN mod(number, 10) = 0 THEN 'refunded' ELSE 'paid' END,
    500 + mod(number * 37, 9000)
FROM generate_series(1, 50000) AS number
ON CONFLICT DO NOTHING

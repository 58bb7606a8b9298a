SELECT number, region, status, cents FROM orders WHERE day = %(day)s

CREATE TABLE IF NOT EXISTS orders (
    day date,
    number integer,
    region text NOT NULL,
    status text NOT NULL,
    cents bigint NOT NULL,
    PRIMARY KEY (day, number)
);
CREATE TABLE IF NOT EXISTS revenue (
    day date,
    region text,
    orders integer NOT NULL,
    cents bigint NOT NULL,
    PRIMARY KEY (day, region)
);

import os
from pathlib import Path

import pandas as pd
import psycopg


def connect() -> psycopg.Connection:
    # The key URL of the Secret shop.
    return psycopg.connect(os.environ["SHOP_URL"])


def sql(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text()


def query(name: str, **parameters: object) -> pd.DataFrame:
    with connect() as connection:
        cursor = connection.execute(sql(name), parameters)
        return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])


def replace_revenue(day: str, totals: pd.DataFrame) -> None:
    """In one transaction, so that a retry or a rerun doubles nothing."""
    with connect() as connection, connection.cursor() as cursor:
        cursor.execute("DELETE FROM revenue WHERE day = %s", [day])
        with cursor.copy("COPY revenue (day, region, orders, cents) FROM STDIN") as copy:
            for row in totals.itertuples():
                copy.write_row((day, row.region, row.orders, row.cents))

"""Each day's revenue by region, from PostgreSQL and back."""

import pandas as pd
from shop import database, revenue

from tidemill import Workflow, task


@task(connections=["shop"])
def prepare(day: str) -> None:
    """Stands in for the shop, so that an empty database will do."""
    with database.connect() as connection:
        connection.execute(database.sql("tables"))
        connection.execute(database.sql("sample_orders"), {"day": day})


@task(connections=["shop"])
def extract(day: str) -> pd.DataFrame:
    return database.query("orders_of_day", day=day)


@task
def summarise(orders: pd.DataFrame) -> pd.DataFrame:
    return revenue.by_region(orders)


@task(connections=["shop"], retries=2)
def load(totals: pd.DataFrame, day: str) -> int:
    database.replace_revenue(day, totals)
    print(totals.to_string(index=False))
    return int(totals["cents"].sum())


# Add schedule="@daily" to run it every day.
with Workflow("revenue", max_active_runs=1):
    orders = extract("{{ ds }}")
    prepare("{{ ds }}") >> orders
    load(summarise(orders), "{{ ds }}")

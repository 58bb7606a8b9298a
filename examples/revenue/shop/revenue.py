import pandas as pd


def by_region(orders: pd.DataFrame) -> pd.DataFrame:
    paid = orders[orders["status"] == "paid"]
    return paid.groupby("region", as_index=False).agg(orders=("number", "count"), cents=("cents", "sum"))

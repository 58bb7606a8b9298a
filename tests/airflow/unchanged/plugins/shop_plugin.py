from airflow.plugins_manager import AirflowPlugin


def quarter(date):
    return f"Q{(date.month + 2) // 3}"


class ShopPlugin(AirflowPlugin):
    name = "shop"
    macros = (quarter,)

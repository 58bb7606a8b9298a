from airflow.plugins_manager import AirflowPlugin


def order_id(ds, number):
    return f"{ds.replace('-', '')}-{number:04}"


class Shop(AirflowPlugin):
    name = "shop"
    macros = (order_id,)

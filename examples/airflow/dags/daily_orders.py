"""An ordinary Airflow DAG. Nothing in this folder imports Tidemill."""

from datetime import UTC, datetime

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG, Variable, task

with DAG("daily_orders", schedule="@daily", start_date=datetime(2024, 1, 1, tzinfo=UTC), catchup=False):
    orders = SQLExecuteQueryOperator(task_id="orders", conn_id="shop", sql="sql/orders.sql")

    @task
    def report(rows, ds=None):
        line = f"{ds}: {sum(cents for _, cents in rows) / 100:.2f} {Variable.get('currency')}"
        print(line)
        return line

    report(orders.output)

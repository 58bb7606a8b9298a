"""Tasks that wait, fail or take too long, and the callbacks that Airflow then calls."""

from datetime import timedelta

from shop import failures, waits
from shop.common import START, dag_alert, task_alerts
from shop.compat import DAG
from shop.operators import SlowOperator

with DAG(
    "trouble",
    schedule=None,
    start_date=START,
    on_success_callback=dag_alert("dag succeeded"),
    on_failure_callback=dag_alert("dag failed"),
):
    for subject in (waits, failures):
        subject.add_tasks()

# In Airflow 2, a task's timeout ends all of `airflow dags test`.
with DAG("overdue", schedule=None, start_date=START):
    SlowOperator(task_id="slow", execution_timeout=timedelta(seconds=5), **task_alerts())

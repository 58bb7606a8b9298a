"""Sensors in each mode, and deferrable operators."""

from datetime import timedelta

from airflow.providers.http.operators.http import HttpOperator

from shop.common import alert, count
from shop.compat import DateTimeSensorAsync, ExternalTaskSensor, PokeReturnValue, task
from shop.operators import JobOperator


def add_tasks():
    @task.sensor(mode="reschedule", poke_interval=1, on_success_callback=alert("success"))
    def rescheduled():
        return PokeReturnValue(count("rescheduled") == 2, "found")

    @task.sensor(mode="poke", poke_interval=0.1)
    def poking():
        return count("poking") == 3

    @task.sensor(mode="reschedule", poke_interval=2, timeout=1.9, soft_fail=True)
    def never():
        return False

    rescheduled(), poking(), never()
    JobOperator(task_id="deferred", job="job of {{ ds }}", on_success_callback=alert("success"))
    HttpOperator(task_id="request", http_conn_id="web", method="GET", endpoint="/amounts", deferrable=True)
    DateTimeSensorAsync(task_id="moment", target_time="{{ logical_date }}")
    ExternalTaskSensor(
        task_id="external",
        external_dag_id="orders",
        external_task_id="report",
        execution_date_fn=lambda date: date - timedelta(days=1),
    )

"""Sensors in each mode, and deferrable operators."""

from airflow.providers.http.operators.http import HttpOperator
from shop.common import START, alert, count
from shop.compat import DAG, BaseOperator, DateTimeSensorAsync, PokeReturnValue, Variable, task
from shop_triggers import ThirdLookTrigger


class JobOperator(BaseOperator):
    template_fields = ("job",)

    def __init__(self, job, **arguments):
        super().__init__(**arguments)
        self.job = job

    def execute(self, context):
        context["ti"].xcom_push("submitted", count("submissions"))
        trigger = ThirdLookTrigger(self.job, Variable.get("api_key"))
        self.defer(trigger=trigger, method_name="collect")

    def collect(self, context, event):
        return [self.job, event, context["ti"].try_number]


with DAG("waits", schedule=None, start_date=START):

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
    DateTimeSensorAsync(task_id="moment", target_time="{{ logical_date }}", on_success_callback=alert("success"))

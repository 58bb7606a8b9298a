"""Skips, retries, failures and timeouts, each with its callback."""

import time
from datetime import timedelta

from shop.common import START, alert, dag_alert, tell
from shop.compat import DAG, AirflowFailException, AirflowSkipException, BaseOperator, EmptyOperator, task


class SlowOperator(BaseOperator):
    def execute(self, context):
        time.sleep(600)

    def on_kill(self):
        tell(event="on_kill", task=self.task_id)


with DAG(
    "failures",
    schedule=None,
    start_date=START,
    on_success_callback=dag_alert("dag succeeded"),
    on_failure_callback=dag_alert("dag failed"),
):
    alerts = {f"on_{event}_callback": alert(event) for event in ("success", "failure", "retry", "skipped")}
    retried = {"retries": 1, "retry_delay": timedelta(seconds=1)}

    @task(**alerts)
    def skipped():
        raise AirflowSkipException("nothing to do")

    @task(**alerts, **retried)
    def flaky(ti=None):
        ti.xcom_push(f"try {ti.try_number}", True)
        if ti.try_number == 1:
            raise ConnectionError("not this time")

    @task(**alerts, **retried)
    def hopeless(ti=None):
        ti.xcom_push("found", "a fault")
        raise AirflowFailException("do not try again")

    @task(trigger_rule="all_done")
    def explain(ti=None):
        return ti.xcom_pull(task_ids="hopeless", key="found")

    skipped(), flaky()
    hopeless() >> [explain(), EmptyOperator(task_id="after")]

with DAG("overdue", schedule=None, start_date=START):
    SlowOperator(task_id="slow", execution_timeout=timedelta(seconds=1), **alerts)

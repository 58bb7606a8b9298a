"""Skips, retries and failures, each with its callback."""

from datetime import timedelta

from shop.common import task_alerts
from shop.compat import AirflowFailException, AirflowSkipException, EmptyOperator, task


def add_tasks():
    retried = {"retries": 1, "retry_delay": timedelta(seconds=1), **task_alerts()}

    @task(**retried)
    def skipped():
        raise AirflowSkipException("nothing to do")

    @task(**retried)
    def flaky(ti=None):
        ti.xcom_push(f"try {ti.try_number}", True)
        if ti.try_number == 1:
            raise ConnectionError("not this time")

    @task(**retried)
    def hopeless(ti=None):
        ti.xcom_push("found", "a fault")
        ti.xcom_push("large", "x" * 100_000)
        raise AirflowFailException("do not try again")

    @task(trigger_rule="all_done")
    def explain(ti=None):
        return [ti.xcom_pull(task_ids="hopeless", key="found"), len(ti.xcom_pull(task_ids="hopeless", key="large"))]

    skipped(), flaky()
    hopeless() >> [explain(), EmptyOperator(task_id="after")]

"""What `airflow dags test` cannot show, since it has a database and nobody who cancels a run."""

import signal
import threading

from shop.common import START, alert, dag_alert, task_alerts, tell
from shop.compat import DAG, Variable, task
from shop.operators import JobOperator, SlowOperator


def alert_until_stopped(context):
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    tell(event="calling back", task=context["ti"].task_id)
    while not stopped.wait(0.1):
        pass
    alert("failure")(context)


with DAG("cancelled", schedule=None, start_date=START, on_failure_callback=dag_alert("dag failed")):

    @task.sensor(mode="reschedule", poke_interval=3600, **task_alerts())
    def rescheduled():
        return False

    @task(on_failure_callback=alert_until_stopped)
    def database(method):
        """The importer cannot see which method this calls."""
        getattr(Variable, method)("mark", "1")

    rescheduled(), database("set")
    SlowOperator(task_id="running", tells_of_start=True, **task_alerts())
    JobOperator(task_id="deferred", job="job-7", pause=3600, **task_alerts())

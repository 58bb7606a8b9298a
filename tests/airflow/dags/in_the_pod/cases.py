"""What `airflow dags test` cannot show, since it has a database, no pods, and nobody who stops a task."""

import asyncio
import sys
import time
from datetime import UTC, datetime, timedelta

import airflow
from airflow.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent

if airflow.__version__.startswith("3."):
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.providers.standard.triggers.temporal import DateTimeTrigger
    from airflow.sdk import DAG, Asset, BaseHook, BaseOperator, Variable, task
else:
    from airflow import DAG
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import task
    from airflow.hooks.base import BaseHook
    from airflow.models import BaseOperator, Variable
    from airflow.sensors.external_task import ExternalTaskSensor
    from airflow.triggers.temporal import DateTimeTrigger

START = datetime(2024, 1, 1, tzinfo=UTC)
ORDERS = Asset("s3://lake/orders")
sys.modules["cases"] = sys.modules[__name__]


def say(name):
    def callback(context):
        print("CALLED", name, context["ti"].task_id, context.get("exception"), context.get("reason"))

    return callback


def broken(context):
    raise ConnectionError("the pager is down")


class Slow(BaseOperator):
    def execute(self, context):
        print("WORKING")
        time.sleep(600)

    def on_kill(self):
        print("KILLED")


class SlowToRender(Slow):
    def render_template_fields(self, *_):
        print("WORKING")
        time.sleep(600)


class Counting(BaseTrigger):
    """It sleeps before it looks, and keeps its count only in memory."""

    def __init__(self, rounds, ends_task=False):
        super().__init__()
        self.rounds, self.ends_task = rounds, ends_task

    def serialize(self):
        return "cases.Counting", {"rounds": self.rounds, "ends_task": self.ends_task}

    async def run(self):
        for _ in range(self.rounds):
            await asyncio.sleep(60)
        if self.rounds < 0:
            raise ValueError("no such job")
        yield TaskSuccessEvent(xcoms={"by": "trigger"}) if self.ends_task else TriggerEvent("done")


class Listening(BaseTrigger):
    """It never sleeps, and so keeps its pod."""

    def serialize(self):
        return "cases.Listening", {}

    async def run(self):
        print("WORKING")
        yield await asyncio.Future()

    async def on_kill(self):
        print("KILLED")


class Careful(BaseTrigger):
    """Like a pod's trigger, it would cancel its job unless its task is deferred."""

    def serialize(self):
        return "cases.Careful", {}

    async def run(self):
        ti = self.task_instance
        states = await asyncio.to_thread(ti.get_task_states, ti.dag_id, task_ids=[ti.task_id], run_ids=[ti.run_id])
        yield TriggerEvent(states[ti.run_id][ti.task_id])


class Deferring(BaseOperator):
    def __init__(self, trigger, patience=None, **arguments):
        super().__init__(**arguments)
        self.trigger, self.patience = trigger, patience

    def execute(self, context):
        self.defer(trigger=self.trigger, method_name="collect", kwargs={"start": START}, timeout=self.patience)

    def collect(self, context, event, start):
        return [str(event), start.isoformat()]


def errors_of(**attempts):
    errors = {}
    for name, attempt in attempts.items():
        try:
            errors[name] = f"returned {attempt()!r}"
        except Exception as error:
            errors[name] = str(error)
    return errors


with DAG("cases", schedule=[ORDERS], start_date=START, on_failure_callback=say("dag")):
    Slow(task_id="slow", on_failure_callback=say("failure"), on_retry_callback=[broken, say("retry")])
    SlowToRender(task_id="slow_to_render")
    Deferring(task_id="counting", trigger=Counting(2))
    Deferring(task_id="impatient", trigger=Counting(1000), patience=timedelta(minutes=5))
    Deferring(task_id="listening", trigger=Listening())
    Deferring(task_id="careful", trigger=Careful())
    Deferring(task_id="faulty", trigger=Counting(-1))
    Deferring(task_id="ended", trigger=Counting(0, ends_task=True), on_success_callback=say("success"))
    Deferring(task_id="until", trigger=DateTimeTrigger(datetime(2200, 1, 1, tzinfo=UTC)))
    ExternalTaskSensor(
        task_id="external",
        external_dag_id="other",
        execution_date_fn=lambda date, ds: [date - timedelta(days=int(ds[-1]))],
    )

    @task(inlets=[ORDERS])
    def database(ti=None, inlet_events=None):
        from airflow.models import DagRun
        from airflow.utils.session import create_session
        from sqlalchemy import text

        def by_session():
            with create_session() as session:
                return session.execute(text("SELECT 1")).all()

        return errors_of(
            find=lambda: DagRun.find(dag_id="cases"),
            session=by_session,
            variable=lambda: Variable.set("mark", "1"),
            prior=lambda: ti.xcom_pull(task_ids="slow", include_prior_dates=True),
            other_dag=lambda: ti.xcom_pull(task_ids="slow", dag_id="other"),
            inlets=lambda: list(inlet_events[ORDERS]),
        )

    @task(outlets=[Asset("s3://lake/report")])
    def history(dag_run=None, **context):
        events = context.get("triggering_asset_events") or context["triggering_dataset_events"]
        context["outlet_events"][Asset("s3://lake/report")].extra = {"rows": 3}
        return {
            "extras": [each.extra for found in events.values() for each in found],
            "previous": context["prev_data_interval_end_success"].isoformat(),
            "conf": dag_run.conf,
        }

    @task
    def precedence():
        return [Variable.get(key) for key in ("in_backend", "in_environment", "Only given", "lower")]

    @task.external_python(python=sys.executable)
    def elsewhere():
        try:
            from airflow.sdk import Variable
        except ImportError:
            from airflow.models import Variable

        return Variable.get("env")

    @task
    def again(ti=None):
        return ti.get_template_context()["ds"]

    @task
    def unreachable():
        raise ConnectionError(f"cannot reach {BaseHook.get_connection('shop').get_uri()}")

    @task
    def own_run(dag=None, run_id=None):
        return errors_of(own=lambda: dag.get_dagrun(run_id=run_id).run_id, other=lambda: dag.get_dagrun(run_id="x"))

    @task.bash
    def script():
        return "echo {{ ds }}"

    @task
    def like_cosmos(ti=None):
        from airflow.models.renderedtifields import RenderedTaskInstanceFields as Fields
        from airflow.utils.session import create_session

        with create_session() as session:
            fields = Fields(ti, render_templates=False)
            session.query(Fields).filter(Fields.task_id == ti.task_id).delete()
            session.add(fields)
        return "stored"

    @task
    def listed():
        return [1, 2]

    @task
    def same(value):
        return value

    again(), database(), history(), precedence(), elsewhere(), unreachable(), script(), like_cosmos(), own_run()
    same.override(task_id="second").expand(value=same.override(task_id="first").expand(value=listed()))

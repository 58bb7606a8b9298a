"""Tasks that go on until they are stopped. What they and their callbacks do shows in lines that start with NOTE."""

import asyncio
import time
from datetime import UTC, datetime

from airflow.triggers.base import BaseTrigger

try:
    from airflow.sdk import DAG, BaseOperator
except ImportError:
    from airflow import DAG
    from airflow.models import BaseOperator


def note(text):
    print(f"NOTE {text}", flush=True)


class Sleeps(BaseOperator):
    def execute(self, context):
        note("sleeping")
        time.sleep(3600)

    def on_kill(self):
        note("operator killed")


class JobDone(BaseTrigger):
    def __init__(self, job):
        super().__init__()
        self.job = job

    def serialize(self):
        return "stopping.JobDone", {"job": self.job}

    async def run(self):
        await asyncio.sleep(3600)
        yield

    async def on_kill(self):
        note(f"{self.job} killed")


class Submits(BaseOperator):
    def execute(self, context):
        self.defer(trigger=JobDone("job-7"), method_name="execute")


def task_failed(context):
    note(f"{context['ti'].task_id} failed in try {context['ti'].try_number}")


def dag_failed(context):
    note(f"the DAG failed after {context['ti'].xcom_pull('count')} rows")


with DAG("stopping", schedule=None, start_date=datetime(2024, 1, 1, tzinfo=UTC), on_failure_callback=dag_failed):
    Sleeps(task_id="sleeps", on_failure_callback=task_failed)
    Submits(task_id="submits")
    BaseOperator(task_id="count")

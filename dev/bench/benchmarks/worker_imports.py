"""What a task costs in the worker program itself, which runs on this machine with no cluster."""

import sys
import time
from collections.abc import AsyncIterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from dev import airflow
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.shell import DevError
from dev.worker import LocalWorker
from tidemill.api.base import Json
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.jobs.worker_pod import split_job
from tidemill.manifests.preview import preview_job
from tidemill.runner.worker_protocol import Grant, GrantId

_WHERE, _COLD_TASKS = "this machine", 5
_PANDAS = "import pandas\nprint(pandas.DataFrame({'a': [1, 2]}).a.sum())"
_DAG = """
from airflow import DAG
from airflow.decorators import task

with DAG("bench", schedule=None):
    task(task_id="step")(lambda: 1)()
"""


async def measure(session: Session) -> AsyncIterator[Row]:
    count = session.scaled(100)
    yield Row(
        "A shell task in a worker", "ms", _seconds_each(_grants({"shell": "true"}, 10 * count)) * 1000, where=_WHERE
    )
    yield _beside_cold("Python that imports pandas", _grants({"python": _PANDAS}, count), sys.executable)
    with TemporaryDirectory() as folder:
        Path(folder, "dag.py").write_text(_DAG)
        grants = _grants({"airflow": {"file": f"{folder}/dag.py", "dag": "bench"}}, count)
        for major in airflow.VERSIONS:
            yield _beside_cold(f"Airflow {major}", grants, str(airflow.require(major) / "python"))


def _beside_cold(title: str, grants: list[Grant], python: str) -> Row:
    """The first task's imports are in the mean."""
    cold = _seconds_each([each._replace(is_python=False) for each in grants[:_COLD_TASKS]], python)
    work = f"{title}: each of {len(grants)} tasks on a worker, beside a new Python for each"
    return Row(work, "ms", _seconds_each(grants, python) * 1000, cold * 1000, Target(0.25), where=_WHERE)


def _grants(action: Json, count: int) -> list[Grant]:
    plan = compile_workflow({"tasks": [{"name": "step", "image": "python", **action}]})
    job = preview_job(plan, "step", {"workflow": "bench"}, "bench", datetime.now(UTC), {})
    return [split_job(job, GrantId("step", index, 1, 1)).grant for index in range(count)]


def _seconds_each(grants: list[Grant], python: str = sys.executable) -> float:
    with TemporaryDirectory() as folder, closing(LocalWorker(Path(folder), python=python)) as worker:
        worker.hello()
        start = time.monotonic()
        worker.send(b"".join(map(worker.encoder.grant, grants)))
        worker.result(grants[-1].id)
        seconds = time.monotonic() - start
        if failed := [each for each in worker.results.values() if each.code]:
            raise DevError(f"A task exited with {failed[0].code}: {failed[0].message}")
    return seconds / len(grants)

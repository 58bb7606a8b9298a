"""What the runner of an `airflow` task adds to importing Airflow and the DAG file."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from dev import airflow
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.shell import run
from tidemill.protocol import AIRFLOW_VARIABLE
from tidemill.runner.sources import airflow_source

_TRIALS = 5
_DATE = "2024-03-05T00:00:00+00:00"
_IMPORTS = {2: "from airflow import DAG\nfrom airflow.decorators import task", 3: "from airflow.sdk import DAG, task"}
_DAG_BAGS = {2: "airflow.models.dagbag", 3: "airflow.dag_processing.dagbag"}
# The fewer imports a DAG file has, the more the runner's own show.
_PROVIDERS = {
    "no provider": "",
    "three providers": """
from airflow.providers.amazon.aws.operators.s3 import S3CreateObjectOperator
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
""",
}
_DAG = """
with DAG("small", schedule=None):
    task(lambda ds: ds, task_id="only")()
"""
# Like the runner, each floor ends without Python's clean-up, which is no part of importing.
_PLAIN = "import os, sys; exec(open(sys.argv[1]).read()); os._exit(0)"
_BY_AIRFLOW = "import gc, os, sys; gc.disable(); from {} import DagBag; assert DagBag(sys.argv[1]).dags; os._exit(0)"


async def measure(session: Session) -> AsyncIterator[Row]:
    """One floor only executes the DAG file. The runner loads the same file, runs a task and writes its XCom.

    The other floor loads the file as the runner does: through Airflow's DagBag, with the garbage collector off.
    """
    for (major, version), (kind, providers) in product(airflow.VERSIONS.items(), _PROVIDERS.items()):
        plain, by_airflow, task = await asyncio.to_thread(_medians, major, providers, _TRIALS * session.repeat)
        work = f"A task on Airflow {version} with {kind}, beside"
        yield Row(f"{work} executing its DAG file", "s", task, plain, Target(1.2), where="no cluster")
        yield Row(f"{work} Airflow's DagBag", "s", task, by_airflow, Target(1.2), where="no cluster")


def _medians(major: int, providers: str, trials: int) -> list[float]:
    """The seconds of each floor and of the runner, which take turns."""
    with TemporaryDirectory() as folder:
        python, file, output = airflow.require(major) / "python", Path(folder, "dag.py"), Path(folder, "output")
        file.write_text(_IMPORTS[major] + providers + _DAG)
        env = airflow.environment(Path(folder)) | {
            AIRFLOW_VARIABLE: json.dumps({"file": str(file), "dag": "small", "task": "only", "resultPrefix": ""}),
            **{f"TIDEMILL_{name}": _DATE for name in ("LOGICAL_DATE", "INTERVAL_START", "INTERVAL_END")},
            "TIDEMILL_RUN_ID": "run",
            "TIDEMILL_OUTPUT": str(output),
        }
        programs, rounds = (_PLAIN, _BY_AIRFLOW.format(_DAG_BAGS[major]), airflow_source()), []
        for _ in range(1 + trials):
            rounds.append([_seconds(env, python, "-u", "-c", program, file) for program in programs])
            assert json.loads(output.read_text()) == {"return_value": _DATE[:10]}
            output.unlink()
    # The first round writes the bytecode.
    return [median(samples) for samples in zip(*rounds[1:], strict=True)]


def _seconds(env: dict[str, str], *command: str | Path) -> float:
    began = time.perf_counter()
    run(*command, env=env)
    return time.perf_counter() - began

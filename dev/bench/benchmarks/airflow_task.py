"""What the runner of an `airflow` task adds to importing Airflow and the DAG file."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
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
# The fewer imports a DAG file has, the more the runner's own show.
_DAG = """
with DAG("small", schedule=None):
    task(lambda ds: ds, task_id="only")()
"""
# Like the runner, the floor ends without Python's clean-up, which is no part of importing.
_FLOOR = "import gc, os, sys; {}; exec(open(sys.argv[1]).read()); os._exit(0)"


async def measure(session: Session) -> AsyncIterator[Row]:
    """The floor executes the DAG file. Beside it the runner loads the same file, runs a task and writes its XCom.

    The runner imports with the garbage collector off, so a second floor does that too.
    """
    for major, version in airflow.VERSIONS.items():
        with TemporaryDirectory() as folder:
            python, file, output = airflow.require(major) / "python", Path(folder, "dag.py"), Path(folder, "output")
            file.write_text(_IMPORTS[major] + _DAG)
            env = airflow.environment(Path(folder)) | {
                AIRFLOW_VARIABLE: json.dumps({"file": str(file), "dag": "small", "task": "only", "resultPrefix": ""}),
                **{f"TIDEMILL_{name}": _DATE for name in ("LOGICAL_DATE", "INTERVAL_START", "INTERVAL_END")},
                "TIDEMILL_RUN_ID": "run",
                "TIDEMILL_OUTPUT": str(output),
            }
            floor, bare, own = [], [], []
            for _ in range(1 + _TRIALS * session.repeat):
                floor.append(await asyncio.to_thread(_seconds, env, python, "-c", _FLOOR.format("pass"), file))
                bare.append(await asyncio.to_thread(_seconds, env, python, "-c", _FLOOR.format("gc.disable()"), file))
                own.append(await asyncio.to_thread(_seconds, env, python, "-u", "-c", airflow_source()))
                assert json.loads(output.read_text()) == {"return_value": _DATE[:10]}
        # The first trial writes the bytecode.
        task, importing, without_collector = (median(samples[1:]) for samples in (own, floor, bare))
        work = f"A task on Airflow {version}, beside importing its DAG file"
        yield Row(work, "s", task, importing, Target(1.2), where="no cluster")
        yield Row(f"{work} with no garbage collection", "s", task, without_collector, where="no cluster")


def _seconds(env: dict[str, str], *command: str | Path) -> float:
    began = time.perf_counter()
    run(*command, env=env)
    return time.perf_counter() - began

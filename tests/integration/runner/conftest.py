"""A task's Job, run as a process of this machine."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tidemill.api.task import Task
from tidemill.engine.cluster.observed import Exit
from tidemill.engine.jobs.command import launch
from tidemill.engine.jobs.manifest import JobKey, job_manifest
from tidemill.engine.jobs.output import read_output
from tidemill.local.machine import Machine
from tidemill.local.sources import Sources

OWNER = SimpleNamespace(name="run", uid="1", namespace="team", spec={"workflow": "w"}, owner_reference=dict)


@pytest.fixture
def pod_of_task():
    def pod_of_task(context=None, **fields):
        task = Task.model_validate({"name": "load", "image": "debian", **fields})
        job = job_manifest(JobKey(OWNER, "load", 1), task, launch(task, context or {}), {}, context or {})
        return job["spec"]["template"]

    return pod_of_task


@pytest.fixture
def start(pod_of_task, tmp_path_factory):
    def start(secret=None, tools=None, **fields):
        """`secret` is the data of the Secret "db". `tools` maps programs to those that stand in for them."""
        scratch = tmp_path_factory.mktemp("pod")
        given = [{"kind": "Secret", "metadata": {"name": "db"}, "stringData": secret or {}}]
        machine = Machine(scratch, Sources(given, {"PATH": os.environ["PATH"]}), {}, [scratch], print)
        for name, program in (tools or {}).items():
            (scratch / "bin" / name).unlink(missing_ok=True)
            (scratch / "bin" / name).symlink_to(shutil.which(program))
        program = machine.program(pod_of_task(**fields), scratch / "home")
        words = [f"{scratch}/bin/sh" if word == "/bin/sh" and "sh" in (tools or {}) else word for word in program.words]
        process = subprocess.Popen(
            words,
            env=program.env,
            cwd=program.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        process.message_file = program.message_file
        return process

    return start


@pytest.fixture
def finish():
    def finish(process):
        log = process.communicate(timeout=60)[0]
        message = process.message_file.read_text() if process.message_file.exists() else ""
        exit = Exit(process.returncode, "", message, datetime(2024, 3, 5, tzinfo=UTC), cut=False)
        verdict = None if exit.code else read_output(exit, log)
        return SimpleNamespace(code=exit.code, log=log.decode(errors="replace"), message=message, verdict=verdict)

    return finish


@pytest.fixture
def run(start, finish):
    return lambda **fields: finish(start(**fields))


@pytest.fixture
def python3():
    """TIDEMILL_TEST_PYTHON tries the programs that travel in a Job on another version."""
    return {"python3": os.environ.get("TIDEMILL_TEST_PYTHON", sys.executable)}

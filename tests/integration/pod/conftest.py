import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.e2e.servers import LOOPBACK, PASSWORD, closed_port, web_server
from tidemill.api.sensor import Wait
from tidemill.engine.jobs.check_command import check_launch
from tidemill.protocol import CONNECTION_PREFIX, LISTING, NOT_YET


@pytest.fixture
def start(tmp_path):
    """Starts a check as the kubelet would."""
    started = []

    def start(wait, secret=None, listing="", **context):
        launch = check_launch(Wait.model_validate(wait), {"ds": "2024-03-05", **context}, listing)
        files = {"/dev/termination-log": "message", "/dev/shm/tidemill-output": "output"}

        def local(word):
            return str(tmp_path / files[word]) if word in files else word.replace("$$", "$")

        (tmp_path / "message").write_text("")
        env = {name: local(value) for name, value in launch.env.items()}
        env |= {CONNECTION_PREFIX + name: value for name, value in (secret or {}).items()}
        env["PATH"] = f"{os.path.dirname(sys.executable)}:{os.defpath}"  # noqa: PTH120
        command = [local(word) for word in (*launch.command, *launch.args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, env=env, text=True, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()


@pytest.fixture
def check(start, tmp_path):
    """Runs a check to its end. One of `yes`, `not_yet` and `error` is set."""

    def check(wait, secret=None, **context):
        process = start(wait, secret, **context)
        log = process.communicate(timeout=120)[0]
        message = (tmp_path / "message").read_text()
        assert PASSWORD not in log + message and "Traceback" not in log
        result = SimpleNamespace(yes=None, not_yet="", listing="", error="")
        if process.returncode:
            result.error = log.splitlines()[-1]
        elif message.startswith(NOT_YET):
            result.not_yet, _, result.listing = message.removeprefix(NOT_YET + " ").partition(f" {LISTING}")
        else:
            result.yes = json.loads(message or "true")
        print(result)
        return result

    return check


@pytest.fixture
def web():
    with web_server(LOOPBACK) as server:
        yield server


@pytest.fixture
def down():
    with closed_port(LOOPBACK) as address:
        yield address

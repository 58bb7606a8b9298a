"""The command lines, run by this machine's own shell."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tidemill.api.task import Task
from tidemill.engine.cluster.observed import Exit
from tidemill.engine.jobs.command import launch
from tidemill.engine.jobs.output import read_output
from tidemill.protocol import TERMINATION_LOG


@pytest.fixture
def start(tmp_path):
    def as_the_kubelet_passes(word):
        return str(tmp_path / "message") if word == TERMINATION_LOG else word.replace("$$", "$")

    def start(**action):
        command, args, env = launch(Task.model_validate({"name": "a", **action}), {"params": {"n": 2}})
        env = {name: as_the_kubelet_passes(value) for name, value in env.items()}
        env["TIDEMILL_OUTPUT"] = str(tmp_path / "output")
        env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        return subprocess.Popen(
            [as_the_kubelet_passes(word) for word in (*command, *args)],
            env=env,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # The supervisor signals its whole process group.
            start_new_session=True,
        )

    return start


@pytest.fixture
def run(start, tmp_path):
    def run(**action):
        process, message = start(**action), tmp_path / "message"
        log, _ = process.communicate(timeout=30)
        return process.returncode, log, message.read_text() if message.exists() else None

    return run


@pytest.mark.parametrize(
    ("action", "result"),
    [
        ({"shell": "echo $(echo hi)"}, (0, "hi\n", None)),
        ({"shell": ""}, (0, "", None)),
        ({"shell": "#!/bin/sh\n[ $$ -gt 0 ]"}, (0, "", None)),
        ({"shell": "false\necho unreached"}, (1, "", None)),
        ({"shell": 'echo {{ params.n }} > "$TIDEMILL_OUTPUT"'}, (0, "", "2\n")),
        ({"shell": 'echo half > "$TIDEMILL_OUTPUT"; exit 99'}, (99, "", None)),
        ({"bash": "false | true; echo unreached"}, (1, "", None)),
        ({"bash": "\necho $LINENO"}, (0, "2\n", None)),
        ({"python": "print('{{ x }} $$'); raise SystemExit(3)"}, (3, "{{ x }} $$\n", None)),
    ],
)
def test_exit_code_log_and_output(run, action, result):
    assert run(**action) == result


def test_a_stopped_script_cleans_up_and_is_no_success(start):
    process = start(shell="trap 'echo tidied; exit 0' TERM; (echo ready; exec sleep 20) & wait")
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert "tidied" in process.communicate(timeout=15)[0]
    assert process.returncode == 143


def test_a_coroutines_result_is_the_output(run, tmp_path):
    (tmp_path / "jobs.py").write_text("class Load:\n    async def run(n, text):\n        return [n + 1, text]")
    code, _, output = run(call={"function": "jobs:Load.run", "kwargs": {"n": "{{ params.n }}", "text": "$$ é"}})
    assert (code, json.loads(output)) == (0, [3, "$$ é"])


def test_a_result_that_cannot_travel_fails_the_task(run):
    code, log, output = run(call={"function": "builtins:object"})
    assert (code, output) == (1, None)
    assert "result is of the type builtins.object" in log


@pytest.fixture
def output_of(run):
    def output_of(expression, printed=""):
        source = f"import os; print({printed!r}, end=''); open(os.environ['TIDEMILL_OUTPUT'], 'wb').write({expression})"
        code, log, message = run(python=source)
        return read_output(Exit(code, "Completed", message, datetime(2024, 3, 5, tzinfo=UTC), cut=False), log.encode())

    return output_of


@pytest.mark.parametrize("size", [1000, 1001, 2999, 3000, 3001, 256 * 1024])
@pytest.mark.parametrize("printed", ["no newline", "another task's log\ntidemill-output:QUJD\n"])
def test_an_output_comes_back_whole(output_of, size, printed):
    assert output_of(f"'é'.encode() + b'x' * {size - 2}", printed).output == "é" + "x" * (size - 2)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("b'x' * (256 * 1024 + 1)", "OutputTooLarge"),
        ("'é'.encode('latin-1') * 5000", "OutputNotText"),
        ("bytes(10)", "OutputNotText"),
        ("bytes([1]) * 256 * 1024", "OutputNotText"),
    ],
)
def test_an_output_that_cannot_be_kept_fails_for_good(output_of, expression, reason):
    verdict = output_of(expression)
    assert (verdict.outcome, verdict.reason, verdict.final) == ("Failed", reason, True)

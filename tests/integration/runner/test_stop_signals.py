"""The runtime stops a container with its image's STOPSIGNAL, which need not be TERM."""

import signal

import pytest

from tidemill.protocol import TERMINATION_LOG, is_supervised

SECRET = {"secret": {"p": "hunter2hunter2"}, "secretEnv": {"P": {"secret": "db", "key": "p"}}}
PYTHON = """
import time
try:
    print("ready", flush=True); time.sleep(30)
finally:
    print("tidied")
"""
SCRIPT = "trap 'echo tidied; exit 0' TERM; (echo ready; exec sleep 30) & wait"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGWINCH])
@pytest.mark.parametrize(
    "fields",
    [{"shell": SCRIPT}, {"shell": SCRIPT, "tools": {"sh": "bash"}}, {"shell": SCRIPT, **SECRET}, {"python": PYTHON}],
)
def test_a_task_cleans_up_and_is_no_success(start, finish, number, fields):
    process = start(**fields)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(number)
    result = finish(process)
    assert (result.code, "tidied" in result.log) == (143, True)


def test_a_bare_command_that_is_masked_gets_the_signal_itself(start, finish):
    process = start(command=["python3", "-c", PYTHON], **SECRET)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in (log := finish(process).log)
    assert "tidied" in log


def test_the_supervisor_of_an_earlier_release_is_recognised(pod_of_task):
    earlier = """trap 'trap "" TERM; stopped=1; kill -TERM 0' TERM\n"$@" &\n"""
    assert is_supervised(["/bin/sh", "-c", earlier, TERMINATION_LOG])
    assert is_supervised(pod_of_task(shell="true")["spec"]["containers"][0]["command"])

"""`tidemill test`, as a process of its own."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"
COMMAND = [sys.executable, "-m", "tidemill", "test"]


def rehearse(*arguments, **env):
    words = [*COMMAND, *map(str, arguments), "-o", "json"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60, env=os.environ | env, input="")
    assert "Traceback" not in done.stderr, done.stderr
    done.runs = [run["status"] for run in json.loads(done.stdout)["items"]] if done.stdout else []
    done.tasks = {name: state for run in done.runs for name, state in run["tasks"].items()}
    return done


@pytest.fixture
def workflow(tmp_path):
    def write(tasks, *others, **spec):
        own = {"defaults": {"image": "x"}, "tasks": tasks, **spec}
        body = {"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": "w"}, "spec": own}
        (file := tmp_path / "w.yaml").write_text("\n---\n".join(map(json.dumps, (body, *others))))
        return file

    return write


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_tutorial_takes_parameters_and_a_date():
    text = "$(HOME) $$ `id` 'x'"
    done = rehearse(EXAMPLES / "01-tutorial.yaml", "-p", f"greeting={text}", "--logical-date", "2024-03-05")
    assert done.returncode == 0
    assert "not in their images" in done.stderr
    assert f"templated  │ {text} 2024-03-05 2024-03-12" in done.stderr


def test_a_dataset_starts_its_consumer_and_a_mount_is_the_users_folder(tmp_path):
    (folder := tmp_path / "it's [my] data").mkdir()
    done = rehearse(EXAMPLES / "python/02_datasets.py", "--mount", f"/data={folder}", "--logical-date", "2999-03-05")
    assert [run["trigger"] for run in done.runs] == ["manual", "dataset_triggered"]
    assert (folder / "preprocessed.txt").read_text() == "ready for 2999-03-05\n"


def test_sensors_see_files_and_other_workflows(tmp_path):
    for supplier in "abc":
        (tmp_path / supplier / "2024-03-05/_SUCCESS").mkdir(parents=True)
    options = ("--mount", f"/data={tmp_path}", "--logical-date", "2024-03-05", "--workflow", "report")
    done = rehearse(EXAMPLES / "03-sensors.yaml", *options)
    assert {state["phase"] for state in done.tasks.values()} == {"Succeeded"}
    assert len(done.runs) == 2


def test_functions_pass_values(tmp_path):
    (tmp_path / "beside.py").write_text("def size(text): return len(text)")
    (file := tmp_path / "flow.py").write_text(
        dedent("""
        from tidemill import *
        from beside import size

        @task
        async def echo(first, /, second=2, *rest, key=1, **more):
            return [first, second, rest, key, more]

        @task
        def large():
            return "é" * 9000

        with Workflow("w", defaults={"image": "x"}):
            one = echo(None, "$(HOME) $$ 'é\\n", 1.5, key={"a": None}, items="7")
            echo.map([1, "2"], one[2])
            call("size", size, {"text": large()})
        """)
    )
    tasks = rehearse(file).tasks
    assert tasks["echo"]["output"] == [None, "$(HOME) $$ 'é\n", [1.5], {"a": None}, {"items": "7"}]
    assert tasks["echo_2"]["phase"] == "Succeeded"
    assert tasks["size"]["output"] == 9000


def test_the_pipeline_and_one_task_of_it():
    file = EXAMPLES / "python/pipeline.py"
    assert rehearse(file).tasks["report"]["output"] == {"total": 196.8, "median": 48}
    assert "add --output-of value=VALUE" in rehearse(file, "--task", "report").stderr
    alone = rehearse(file, "--task", "report", "--output-of", "value=[1, 2]")
    assert alone.tasks["report"]["output"] == {"total": 3, "median": 1.5}
    assert "extract" not in alone.tasks


def test_fast_forward_skips_waits_but_not_the_time_of_a_process(workflow):
    tasks = [
        {"name": "slow", "shell": "sleep 0.3", "timeout": "1m"},
        {"name": "day", "wait": {"delay": "1d"}},
        {"name": "never", "wait": {"shell": "false", "mode": "poke", "softFail": True}},
        {"name": "flaky", "shell": "[ {{ attempt }} = 2 ]", "retries": 1, "retryDelay": "1h"},
    ]
    notify = [{"events": ["TaskRetrying", "RunSucceeded"], "connection": "smtp", "to": ["a@example.com"]}]
    done = rehearse(workflow(tasks, notify=notify, schedule={"cron": "* * * * *"}), "--fast-forward")
    assert len(done.runs) == 1
    assert [done.tasks[each["name"]]["phase"] for each in tasks] == ["Succeeded", "Succeeded", "Skipped", "Succeeded"]
    assert done.stderr.count("Not sent to a@example.com") == 2


def test_a_timeout_and_an_exit_leave_no_process(workflow, tmp_path):
    tasks = [
        {"name": "late", "shell": f"sleep 50 & echo $! >{tmp_path}/late; wait", "timeout": 1},
        {"name": "left", "shell": f"sleep 50 & echo $! >{tmp_path}/left"},
    ]
    done = rehearse(workflow(tasks), "--fast-forward")
    assert (done.returncode, done.tasks["late"]["reason"], done.tasks["left"]["phase"]) == (1, "Timeout", "Succeeded")
    assert not any(is_running(int((tmp_path / name).read_text())) for name in ("late", "left"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_even_a_stubborn_process(workflow, number):
    file = workflow([{"name": "a", "shell": "trap '' TERM; echo pid $$; exec sleep 50"}])
    with subprocess.Popen([*COMMAND, file], stdout=subprocess.PIPE, text=True) as process:
        pid = int(next(line for line in process.stdout if "│ pid" in line).split()[-1])
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert not is_running(pid)


def test_secrets_come_from_the_file_or_the_environment(workflow):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "api"}, "data": {"key": "b25l"}}
    found = {
        "name": "found",
        "shell": 'echo "$KEY $(cat /etc/api/key) $MY_DB_URL {{ vars.N }}" >$TIDEMILL_OUTPUT',
        "secretEnv": {"KEY": {"secret": "api", "key": "key"}},
        "mounts": [{"path": "/etc/api", "secret": "api"}],
        "connections": ["my-db"],
    }
    tasks = [found, {"name": "lacking", "shell": "true", "connections": ["other-db"]}]
    done = rehearse(workflow(tasks, secret, varsFrom=["knobs"]), MY_DB_URL="two", KNOBS_N="three")
    assert done.tasks["found"]["output"] == "one one two three"
    assert "such as OTHER_DB_URL" in done.tasks["lacking"]["message"]


def test_bare_commands_get_a_kubelets_expansion(workflow):
    tasks = [
        {"name": "echo", "command": ["echo", "$(A) $$(A) $(NONE)"], "env": {"A": "1"}},
        {"name": "absent", "command": ["no-such-program"]},
        {"name": "image", "args": []},
    ]
    done = rehearse(workflow(tasks))
    assert "│ 1 $(A) $(NONE)" in done.stderr
    assert "no-such-program" in done.tasks["absent"]["message"]
    assert "only the image knows" in done.tasks["image"]["message"]


def test_a_child_is_started_by_its_parent_alone(workflow):
    spec = {"tasks": [{"name": "inner", "join": True}]}
    child = {"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": "child"}, "spec": spec}
    done = rehearse(workflow([{"name": "outer", "run": {"workflow": "child"}}], child))
    assert [run["phase"] for run in done.runs] == ["Succeeded", "Succeeded"]


def test_a_list_of_over_1000_children_is_not_taken_for_a_loop(workflow):
    spec = {"tasks": [{"name": "inner", "join": True}]}
    child = {"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": "child"}, "spec": spec}
    done = rehearse(workflow([{"name": "outer", "forEach": "range(1001)", "run": {"workflow": "child"}}], child))
    assert [run["phase"] for run in done.runs] == ["Succeeded"] * 1002


def test_approvals_come_from_a_flag_or_the_terminal():
    file = EXAMPLES / "10-approval.yaml"
    assert rehearse(file, "--reject").tasks["review"]["phase"] == "Failed"
    assert "add --approve or --reject" in rehearse(file).stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    done = subprocess.run([*COMMAND, file], stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, done.stderr.count("Approve? [y/N]")) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task", "napp"], '"nap"'),
        (["-p", "greting=x"], '"greeting"'),
        (["--mount", "data"], "PATH=FOLDER"),
        (["--mount", "/data=no/such/folder"], "there is no folder"),
    ],
)
def test_wrong_usage_runs_nothing(options, message):
    done = rehearse(EXAMPLES / "01-tutorial.yaml", *options)
    assert (done.returncode, done.runs) == (2, [])
    assert message in done.stderr

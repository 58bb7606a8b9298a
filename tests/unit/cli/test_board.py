import asyncio
from datetime import UTC, datetime

from click import unstyle

from tidemill.cli.board import Board
from tidemill.cli.progress import show_progress
from tidemill.client.graph import Graph

NOW = datetime(2024, 3, 5, 0, 1, 30, tzinfo=UTC)
GRAPH = Graph({"a": (), "b": ("a",), "c": ("a",), "d": ("b", "c")})


def test_each_task_says_why():
    tasks = {
        "a": {"phase": "Succeeded", "output": [1]},
        "b": {"phase": "Running", "attempt": 2, "startedAt": "2024-03-05T00:00:00Z"},
        "c": {"phase": "Retrying", "message": "exit 3\nboom", "retryAt": "2024-03-05T00:02:00Z"},
    }
    lines = Board("r", GRAPH).full({"phase": "Running", "tasks": tasks}, NOW)
    assert [" ".join(unstyle(line).split()) for line in lines[3:]] == [
        "─ ✔ a Succeeded output [1]",
        "┌ ● b Running 1m30s attempt 2",
        "└ ↻ c Retrying exit 3 · next attempt in 30s",
        "─ · d Pending after b, c",
        "",
        "c: exit 3",
        "│ boom",
    ]


def test_a_run_is_timed_from_its_last_rerun_and_not_from_a_mark():
    status = {"phase": "Succeeded", "startedAt": "2024-03-01T00:00:00Z", "finishedAt": "2024-03-01T00:00:50Z"}
    rerun, marked = (status | {"restartedAt": f"2024-03-01T00:{time}Z"} for time in ("00:30", "09:00"))
    assert [unstyle(Board("r", GRAPH).full(each, NOW)[0]).split()[3] for each in (rerun, marked)] == ["20s", "50s"]


def test_control_characters_are_spelt_out():
    message = "[red]x\x1b]0;title\x07\n\x1b[2J\x9b\r"
    status = {"phase": "Failed", "message": message, "tasks": {"a": {"phase": "Failed", "message": message}}}
    lines = [unstyle(line) for line in Board("r", GRAPH).full(status, NOW)]
    assert all(line.isprintable() for line in lines)
    assert lines[-2:] == [r"a: [red]x\x1b]0;title\x07", r"  │ \x1b[2J\x9b\r"]


def test_a_big_run_fits_and_keeps_what_matters():
    graph = {f"t{n}": () for n in range(5000)}
    tasks = {f"t{n}": {"phase": "Succeeded" if n < 3000 else "Failed"} for n in range(4000)}
    tasks["t4500"] = {"phase": "Running"}
    lines = Board("r", Graph(graph)).fitted({"phase": "Running", "tasks": tasks}, NOW, 20)
    assert len(lines) == 20
    assert all(word in unstyle("\n".join(lines)) for word in ("t3000", "t4500", "4,000/5,000", "4,984 more"))


def test_a_pipe_gets_one_line_for_each_change(capsys):
    async def statuses():
        for run, task in [("Running", "Running"), ("Running", "Running"), ("Succeeded", "Succeeded")]:
            yield {"phase": run, "tasks": {"a": {"phase": task}}}

    asyncio.run(show_progress("r", Graph({"a": ()}), statuses()))
    lines = [" ".join(line.split()[1:]) for line in capsys.readouterr().out.splitlines()]
    assert lines == ["run/r Running", "a Running", "a Succeeded", "run/r Succeeded"]


def test_instances_checks_and_unsent_notifications():
    instances = {"0-6": {"phase": "Succeeded"}, "7": {"phase": "Failed", "message": "exit 1"}}
    tasks = {
        "a": {"phase": "Failed", "count": 8, "progress": "8/8", "instances": instances},
        "b": {"phase": "Waiting", "check": 3, "message": "no file", "nextCheckAt": "2024-03-05T00:02:00Z"},
    }
    unsent = {"title": "a failed", "connection": "mail", "delivery": {"phase": "Failed", "message": "refused"}}
    lines = Board("r", Graph({"a": (), "b": ("a",)})).full({"tasks": tasks, "notifications": [unsent]}, NOW)
    assert [" ".join(unstyle(line).split()) for line in lines[3:]] == [
        "─ ✘ a Failed 8/8 items",
        "✔ a[0-6] Succeeded",
        "✘ a[7] Failed exit 1",
        "─ ◇ b Waiting check 3 · no file · next check in 30s",
        "",
        '! "a failed" was not sent through mail: refused',
    ]


def test_a_timeline_is_to_scale():
    tasks = {"a": {"phase": "Running", "startedAt": "2024-03-05T00:01:00Z"}}
    status = {"phase": "Running", "startedAt": "2024-03-05T00:00:00Z", "tasks": tasks}
    assert unstyle(Board("r", Graph({"a": ()})).timeline(status, NOW, 45)[-1]).endswith("30s  " + "·" * 20 + "█" * 10)

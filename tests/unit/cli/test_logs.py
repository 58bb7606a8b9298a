"""The order in which `logs -f` shows the instances of a task."""

import asyncio

import pytest

from tidemill.client import attempt_log, logs
from tidemill.client.graph import Graph

STARTING, DONE = {"phase": "Starting", "attempt": 1}, {"phase": "Succeeded", "attempt": 1}


def run_with(*instances):
    load = {"phase": "Running", "count": len(instances), "instances": {str(n): s for n, s in enumerate(instances)}}
    return {"status": {"phase": "Running", "revision": "r", "tasks": {"load": load}}}


@pytest.mark.parametrize(
    ("first", "order"),
    [(STARTING, [0, 1]), (STARTING | {"reason": "Unschedulable"}, [1, 0]), ({"phase": "Queued"}, [1, 0])],
)
def test_instances_go_by_index_unless_one_is_held_up(monkeypatch, first, order):
    async def changes(*_):
        yield run_with(DONE, DONE)

    async def headings():
        pieces = logs.read_logs(None, run_with(first, DONE), follow=True)
        return [piece.task async for piece in pieces if isinstance(piece, logs.Heading)]

    monkeypatch.setattr(logs, "follow_object", changes)
    monkeypatch.setattr(logs, "run_graph", lambda *_: asyncio.sleep(0, Graph({"load": ()})))
    monkeypatch.setattr(logs, "list_pods", lambda *_: asyncio.sleep(0, []))
    for module in (logs, attempt_log):
        monkeypatch.setattr(module, "stored_attempts", lambda *_, **__: asyncio.sleep(0))
    assert asyncio.run(headings()) == [f"load[{index}]" for index in order]

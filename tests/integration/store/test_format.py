"""A store that the first release with a store wrote. Its files must never change: later releases must open them."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from tidemill.store.records import Attempt, RunFilter
from tidemill.store.retention import sweep
from tidemill.store.store import Store

SAMPLE = Path(__file__).parents[2] / "data" / "store-format-1"
LONG_NAME = "x" * 100


async def test_format_1_is_read_added_to_and_expired(tmp_path):
    store = Store.open(str(shutil.copytree(SAMPLE, tmp_path / "store")))
    stored = store.namespace("team", "n1")

    runs = (await stored.list_runs()).runs
    assert [run["metadata"]["name"] for run in runs] == [LONG_NAME, "first"]
    assert (await stored.list_runs(RunFilter("orders", phases=("Failed",)))).runs == [await stored.get_run("first")]
    assert (await stored.get_run(LONG_NAME))["status"]["logicalDate"] == "2024-03-06T00:00:00Z"
    assert (await stored.get_revision(runs[1]["status"]["revision"]))["data"] == {"spec": {"tasks": []}}

    short, long = Attempt("u1", "load", None, 1), Attempt("u1", "Split", 7, 2)
    assert [each async for each in stored.attempts("u1")] == [
        (long, {"pod": "b", "gap": "the node was lost"}, 1_200_004, "there"),
        (short, {"pod": "a", "command": ["sh"], "exitCode": 1, "complete": True}, 5, ""),
    ]
    await (await stored.open_log(long)).append(b"more\n", {})
    assert b"".join([data async for data in stored.read_log(long)]) == b"row\n" * 300_000 + b"end\nmore\n"
    assert [data async for data in stored.read_log(short)] == [b"oops\n"]

    nothing_live = SimpleNamespace(is_live=lambda *_: False, revisions_in_use=lambda _: ())
    assert await sweep(store, timedelta(days=1), nothing_live, datetime(2024, 3, 9, tzinfo=UTC)) == 2
    assert await store.namespaces() == []

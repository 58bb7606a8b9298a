"""A store that the first release with a store wrote. Its files must never change: later releases must open them."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from tidemill.store.collection import InUse, Retentions, collect
from tidemill.store.ledger import Ledger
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


async def test_the_archives_of_format_1_are_read_counted_and_collected(tmp_path):
    async def no_pins():
        return ()

    async def files_in(head):
        spans = {file.name: range(file.offset, file.offset + file.size) for file in await stored.listing(head)}
        return {
            name: b"".join([part async for part in stored.read_archive(head, span)]) for name, span in spans.items()
        }

    store = Store.open(str(shutil.copytree(SAMPLE.with_name("store-format-1-archives"), tmp_path / "store")))
    ledger = Ledger(stored := store.namespace("team", "n1"))
    [code] = [await stored.archive(f"code/{name}") async for name in stored.objects.names("code")]
    assert await files_in(code) == {"flows/orders.py": b"print(1)\n"}
    assert await files_in(await stored.archive(f"environments/{'e' * 64}")) == {"lib.py": b"# lib\n" * 22_000}
    [files] = [head async for head in stored.files_of_task("u1", "Split", None)]
    assert (files.attempt, await files_in(files)) == (Attempt("u1", "Split", 7, 2), {"rows.csv": b"a,b\n"})
    assert await ledger.used() == 8192 + 133_632 + 8192 + 500_000

    keep, in_use = Retentions(timedelta(days=1), timedelta(days=1)), InUse(no_pins, lambda _: False)
    assert await collect(stored, ledger, keep, in_use, datetime(2999, 1, 1, tzinfo=UTC)) == 2
    assert (await ledger.used(), await stored.archive(code.key)) == (8192, code)

"""What has changed between the last good run and this one."""

import asyncio
from dataclasses import replace
from datetime import datetime

from tidemill.api.base import Json
from tidemill.api.times import parse_time
from tidemill.client.cluster import Cluster
from tidemill.client.files import files_server
from tidemill.client.history import Dates, date_of, first_runs
from tidemill.client.runs import definition_of, phase_of
from tidemill.client.server import Server
from tidemill.client.stored import first_uid
from tidemill.kube.errors import KubeError
from tidemill.store.index import cursor_of
from tidemill.store.records import StoredFile
from tidemill.ui import differences
from tidemill.ui.backend import Backend, Query
from tidemill.ui.past import Past
from tidemill.ui.slowness import slower_tasks
from tidemill.ui.views.summaries import run_summary

_HISTORY_RUNS = 30


def progress(backend: Backend, query: Query) -> object:
    """What the comparison depends on."""
    status = (backend.live_run(query) or {}).get("status", {})
    return status.get("revision"), status.get("phase"), status.get("restartedAt")


async def since_last_good(backend: Backend, query: Query) -> Json:
    run, warnings = await backend.run(query), list[str]()
    cluster, name = replace(backend.cluster_of(run), warn=warnings.append), run["spec"]["workflow"]
    if "startedAt" not in run.get("status", {}):
        return {"absent": "This run has not started."}
    live = backend.cache.runs_of(cluster.namespace, name)
    earlier, newest = await asyncio.gather(
        first_runs(cluster, name, _HISTORY_RUNS, live=live, after=cursor_of(run)),
        # A backfill or a rerun comes after runs of later dates.
        first_runs(cluster, name, _HISTORY_RUNS, Dates(date_of(run)), live=live, phases=("Succeeded",)),
    )
    good = last_good(run, [*earlier, *newest, *live]) or last_good(
        run, await first_runs(cluster, name, 1, live=live, after=cursor_of(run), phases=("Succeeded",))
    )
    own = {task for task, status in run["status"].get("tasks", {}).items() if status["phase"] == "Succeeded"}
    slower = slower_tasks([*reversed(earlier), run], await backend.graph(run))
    compared = await _compare(backend, cluster, good, run) if good else {"absent": "No run succeeded before this one."}
    return compared | {
        "slower": [{"name": task, **each._asdict()} for task, each in slower.items() if task in own],
        "warning": next(iter(warnings), None),
    }


def last_good(run: Json, others: list[Json]) -> Json | None:
    """Of the runs that succeeded, the last to start before this one did."""
    good = (each for each in others if phase_of(each) == "Succeeded" and first_uid(each) != first_uid(run))
    return max((each for each in good if _start(each) <= _start(run)), key=_start, default=None)


def _start(run: Json) -> tuple[datetime, datetime]:
    status = run["status"]
    return parse_time(status.get("restartedAt") or status.get("startedAt") or status["finishedAt"]), date_of(run)


async def _compare(backend: Backend, cluster: Cluster, good: Json, run: Json) -> Json:
    values = ({"params": each["spec"].get("params"), "varsFrom": each["status"].get("vars")} for each in (good, run))
    found = {"good": run_summary(good), "values": differences.in_values(*values)}
    # Without a revision, a run's definition would be today's.
    old, new = [await definition_of(cluster, each) if "revision" in each["status"] else None for each in (good, run)]
    if not (old and new):
        return found | {"definition": {"absent": "The definition of one of the runs is gone, or you may not read it."}}
    codes = old["spec"].get("code") or {}, new["spec"].get("code") or {}
    return found | {
        "definition": await asyncio.to_thread(differences.in_definition, old["spec"], new["spec"]),
        "code": await in_code(backend.past, cluster, *codes) if any(codes) else None,
    }


async def in_code(past: Past, cluster: Cluster, old: Json, new: Json) -> Json:
    commits, archives = {"commits": [old.get("commit"), new.get("commit")]}, (old.get("archive"), new.get("archive"))
    if archives[0] == archives[1]:
        return commits | differences.listed({}, {})

    async def compare(quiet: Cluster) -> Json:
        server = await files_server(quiet)
        files = [await _files(server, archive) if archive else {} for archive in archives]
        return await asyncio.to_thread(differences.listed, *files)

    try:
        return commits | await past.comparisons.get(cluster, archives, compare)
    except KubeError as error:
        return commits | {"absent": f"The code has changed, and cannot be compared: {error}"}


async def _files(server: Server, archive: str) -> dict[str, bytes]:
    """The listing has no hashes, so the files are read, all in one call."""
    files = await server.list_archive("code", archive)
    size = max((file.offset + file.size for file in files), default=0)
    data = await server.read_stored_file("code", archive, StoredFile("", size, 0, False))
    return {file.name: data[file.offset : file.offset + file.size] for file in files}

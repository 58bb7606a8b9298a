"""When each task of a run waited and ran."""

from datetime import UTC, datetime
from itertools import islice

from tidemill.api.base import Json
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time
from tidemill.client.attempts import read_attempts
from tidemill.engine.common.status import time_in
from tidemill.engine.task.table import TaskRef
from tidemill.ui.backend import Backend, Query
from tidemill.ui.critical_path import critical_path, span_of, waited_for
from tidemill.ui.views.summaries import pick

_MOST_RETRIED, _MOST_ATTEMPTS = 30, 50
_FIRST = datetime.min.replace(tzinfo=UTC)


async def lanes(backend: Backend, query: Query) -> Json:
    run = await backend.run(query)
    graph, status, now = await backend.graph(run), run.get("status", {}), datetime.now(UTC)
    statuses, starts = status.get("tasks", {}), [time_in(status, key) for key in ("startedAt", "restartedAt")]
    # A node's clock may be ahead of this one.
    now = max([now, *filter(None, (time_in(each, "finishedAt") for each in statuses.values()))])
    spans = {name: span for name, each in statuses.items() if (span := span_of(each, now))}
    before = waited_for(graph, spans)
    path = critical_path(spans, before) if graph.plan else []
    on_path, order = set(path), {name: at for at, name in enumerate(graph.upstream)}

    def ready(name: str) -> datetime:
        start, end = spans[name]
        moments = filter(None, (*starts, spans[before[name]].end if name in before else None))
        return min(start, max((each for each in moments if each <= end), default=start))

    def lane(name: str) -> Json:
        own = statuses[name]
        return pick(own, "phase", "attempt", "finishedAt") | {
            "name": name,
            "readyAt": format_time(ready(name)),
            "startedAt": own.get("waitingSince") or own.get("startedAt"),
            "critical": name in on_path,
        }

    names = sorted(spans, key=lambda name: (spans[before[name]].end if name in before else _FIRST, order.get(name, 0)))
    return pick(status, "restartedAt") | {"lanes": list(map(lane, names)), "path": path}


def _retried(run: Json) -> dict[str, TaskStatus]:
    """The status of a task has the times of only one attempt, and of none while it queues for the next."""
    statuses = run.get("status", {}).get("tasks", {}).items()
    single = ((name, each) for name, each in statuses if "count" not in each)
    found = ((name, each) for name, each in single if each.get("attempt", 0) > (0 if each["phase"] == "Queued" else 1))
    return dict(islice(found, _MOST_RETRIED))


def retries(backend: Backend, query: Query) -> object:
    """What the earlier attempts depend on."""
    return {name: (each["attempt"], each["phase"]) for name, each in _retried(backend.live_run(query) or {}).items()}


async def earlier_attempts(backend: Backend, query: Query) -> Json:
    run = await backend.run(query)
    graph, cluster, found = await backend.graph(run), backend.cluster_of(run), {}
    for name, status in _retried(run).items():
        attempts = await read_attempts(cluster, run, TaskRef(name), graph.task(name), status)
        earlier = attempts if status["phase"] == "Queued" else attempts[:-1]
        timed = [each for each in earlier if {"startedAt", "finishedAt"} <= each.keys()]
        found[name] = [pick(each, "number", "phase", "startedAt", "finishedAt") for each in timed[-_MOST_ATTEMPTS:]]
    return {"attempts": [{"task": name} | each for name, attempts in found.items() for each in attempts]}

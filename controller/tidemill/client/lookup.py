"""Which run or workflow a RUN or NAME argument names."""

import asyncio
import re
import shlex
from calendar import monthrange
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.api.times import has_offset, is_bare_date
from tidemill.client.cluster import Cluster
from tidemill.client.history import BadDate, Dates, created, date_of, first_runs, zone_of
from tidemill.client.runs import list_runs, phase_of
from tidemill.client.stored import first_uid, stored_run
from tidemill.kube.errors import ApiError, KubeError, NotFound

_MOST_NAMED, _MOST_OFFERED = 30, 100
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Ambiguous(KubeError):
    """A date has several runs. The error's notes name them."""


async def find_run(cluster: Cluster, name: str) -> Json:
    """The run of this name, that of `WORKFLOW@DATE` or `RUN@UID`, or else the latest run of the workflow so named."""
    if "@" in name:
        return await _run_at(cluster, name)
    if run := await cluster.find(RUN, name):
        return run
    workflow, live = await _live_parts(cluster, name)
    if not (workflow or live) and (run := await stored_run(cluster, name)):
        return run
    if run := await latest_among(cluster, name, workflow, live) or (workflow and await stored_run(cluster, name)):
        return run
    if workflow:
        raise NotFound(f"workflow {name} has no runs; start one with `tidemill run {name}`")
    raise await cluster.not_found(name, RUN, WORKFLOW)


async def latest_run(cluster: Cluster, workflow: str) -> Json | None:
    return await latest_among(cluster, workflow, *await _live_parts(cluster, workflow))


async def _live_parts(cluster: Cluster, workflow: str) -> tuple[Json | None, list[Json]]:
    async def definition() -> Json | None:
        # The right to read runs is enough to read one.
        with suppress(ApiError):
            return await cluster.find(WORKFLOW, workflow)
        return None

    return await asyncio.gather(definition(), list_runs(cluster, workflow)) if workflow else (None, [])


async def latest_among(cluster: Cluster, name: str, workflow: Json | None, live: list[Json]) -> Json | None:
    """Pruning keeps the runs that ended last, so the store is asked only if the workflow's own last run is gone."""
    last = (workflow or {}).get("status", {}).get("lastRun", {}).get("name")
    is_live = live and (not last or any(run["metadata"]["name"] == last for run in live))
    newest = [] if is_live or not name else await first_runs(cluster, name, _MOST_NAMED, live=live)
    return max((*reversed(live), *newest), key=created, default=None)


async def find_subject(cluster: Cluster, name: str) -> Json:
    """The run of this name or date, or else the workflow. `workflow/NAME` and `run/NAME` look for only that."""
    # A date may have slashes too.
    head, at, date = name.partition("@")
    prefix, _, bare = head.rpartition("/")
    kinds = {"": (RUN, WORKFLOW), "workflow": (WORKFLOW,), "run": (RUN,)}.get(prefix.lower())
    if kinds is None:
        raise NotFound(f'"{name}" is not NAME, WORKFLOW@DATE, workflow/NAME or run/NAME')
    if at:
        return await _run_at(cluster, f"{bare}@{date}")
    for kind in kinds:
        if found := await cluster.find(kind, bare):
            return found
    if RUN in kinds and (found := await stored_run(cluster, bare)):
        return found
    # Only runs are left of a deleted workflow.
    if not prefix and (found := await latest_run(cluster, bare)):
        return found
    raise await cluster.not_found(bare, *kinds)


async def dated_names(cluster: Cluster, typed: str) -> list[str]:
    """The newest names that begin as `WORKFLOW@2024-0` does: a day, or a time if the day has several runs."""
    workflow, _, begun = typed.partition("@")
    zone = await zone_of(cluster, workflow)
    runs = await first_runs(cluster, workflow, _MOST_OFFERED, Dates(last=_latest_with(begun, zone)))
    times = [spell(date_of(run), zone) for run in runs]
    days = Counter(time[:10] for time in times)
    if len(runs) == _MOST_OFFERED:
        # The oldest day may have more runs than were read.
        days[times[-1][:10]] += 1
    names = (time[:10] if days[time[:10]] == 1 and len(begun) <= 10 else time for time in times)
    return [f"{workflow}@{name}" for name in dict.fromkeys(names)]


def _latest_with(begun: str, zone: tzinfo) -> datetime | None:
    """No date whose spelling begins so is later than this."""
    text = begun + "2999-19-39T29:59"[len(begun) :]
    try:
        year, month, day, hour, minute = map(int, re.split("[-T:]", text[:16]))
        month = min(month, 12)
        return datetime(
            year, month, min(day, monthrange(year, month)[1]), min(hour, 23), minute, 59, tzinfo=zone, fold=1
        )
    except ValueError:
        return None


def spell(date: datetime, zone: tzinfo) -> str:
    """The date as one shell word that names exactly this instant in the zone."""
    wall = date.astimezone(zone)
    twice = wall.replace(fold=0).utcoffset() != wall.replace(fold=1).utcoffset()
    digits = "auto" if wall.second or wall.microsecond else "minutes"
    return (wall if twice else wall.replace(tzinfo=None)).isoformat(timespec=digits)


async def _run_at(cluster: Cluster, typed: str) -> Json:
    """Only its UID tells a run from a later one with its name and its date."""
    name, _, uid = typed.partition("@")
    if not (name and _UID.fullmatch(uid)):
        return await _dated_run(cluster, typed)
    if (live := await cluster.find(RUN, name)) and uid in (live["metadata"]["uid"], first_uid(live)):
        return live
    if stored := await stored_run(cluster, name, uid):
        return stored
    raise NotFound(f"no run named {name} has the UID {uid}; `tidemill list runs -o json` shows status.identity.uid")


async def _dated_run(cluster: Cluster, name: str) -> Json:
    workflow, _, text = name.partition("@")
    if not workflow or not text.strip():
        raise BadDate(f'"{name}" is not WORKFLOW@DATE, as in orders@2024-03-05')
    zone, text = await zone_of(cluster, workflow), text.strip()
    dates = Dates.read(text, text, zone)
    found = [
        run
        for each in _meanings(text, dates, zone)
        for run in await first_runs(cluster, workflow, _MOST_NAMED + 1, each, oldest_first=True)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        choices = [_choice(run, zone) for run in found[:_MOST_NAMED]]
        count, day = f"{len(found)}", shlex.quote(text)
        if len(found) > _MOST_NAMED:
            count = f"over {_MOST_NAMED}"
            choices.append(f"For all: tidemill list runs {workflow} --from {day} --to {day}")
        raise _noting(Ambiguous(f"{workflow} has {count} runs for {text} ({zone}); name one:"), choices)
    # Only the store can tell that there is none.
    nearest = [
        *await first_runs(cluster, workflow, 1, Dates(last=dates.first), complete=True),
        *await first_runs(cluster, workflow, 1, Dates(first=dates.last), oldest_first=True),
    ]
    error = NotFound(f"{workflow} has no run for {text} ({zone})" + ("; the nearest:" if nearest else ", or any other"))
    raise _noting(error, [_choice(run, zone) for run in nearest])


def _noting(error: KubeError, lines: Sequence[str]) -> KubeError:
    for line in lines:
        error.add_note(line)
    return error


def _meanings(text: str, dates: Dates, zone: tzinfo) -> list[Dates]:
    """When clocks go back, a time with no offset comes twice."""
    if is_bare_date(text) or has_offset(text) or not dates.first:
        return [dates]
    earlier = dates.first.astimezone(zone).replace(fold=0).astimezone(UTC)
    return list(dict.fromkeys((Dates(earlier, earlier), dates)))


def _choice(run: Json, zone: tzinfo) -> str:
    dated = f"{run['spec']['workflow']}@{spell(date_of(run), zone)}"
    return f"{run['metadata']['name']}  {dated}  {phase_of(run)}  {run.get('status', {}).get('trigger', '')}".rstrip()

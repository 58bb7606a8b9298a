"""The list of workflows."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.run import FINISHED
from tidemill.client.approvals import pending_approvals
from tidemill.client.history import date_of
from tidemill.client.workflows import matches
from tidemill.ui.backend import Backend, Query, number
from tidemill.ui.views.summaries import last_run, run_summary, workflow_health, workflow_summary

PAGE = 50
_RECENT_RUNS = 10


async def session(backend: Backend, query: Query) -> Json:
    cache, actor = backend.cache, backend.actor
    person = {"person": actor.user, "groups": actor.groups, "blind": cache.shows_nothing()} if actor else {}
    return {"namespace": cache.namespace, "trouble": cache.trouble, **person}


async def workflows(backend: Backend, query: Query) -> Json:
    everything = backend.cache.all(WORKFLOW)
    wanted = sorted(
        (each for each in everything if is_wanted(each, query)),
        key=lambda each: (each["metadata"]["name"], each["metadata"]["namespace"]),
    )
    runs = [backend.cache.runs_of(each["metadata"]["namespace"], each["metadata"]["name"]) for each in wanted]
    states = list(map(states_of, wanted, runs))
    chosen = [at for at, each in enumerate(states) if not query.get("state") or query["state"] in each]
    rows = [
        workflow_summary(wanted[at])
        | {
            "runs": [run_summary(run) for run in sorted(runs[at], key=date_of)[-_RECENT_RUNS:]],
            "lastRun": last_run(wanted[at], runs[at], await backend.has_store(wanted[at])),
        }
        for at in chosen[: number(query, "limit", PAGE)]
    ]
    shown = list({str(row["namespace"]) for row in rows})
    return {
        "rows": rows,
        "total": len(everything),
        "found": len(wanted),
        "chosen": len(chosen),
        "counts": Counter(state for each in states for state in each),
        "tags": _choices(tag for each in everything for tag in each["spec"].get("tags", ())),
        "owners": _choices(each["spec"]["owner"] for each in everything if "owner" in each["spec"]),
        "namespaces": sorted({each["metadata"]["namespace"] for each in everything}),
        "denials": dict(sorted(zip(shown, await asyncio.gather(*map(backend.denials, shown)), strict=True))),
    }


def _choices(words: Iterable[str]) -> list[str]:
    """Filters ignore case, so each word is listed once, as it is most often written."""
    spellings = {word.casefold(): word for word, _ in reversed(Counter(sorted(words)).most_common())}
    return [spellings[key] for key in sorted(spellings)]


def is_wanted(workflow: Json, query: Query) -> bool:
    metadata, spec = workflow["metadata"], workflow["spec"]
    text = " ".join((metadata["name"], spec.get("description", ""), spec.get("owner", ""), *spec.get("tags", ())))
    return (
        query.get("namespace", "") in ("", metadata["namespace"])
        and matches(workflow, [query["tag"]] if query.get("tag") else [], query.get("owner") or None)
        and all(word in text.casefold() for word in query.get("q", "").casefold().split())
    )


def states_of(workflow: Json, runs: list[Json]) -> list[str]:
    health, statuses = workflow_health(workflow), [run.get("status", {}) for run in runs]
    active = [status for status in statuses if status.get("phase") not in FINISHED]
    holds = {
        "failing": health["failing"],
        "running": active,
        "asking": any(any(pending_approvals(status)) for status in active),
        "broken": health["problem"],
        "suspended": health["suspended"],
    }
    return [state for state, true in holds.items() if true]

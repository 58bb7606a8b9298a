"""A workflow's backfills, and one with its runs."""

from dataclasses import asdict

from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, WORKFLOW
from tidemill.client.acts import record_of
from tidemill.client.advice import advice_for
from tidemill.client.backfills import is_stopped
from tidemill.client.explanation import refusal
from tidemill.client.history import Dates, created, date_of, zone_in
from tidemill.engine.history.acts import last_act
from tidemill.store.records import identity_of
from tidemill.ui.backend import Backend, Query
from tidemill.ui.views.summaries import identity, pick, run_summary

_MOST_RUNS = 200


def _summary(backfill: Json) -> Json:
    return {
        **identity(backfill),
        **pick(backfill["spec"], "from", "to"),
        "phase": "Queued",
        **pick(backfill.get("status", {}), "phase", "progress", "message"),
        "isStopped": is_stopped(backfill),
    }


async def listed(backend: Backend, query: Query) -> Json:
    namespace, name = identity(backend.subject(WORKFLOW, query)).values()
    own = [
        each
        for each in backend.cache.all(BACKFILL)
        if (each["metadata"]["namespace"], each["spec"]["workflow"]) == (namespace, name)
    ]
    own.sort(key=lambda each: each["metadata"]["creationTimestamp"], reverse=True)
    return {"rows": list(map(_summary, own))}


async def details(backend: Backend, query: Query) -> Json:
    backfill = backend.subject(BACKFILL, query)
    spec, status, since = backfill["spec"], backfill.get("status", {}), identity_of(backfill)["creationTimestamp"]
    of_workflow = {"namespace": query["namespace"], "name": spec["workflow"]}
    runs, warning = list[Json](), None
    if cursor := status.get("cursor"):
        dates = Dates.read(spec["from"], None, zone_in(backend.subject(WORKFLOW, of_workflow)))
        page, pager = await backend.history(of_workflow | {"to": cursor}, _MOST_RUNS)
        # A run does not name its backfill, but has a copy of the act that started it.
        origin = {"trigger": "backfill"} | (
            {"act": act} if (act := last_act(status.get("acts", ()), "Backfill")) else {}
        )
        runs = [
            run
            for run in page.runs
            if origin == pick(run["spec"].get("origin", {}), "trigger", "act")
            and dates.holds(date_of(run))
            and created(run)[0] >= since
        ]
        warning = pager["warning"]
    return {
        **_summary(backfill),
        **pick(spec, "rerun", "maxActiveRuns", "params"),
        **pick(status, "succeeded", "failed", "passedOver"),
        "advice": advice_for("backfill", status.get("reason", ""), name=spec["workflow"]),
        "hints": list(map(asdict, refusal(status))),
        "createdAt": since,
        "record": record_of(status),
        "runs": list(map(run_summary, reversed(runs))),
        "warning": warning,
    }

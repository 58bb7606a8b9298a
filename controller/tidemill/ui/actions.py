"""What the buttons do."""

from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from itertools import islice

import orjson
from aiohttp import web

from tidemill.api.backfill import BackfillSpec
from tidemill.api.base import Json, Model
from tidemill.api.kinds import BACKFILL, DATASET, RUN, WORKFLOW, Kind
from tidemill.api.run import Request, RunSpec
from tidemill.api.times import format_time, parse_time
from tidemill.client import backfills, runs, workflows
from tidemill.client.requests import ask
from tidemill.client.resuming import foresee_catch_up
from tidemill.client.signing import clean_note
from tidemill.engine.backfill.reconcile import Range
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.problems import Invalid, Problem, parse
from tidemill.engine.dataset.subscriptions import consumed_by
from tidemill.engine.plan.plan import Plan
from tidemill.kube.errors import ApiError, KubeError, NotFound
from tidemill.ui import forms, range_rerun
from tidemill.ui.backend import BACKEND, Backend

_STEPS_SHOWN = 100
_SHOW_UP_SECONDS = 3


class _Form(Model):
    params: dict[str, str] | None = None
    fields: Json | None = None
    """The other fields of the spec."""


async def act(request: web.Request) -> web.Response:
    backend = request[BACKEND]
    kind, action = ACTIONS[request.match_info["action"]]
    try:
        body = orjson.loads(await request.read())
        backend = backend.noting(_take_note(body))
        await backend.cache.until(backend.cache.loaded)
        subject = await backend.run(request.query) if kind is RUN else backend.subject(kind, request.query)
        return web.json_response(await action(backend, subject, body))
    except orjson.JSONDecodeError:
        return web.json_response({"error": "the request is not JSON"}, status=400)
    except Invalid as invalid:
        fields = {".".join(map(str, each.path)).removeprefix("spec."): each.message for each in invalid.problems}
        return web.json_response({"error": str(invalid), "fields": fields}, status=422)
    except KubeError as error:
        status = error.code if isinstance(error, ApiError) else 404 if isinstance(error, NotFound) else 409
        return web.json_response({"error": str(error)}, status=status)


def _take_note(body: object) -> str:
    """Any action's body may have one."""
    note = body.pop("note", "") if isinstance(body, dict) else ""
    if not isinstance(note, str):
        raise Invalid.at(("note",), "must be text")
    try:
        return clean_note(note)
    except ValueError as error:
        raise Invalid.at(("note",), str(error).removeprefix("the note ")) from None


def _spec(workflow: Json, plan: Plan, body: object) -> Json:
    form = parse(_Form, body)
    given = {key: value for key, value in (form.fields or {}).items() if value != ""}
    params = forms.read(plan.spec.params or {}, form.params or {})
    return given | {"workflow": workflow["metadata"]["name"], "params": params or None}


async def _start(backend: Backend, workflow: Json, body: object) -> Json:
    given = _spec(workflow, workflows.plan_of(workflow), body)
    spec, cluster = parse(RunSpec, given), backend.cluster_of(workflow)
    run = await runs.start_run(cluster, spec.workflow, spec.params or {}, spec.logical_date, emit=spec.emit)
    name = run["metadata"]["name"]
    await backend.cache.until(lambda: backend.cache.find(RUN, cluster.namespace, name), _SHOW_UP_SECONDS)
    return {"name": name}


async def _suspend(backend: Backend, workflow: Json, body: object) -> Json:
    await workflows.suspend(backend.cluster_of(workflow), workflow)
    return {}


async def _resume(backend: Backend, workflow: Json, body: object) -> Json:
    await workflows.resume(backend.cluster_of(workflow), workflow)
    return {}


async def _foresee_resume(backend: Backend, workflow: Json, body: object) -> Json:
    if not (plan := (await backend.graph(workflow)).plan):
        return {"runs": 0, "events": 0}
    own = Stored.of(WORKFLOW, workflow)
    live = [Stored.of(RUN, run) for run in backend.cache.runs_of(own.namespace, own.name)]
    found = filter(None, (backend.cache.find(DATASET, own.namespace, name) for name in consumed_by(own)))
    due = foresee_catch_up(own, plan, live, [Stored.of(DATASET, each) for each in found], datetime.now(UTC))
    dates = {"first": format_time(due.dates[0]), "last": format_time(due.dates[-1])} if due.dates else {}
    return dates | {"runs": len(due.dates), "hasMore": due.has_more, "skipped": due.skipped, "events": due.events}


async def _steer(backend: Backend, run: Json, body: object) -> Json:
    answered = await ask(backend.cluster_of(run), run, parse(Request, body).manifest())
    if answered and answered.answer != "Done":
        raise KubeError(answered.answer)
    return {"answered": answered is not None}


def _backfill_range(workflow: Json, body: object) -> tuple[Plan, BackfillSpec, Range]:
    plan = workflows.plan_of(workflow)
    spec = parse(BackfillSpec, _spec(workflow, plan, body))
    wanted = Range(spec, plan, parse_time(workflow["metadata"]["creationTimestamp"]), datetime.now(UTC))
    if not next(wanted.after(), None):
        raise Invalid([Problem(("to",), "no interval that has ended has its logical date in this range")])
    return plan, spec, wanted


async def _foresee(backend: Backend, workflow: Json, body: object) -> Json:
    plan, spec, wanted = _backfill_range(workflow, body)
    history = await backfills.history_of(backend.cluster_of(workflow), workflow, plan)
    steps = list(backfills.foresee(wanted, spec.rerun, history))
    is_empty = all(step.need == "pass" for step in steps)
    cure = "choose Failed or All" if spec.rerun == "Missing" else "choose All"
    return {
        "refusal": f"It would run nothing. To repeat intervals that have had a run, {cure}." if is_empty else None,
        "total": len(steps),
        "needs": Counter(step.need for step in steps),
        "first": wanted.date(steps[0].interval),
        "last": wanted.date(steps[-1].interval),
        "steps": [
            {"date": wanted.date(step.interval), "results": step.results, "need": step.need}
            for step in islice(steps, _STEPS_SHOWN)
        ],
    }


async def _backfill(backend: Backend, workflow: Json, body: object) -> Json:
    if refusal := (await _foresee(backend, workflow, body))["refusal"]:
        raise KubeError(refusal)
    _, spec, _ = _backfill_range(workflow, body)
    made = await backfills.start_backfill(backend.cluster_of(workflow), spec.manifest())
    return {"name": made["metadata"]["name"]}


async def _stop_backfill(backend: Backend, backfill: Json, body: object) -> Json:
    await backfills.stop_backfill(backend.cluster_of(backfill), backfill)
    return {}


ACTIONS: dict[str, tuple[Kind, Callable[[Backend, Json, object], Awaitable[Json]]]] = {
    "start": (WORKFLOW, _start),
    "suspend": (WORKFLOW, _suspend),
    "resume": (WORKFLOW, _resume),
    "foresee": (WORKFLOW, _foresee),
    "backfill": (WORKFLOW, _backfill),
    "stop-backfill": (BACKFILL, _stop_backfill),
    "foresee-resume": (WORKFLOW, _foresee_resume),
    "foresee-rerun": (WORKFLOW, range_rerun.foresee),
    "rerun-range": (WORKFLOW, range_rerun.step),
    "steer": (RUN, _steer),
}

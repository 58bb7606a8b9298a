"""One workflow."""

from contextlib import suppress
from dataclasses import asdict
from statistics import median

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.client.acts import record_of
from tidemill.client.explanation import refusal, unstored
from tidemill.client.workflows import plan_of
from tidemill.kube.errors import KubeError
from tidemill.ui import forms
from tidemill.ui.backend import Backend, Query, number
from tidemill.ui.slowness import seconds_of, slower_tasks, task_seconds
from tidemill.ui.views.summaries import failed, last_run, pick, run_summary, workflow_summary

_GRID_RUNS, _GRID_TASKS, _LISTED_RUNS, _TIMED_TASKS = 30, 100, 200, 25


async def overview(backend: Backend, query: Query) -> Json:
    workflow = backend.subject(WORKFLOW, query)
    summary, status = workflow_summary(workflow), workflow.get("status", {})
    live = backend.cache.runs_of(summary["namespace"], summary["name"])
    return summary | {
        "latest": last_run(workflow, live, await backend.has_store(workflow)),
        "record": record_of(status),
        "hints": [asdict(each) for each in (*refusal(status), *unstored(status))],
        "warnings": status.get("warnings", []),
        "denials": await backend.denials(summary["namespace"]),
    }


async def listed_runs(backend: Backend, query: Query) -> Json:
    page, pager = await backend.history(query, _LISTED_RUNS)
    return pager | {"runs": list(map(run_summary, page.runs))}


async def grid(backend: Backend, query: Query) -> Json:
    graph = await backend.graph(backend.subject(WORKFLOW, query))
    (runs, *_), pager = await backend.history(query, _GRID_RUNS)
    statuses = [run.get("status", {}).get("tasks", {}) for run in runs]
    # Tasks that the definition no longer has still show in the runs that had them.
    known = dict.fromkeys((*graph.tasks, *(name for each in statuses for name in each)))
    groups = {name: task.group or "" if (task := graph.task(name)) else "" for name in known}
    places = {group: at for at, group in reversed(list(enumerate(groups.values()))) if group}
    order = {name: places.get(group, at) for at, (name, group) in enumerate(groups.items())}
    wanted = query.get("q", "").casefold()
    names = sorted((name for name in known if wanted in f"{groups[name]} {name}".casefold()), key=order.__getitem__)

    def cell(name: str, of_run: Json) -> Json:
        status = of_run.get(name, {})
        return pick(status, "phase", "attempt", "progress", "startedAt", "finishedAt") | {
            "task": next(failed({name: status}), name)
        }

    return pager | {
        "runs": list(map(run_summary, runs)),
        "chosen": len(names),
        "rows": [
            {"name": name, "group": groups[name], "cells": [cell(name, each) for each in statuses]}
            for name in names[: number(query, "limit", _GRID_TASKS)]
        ],
    }


async def durations(backend: Backend, query: Query) -> Json:
    """Tasks that have become slower come first, and then the slowest."""
    ((runs, *_), pager), task = await backend.history(query, _LISTED_RUNS), query.get("task")
    points = []
    for run in runs:
        status = run.get("status", {})
        measured = status.get("tasks", {}).get(task, {}) if task else status
        if (seconds := seconds_of(measured)) is not None:
            about = pick(run_summary(run), "namespace", "name", "uid", "logicalDate")
            points.append(about | {"phase": measured["phase"], "seconds": seconds})
    samples, slower = task_seconds(runs), slower_tasks(runs, await backend.graph(backend.subject(WORKFLOW, query)))
    slowest = sorted(samples, key=lambda name: -median(samples[name]))
    names = [name for name in dict.fromkeys((*slower, *slowest)) if query.get("q", "").casefold() in name.casefold()]
    return pager | {
        "points": points,
        "median": median(point["seconds"] for point in points) if points else None,
        "chosen": len(names),
        "tasks": [
            {
                "name": name,
                "median": median(samples[name]),
                "longest": max(samples[name]),
                "last": samples[name][-1],
                "slower": slower[name]._asdict() if name in slower else None,
            }
            for name in names[: number(query, "limit", _TIMED_TASKS)]
        ],
    }


async def form(backend: Backend, query: Query) -> Json:
    """`like` names a run whose parameters fill it."""
    workflow = backend.subject(WORKFLOW, query)
    plan = (await backend.graph(workflow)).plan or plan_of(workflow)
    like = None
    with suppress(KubeError):
        like = await backend.run({**query, "name": query["like"]}) if "like" in query else None
    return {
        "params": forms.fields(plan.spec.params or {}, like["spec"].get("params", {}) if like else {}),
        "timezone": plan.spec.timezone,
        "hasIntervals": plan.has_intervals,
        "hasOutlets": bool(plan.outlets),
    }

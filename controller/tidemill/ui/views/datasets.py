"""Datasets, and the workflows between them."""

import asyncio
from dataclasses import asdict

from tidemill.api.base import Json
from tidemill.api.kinds import DATASET, RUN, WORKFLOW
from tidemill.client.advice import advice_for
from tidemill.client.explanation import refusal
from tidemill.client.history import zone_in
from tidemill.engine.common.status import find_condition
from tidemill.engine.common.value_fields import has_output, output_in
from tidemill.engine.common.written import dumps
from tidemill.ui.backend import Backend, Query, number
from tidemill.ui.drawing import draw
from tidemill.ui.views.home import PAGE
from tidemill.ui.views.summaries import identity, last_run, pick, run_summary, workflow_summary

_RECENT_EVENTS = 50


def _summary(dataset: Json) -> Json:
    spec, status = dataset.get("spec", {}), dataset.get("status", {})
    fresh = (find_condition(status, "Fresh") or {}).get("status") if "freshness" in spec else None
    state = {"True": "Fresh", "False": "Stale"}.get(fresh or "", "Updated" if "updatedAt" in status else "Empty")
    return {
        **identity(dataset),
        **pick(spec, "uri", "description", "freshness"),
        **pick(status, "updatedAt", "version", "message"),
        "producers": status.get("producers", []),
        "consumers": status.get("consumers", []),
        "state": state,
    }


async def overview(backend: Backend, query: Query) -> Json:
    everything, wanted = backend.cache.all(DATASET), query.get("q", "").casefold()
    found = [each for each in map(_summary, everything) if wanted in f"{each['name']} {each.get('uri', '')}".casefold()]
    rows = sorted(found, key=lambda each: (each["name"], each["namespace"]))[: number(query, "limit", PAGE)]
    return {"rows": rows, "total": len(everything), "chosen": len(found), "graph": await _lineage(backend, rows)}


async def details(backend: Backend, query: Query) -> Json:
    dataset = backend.subject(DATASET, query)
    summary = _summary(dataset)
    namespace, workflows = summary["namespace"], {*summary["producers"], *summary["consumers"]}
    near = [
        each
        for each in map(_summary, backend.cache.all(DATASET))
        if each["namespace"] == namespace and workflows & {*each["producers"], *each["consumers"]}
    ]
    # A Dataset that is made again counts its events from 1, so a number alone does not tell an event.
    started: dict[tuple[int, str], list[Json]] = {}
    for run in (run for name in summary["consumers"] for run in backend.cache.runs_of(namespace, name)):
        for event in run["spec"].get("origin", {}).get("events", ()):
            if event.get("dataset") == summary["name"] and "sequence" in event:
                about = run_summary(run) | {"timezone": _zone(backend, namespace, [run["spec"]["workflow"]])}
                started.setdefault((event["sequence"], event.get("time", "")), []).append(about)

    has_store, zone = await backend.has_store(dataset), _zone(backend, namespace, summary["producers"])

    def describe(event: Json) -> Json:
        run, _, task = event.get("source", "").partition("/")
        return pick(event, "sequence", "time", "logicalDate", "source") | {
            "run": run if task and (has_store or backend.cache.find(RUN, namespace, run)) else None,
            "task": task,
            "output": dumps(output_in(event)) if has_output(event) else None,
            "started": started.get((event["sequence"], event["time"]), []),
            # A date that was given with no offset is the same in every zone.
            "timezone": None if event.get("wallTime") else zone,
        }

    status = dataset.get("status", {})
    return summary | {
        "advice": advice_for("dataset", status.get("reason", "")),
        "hints": list(map(asdict, refusal(status))),
        "events": list(map(describe, reversed(status.get("events", [])[-_RECENT_EVENTS:]))),
        "graph": await _lineage(backend, near or [summary]),
    }


def _zone(backend: Backend, namespace: str, workflows: list[str]) -> str:
    """The one that these workflows share, or else UTC."""
    zones = {str(zone_in(backend.cache.find(WORKFLOW, namespace, name))) for name in workflows}
    return zones.pop() if len(zones) == 1 else "UTC"


def _workflow_node(backend: Backend, namespace: str, name: str) -> Json:
    """What keeps a workflow from running matters more than how it last ran."""
    node = {"id": f"workflow/{namespace}/{name}", "kind": "workflow", "namespace": namespace, "name": name}
    if not (workflow := backend.cache.find(WORKFLOW, namespace, name)):
        return node
    summary, last = workflow_summary(workflow), last_run(workflow, backend.cache.runs_of(namespace, name), False)
    held = "NotReady" if summary["problem"] else "Suspended" if summary["suspended"] else None
    return node | {"state": held or (last and ("Approval" if last.get("asking") else last["phase"]))}


async def _lineage(backend: Backend, datasets: list[Json]) -> Json:
    nodes: dict[str, Json] = {}
    edges = []
    for dataset in datasets:
        namespace = dataset["namespace"]
        own = f"dataset/{namespace}/{dataset['name']}"
        nodes[own] = {"id": own, "kind": "dataset", **pick(dataset, "namespace", "name", "state", "updatedAt")}
        for name in (*dataset["producers"], *dataset["consumers"]):
            node = _workflow_node(backend, namespace, name)
            nodes[node["id"]] = node
        edges += [(f"workflow/{namespace}/{name}", own) for name in dataset["producers"]]
        edges += [(own, f"workflow/{namespace}/{name}") for name in dataset["consumers"]]
    return await asyncio.to_thread(draw, list(nodes.values()), edges)

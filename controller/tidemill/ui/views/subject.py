"""What a run and a workflow both have: a graph, and a reason to wait."""

import asyncio
from dataclasses import asdict
from datetime import UTC, datetime

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.client.presence import absent_operator
from tidemill.client.why import explain
from tidemill.ui.backend import Backend, Query, revision_of
from tidemill.ui.drawing import draw_tasks


async def _subject(backend: Backend, query: Query) -> Json:
    return await backend.run(query) if query.get("of") == "run" else backend.subject(WORKFLOW, query)


def _live(backend: Backend, query: Query) -> Json | None:
    """None for a stored run, which does not change."""
    return backend.live_run(query) if query.get("of") == "run" else backend.subject(WORKFLOW, query)


def version(backend: Backend, query: Query) -> object:
    return (found := _live(backend, query)) and found["metadata"]["resourceVersion"]


def definition(backend: Backend, query: Query) -> object:
    return (found := _live(backend, query)) and revision_of(found)


async def graph(backend: Backend, query: Query) -> Json:
    found = await backend.graph(await _subject(backend, query))
    return await asyncio.to_thread(draw_tasks, found, set(query.get("flip", "").split(","))) | {
        "partial": found.plan is None
    }


async def why(backend: Backend, query: Query) -> Json:
    found = await _subject(backend, query)
    compiled = await backend.graph(found) if query.get("of") == "run" else None
    return asdict(await explain(backend.cluster_of(found), found, query.get("task"), datetime.now(UTC), compiled))


def generation(backend: Backend, query: Query) -> object:
    return (found := _live(backend, query)) and found["metadata"]["generation"]


async def operator(backend: Backend, query: Query) -> Json:
    absent = await absent_operator(backend.cluster_of(await _subject(backend, query)), datetime.now(UTC))
    return {"absent": absent and asdict(absent)}

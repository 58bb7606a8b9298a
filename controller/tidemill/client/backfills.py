"""Foreseeing, starting and stopping backfills."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tidemill.api.backfill import Rerun
from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, RUN, WORKFLOW
from tidemill.api.limits import MAX_BACKFILL_INTERVALS
from tidemill.api.names import CANCELLED_ANNOTATION
from tidemill.client.cluster import Cluster
from tidemill.client.runs import finished, list_runs, metadata_for
from tidemill.client.signing import sign
from tidemill.engine.backfill.reconcile import Need, Range, is_cancelled, need
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.history.results import History
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.timetable import Interval
from tidemill.kube.errors import KubeError


class Step(NamedTuple):
    interval: Interval
    results: list[str]
    """What became of its earlier runs."""
    need: Need


async def history_of(cluster: Cluster, workflow: Json, plan: Plan) -> History:
    runs = await list_runs(cluster, workflow["metadata"]["name"])
    return History(Stored.of(WORKFLOW, workflow), plan, [Stored.of(RUN, run) for run in runs])


def foresee(wanted: Range, rerun: Rerun, history: History) -> Iterator[Step]:
    """What the operator would do with each interval. Raises `Invalid`."""
    intervals = list(islice(wanted.after(), MAX_BACKFILL_INTERVALS + 1))
    if len(intervals) > MAX_BACKFILL_INTERVALS:
        raise Invalid(
            [Problem(("spec", "to"), f"the range has over the limit of {MAX_BACKFILL_INTERVALS:,} intervals; split it")]
        )
    for interval in intervals:
        results = dict.fromkeys(result for _, result in history.results(interval) if result)
        yield Step(interval, list(results), need(interval, rerun, history))


async def start_backfill(cluster: Cluster, spec: Json) -> Json:
    metadata = metadata_for(spec["workflow"], "-backfill-") | {"annotations": await sign(cluster, "Backfill")}
    return await cluster.api.create(BACKFILL, cluster.namespace, {"metadata": metadata, "spec": spec})


def is_stopped(backfill: Json) -> bool:
    return is_cancelled(backfill["metadata"].get("annotations") or {})


async def stop_backfill(cluster: Cluster, backfill: Json) -> Json:
    """It creates no more runs. Those that it has created go on."""
    name = backfill["metadata"]["name"]
    if finished(backfill):
        raise KubeError(f"backfill {name} has already finished: {backfill['status']['phase']}")
    if is_stopped(backfill):
        return backfill
    annotations = {CANCELLED_ANNOTATION: "true"} | await sign(cluster, "Cancel")
    patch = {"metadata": {"uid": backfill["metadata"]["uid"], "annotations": annotations}}
    return await cluster.api.merge(BACKFILL, cluster.namespace, name, patch)

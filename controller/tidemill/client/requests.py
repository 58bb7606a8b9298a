"""Handing a request to a run. One that only the store has is brought back first."""

from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.client.cluster import Cluster
from tidemill.client.runs import finished
from tidemill.client.signing import new_id, sign
from tidemill.client.stored import ask_store, first_uid, is_pruned, stored_run
from tidemill.client.watch import answer
from tidemill.engine.cluster.adoption import is_half_restored
from tidemill.engine.cluster.request_order import arrivals
from tidemill.kube.errors import ApiError, KubeError, NotFound

_OF_ENDED_RUNS = ("Rerun", "MarkSucceeded", "MarkFailed")
_TRIES = 5


class Answered(NamedTuple):
    answer: str
    """`Done`, or `Refused: why`."""
    run: Json


class Overtaken(KubeError):
    """Somebody else's request came first."""

    def __init__(self, run: Json) -> None:
        super().__init__(f"{run['metadata']['name']} has been rerun or marked meanwhile")
        self.run = run


async def ask(cluster: Cluster, run: Json, request: Json, *, only_as_seen: bool = False) -> Answered | None:
    """Hand a request to the operator. None means that no answer has come yet.

    With `only_as_seen`, it raises `Overtaken` rather than repeat what somebody has repeated since `run` was read.
    """
    if is_pruned(run) and request["action"] not in _OF_ENDED_RUNS:
        return Answered("Refused: the run has already finished", run)
    key = new_id(request["action"])
    live = await _hand_over(cluster, run, key, request, only_as_seen)

    def read(current: Json) -> Answered | None:
        given = current.get("status", {}).get("requests", {}).get(key)
        return Answered(given, current) if given else None

    try:
        return await answer(cluster, RUN, live, read)
    except NotFound:
        # A run may end and be pruned between two looks.
        if answered := read(await stored_run(cluster, live["metadata"]["name"], first_uid(live)) or {}):
            return answered
        raise


def requests_done(run: Json) -> Json:
    return {key: said for key, said in run.get("status", {}).get("requests", {}).items() if said == "Done"}


async def _hand_over(cluster: Cluster, run: Json, key: str, request: Json, only_as_seen: bool) -> Json:
    name, signed = run["metadata"]["name"], {"annotations": await sign(cluster, request["action"], key)}
    for _ in range(_TRIES):
        # Read anew, since the caller's copy may lack a request that was made a moment ago.
        live = await _live(cluster, run, may_bring_back=request["action"] in _OF_ENDED_RUNS)
        unanswered = list(arrivals(live))
        if only_as_seen and (unanswered or not finished(live) or requests_done(live) != requests_done(run)):
            raise Overtaken(live)
        same = {field: live["metadata"][field] for field in ("uid", "resourceVersion")[: 1 + only_as_seen]}
        patch = {"metadata": same | signed, "spec": {"requests": {key: request | {"after": unanswered}}}}
        try:
            return await cluster.api.merge(RUN, cluster.namespace, name, patch)
        except ApiError as error:
            # It was pruned or changed just now.
            if error.code not in (404, 409):
                raise
    raise ApiError(409, f"{name} keeps being changed or deleted; try again")


async def _live(cluster: Cluster, run: Json, *, may_bring_back: bool) -> Json:
    name = run["metadata"]["name"]
    # A run that the server has only begun to bring back does not have its first UID yet.
    uid = None if is_half_restored(run) else first_uid(run)
    found = await cluster.api.get(RUN, cluster.namespace, name)
    is_it = found is not None and not is_half_restored(found) and uid in (None, first_uid(found))
    # One that was brought back may still lack its definition, if the server was stopped just then.
    if found and is_it and not (may_bring_back and "broughtBackAt" in found.get("status", ())):
        return found
    if may_bring_back and (live := await ask_store(cluster, lambda server: server.restore(name, uid), needed=True)):
        return live
    raise NotFound(f"{RUN.name} {name} was deleted")

"""The one way from a command or a page to the store. What is live stays readable whatever becomes of the server."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from tidemill.api.base import Json
from tidemill.api.kinds import REVISION, RUN
from tidemill.client.cluster import Cluster
from tidemill.client.server import Server, ServerUnavailable, find_server
from tidemill.kube.errors import ApiError, KubeError
from tidemill.store.records import identity_of

T = TypeVar("T")

_PRUNED = "pruned"
# An answer that takes this long may be a large one, so the server is asked whether it is there at all.
_DOUBT_SECONDS = 0.5
_SIGN_OF_LIFE_SECONDS, _PATIENT_SECONDS, _ANSWER_SECONDS = 3.5, 15, 60
# The UI runs for days, in which a server may be installed or removed.
_FOUND_SECONDS = 30


class _Link:
    """What is known of one namespace's server."""

    def __init__(self, cluster: Cluster) -> None:
        self.finding = asyncio.create_task(find_server(cluster))
        self.finding.add_done_callback(_seen)
        self.expires = time.monotonic() + _FOUND_SECONDS
        self.failure: KubeError | None = None
        self.waited = 0.0
        """How long the caller that met the failure was ready to wait."""


def _seen(task: asyncio.Task[Any]) -> None:
    """asyncio logs the error of a task whose result nobody wants any more."""
    if not task.cancelled():
        task.exception()


def _link(cluster: Cluster) -> _Link:
    link: _Link | None = cluster.servers.get(cluster.namespace)
    if link is None or link.expires < time.monotonic():
        link = cluster.servers[cluster.namespace] = _Link(cluster)
    return link


async def ask_store(
    cluster: Cluster, question: Callable[[Server], Awaitable[T]], *, needed: bool = False, patient: bool = False
) -> T | None:
    """None where there is no server. A failure is raised if the answer is `needed`, and otherwise only warned of.

    A caller that has no live answer to fall back on is `patient`, and gives a silent server longer.
    """
    link, began = _link(cluster), time.monotonic()
    seconds = _PATIENT_SECONDS if needed or patient else _SIGN_OF_LIFE_SECONDS
    try:
        if link.failure and link.waited >= seconds:
            raise link.failure.with_traceback(None)
        server = await asyncio.shield(link.finding)
        return await _answer(server, question, seconds) if server else None
    except KubeError as error:
        # A lack of one right says nothing of the others.
        if error is not link.failure and not (isinstance(error, ApiError) and error.code < 500):
            # A silent server is left alone for longer than one that refuses at once.
            link.failure, link.waited = error, seconds
            link.expires = time.monotonic() + min(1 + 10 * (time.monotonic() - began), _FOUND_SECONDS)
        if needed:
            raise
        warn_of(cluster, error)
        return None


def warn_of(cluster: Cluster, error: KubeError) -> None:
    cluster.warn(f"stored runs and logs may be missing here: {error}")


async def _answer(server: Server, question: Callable[[Server], Awaitable[T]], seconds: float) -> T:
    asking = asyncio.ensure_future(question(server))
    try:
        if not (await asyncio.wait([asking], timeout=_DOUBT_SECONDS))[0]:
            probe = asyncio.create_task(server.health())
            done, _ = await asyncio.wait([asking, probe], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            probe.cancel()
            probe.add_done_callback(_seen)
            health = probe.result() if probe in done and not asking.done() else {}
            if health.get("cause") == "unreachable":
                raise ServerUnavailable(health["message"])
            if not done:
                raise TimeoutError
        return await asyncio.wait_for(asking, _ANSWER_SECONDS)
    except TimeoutError:
        raise ServerUnavailable("Tidemill's server does not answer") from None
    finally:
        asking.cancel()


async def server_of(cluster: Cluster) -> Server | None:
    """For a stream, whose reader deals with failures. Whether the server is up is not looked at."""
    return await asyncio.shield(_link(cluster).finding)


def as_pruned(run: Json) -> Json:
    return run | {_PRUNED: True}


def is_pruned(run: Json) -> bool:
    """Whether only the store has the run, since it was pruned or deleted."""
    return _PRUNED in run


def first_uid(run: Json) -> str:
    return str(identity_of(run)["uid"])


async def stored_run(cluster: Cluster, name: str, uid: str | None = None) -> Json | None:
    """For a run that is not live: the newest of this name, or the one with this first UID."""
    run = await ask_store(cluster, lambda server: server.get_run(name, uid), patient=True)
    return run and as_pruned(run)


async def named_run(cluster: Cluster, name: str) -> Json | None:
    return await cluster.find(RUN, name) or await stored_run(cluster, name)


async def revision_data(cluster: Cluster, run: Json, name: str) -> Json | None:
    """What one of the run's ControllerRevisions holds."""
    live = None if is_pruned(run) else await cluster.find(REVISION, name)
    found = live or await ask_store(cluster, lambda server: server.get_revision(name), patient=is_pruned(run))
    return found and found.get("data")

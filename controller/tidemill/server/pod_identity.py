"""Which attempt a calling pod is.

A pod shows a service account token whose audience only this server accepts. The token names the pod, and the pod's
Job has a name that only the operator's attempt of one run has. A worker's pod also names one of its grants.
"""

import asyncio
import math
import time
from typing import NamedTuple

import jwt
import orjson

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.run import FINISHED, RunStatus
from tidemill.client.task_pages import PageReader
from tidemill.client.tasks import status_of
from tidemill.engine.task.table import TaskRef
from tidemill.kube.client import Client
from tidemill.kube.transport import Transport
from tidemill.protocol import STORE_AUDIENCE
from tidemill.runner.worker_protocol import GrantId
from tidemill.server.copying.task_pod import TaskPod
from tidemill.store.errors import Refused
from tidemill.store.records import Attempt, identity_of

_ALGORITHMS = ["RS256", "ES256", "ES384", "ES512"]
_CLOCK_SKEW_SECONDS = 30
# The cluster's keys are read again this often, and sooner for a token that names a new one.
_KEYS_LAST_SECONDS, _KEYS_SOONEST_SECONDS = 600, 5
_LARGE_RUNS_KEPT = 4


class NamedPod(NamedTuple):
    namespace: str
    name: str
    uid: str


class Caller(NamedTuple):
    pod: NamedPod
    attempt: Attempt
    status: RunStatus
    created: str
    """When its run's object was created."""
    run_spec: Json


class PodIdentity:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._api, self._reading = transport, Client(transport), asyncio.Lock()
        self._pages = PageReader(self._api, _LARGE_RUNS_KEPT)
        self._keys: list[jwt.PyJWK] = []
        self._read_at = -math.inf

    async def pod_of(self, token: str) -> NamedPod:
        """Raises `Refused`."""
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid"))
            options: jwt.types.Options = {"require": ["exp", "aud"]}
            claims = jwt.decode(token, key, _ALGORITHMS, options, audience=STORE_AUDIENCE, leeway=_CLOCK_SKEW_SECONDS)
            bound = claims["kubernetes.io"]
            return NamedPod(bound["namespace"], bound["pod"]["name"], bound["pod"]["uid"])
        except (jwt.PyJWTError, UnicodeError) as error:
            raise Refused("forbidden", f"the pod's token is not valid: {error}") from None
        except KeyError:
            raise Refused("forbidden", "the token is not bound to a pod") from None

    async def caller(self, named: NamedPod, grant: str = "") -> Caller:
        """Raises `Refused`, unless the pod is the current attempt of a task and has not ended."""
        body = await self._api.get(kinds.POD, named.namespace, named.name)
        if not body or body["metadata"]["uid"] != named.uid or body["status"].get("phase") in ("Succeeded", "Failed"):
            raise Refused("forbidden", "the token's pod has ended")
        pod = TaskPod.of(body)
        run = pod and await self._run_of(pod)
        if not (pod and run):
            raise Refused("forbidden", "the token's pod is no attempt of a live run")
        metadata, status = run["metadata"], run.get("status", {})
        if pod.worker_secret:
            if not pod.is_worker_of(metadata["name"], metadata["uid"]):
                raise Refused("forbidden", "the token's pod is no worker of a live run")
            attempt = _granted(grant, pod.attempt, run)
            return Caller(named, attempt, status, metadata["creationTimestamp"], run["spec"])
        # An Airflow callback has a pod like a task's, and its delivery stands for the task's status.
        callbacks = {each["id"]: each for each in status.get("notifications", ()) if "callback" in each}
        known = (*callbacks, *status.get("tasks", ()))
        task = next((name for name in known if names.label_value(name) == pod.task_label), None)
        if task and pod.check_in(metadata["name"], metadata["uid"], task) is None:
            raise Refused("forbidden", "the token's pod is no attempt of a live run")
        own = status_of(TaskRef(task, pod.map_index), status) if task else {}
        own = callbacks[task].get("delivery", {}) if task in callbacks else own
        if not task or own.get("attempt", 0) < pod.attempt:
            # The results of the tasks before it may be missing too.
            raise Refused("busy", "the run's status does not show this attempt yet")
        if own["attempt"] > pod.attempt or own.get("phase") in (*FINISHED, "Retrying"):
            raise Refused("forbidden", "the pod's attempt has ended")
        attempt = Attempt(identity_of(run)["uid"], task, pod.map_index, pod.attempt)
        return Caller(named, attempt, status, metadata["creationTimestamp"], run["spec"])

    async def _run_of(self, pod: TaskPod) -> Json | None:
        """A label holds only a digest of a long name, so the run is found as the owner of the pod's Job."""
        job = await self._api.get(kinds.JOB, pod.namespace, pod.job)
        if job and job["metadata"]["uid"] == pod.observed.job_uid:
            for owner in job["metadata"].get("ownerReferences", ()):
                if owner["kind"] == kinds.RUN.name and names.label_value(owner["name"]) == pod.run_label:
                    run = await self._api.get(kinds.RUN, pod.namespace, owner["name"])
                    return run and await self._pages.whole(run)
        return None

    async def _key(self, key_id: object) -> jwt.PyJWK:
        async with self._reading:
            age, is_known = time.monotonic() - self._read_at, any(key.key_id == key_id for key in self._keys)
            is_read = age > (_KEYS_LAST_SECONDS if is_known else _KEYS_SOONEST_SECONDS)
            if is_read:
                self._keys = jwt.PyJWKSet.from_dict(orjson.loads(await self._transport.read("/openid/v1/jwks"))).keys
                self._read_at = time.monotonic()
        if key := next((key for key in self._keys if key.key_id == key_id), None):
            return key
        if is_read or key_id is None:
            raise jwt.InvalidTokenError("this cluster did not sign it")
        raise Refused("busy", "the key that signed the pod's token is not known yet")


def _granted(grant: str, worker: int, run: Json) -> Attempt:
    """A grant is in the status before its worker hears of it, and until its attempt has ended. Raises `Refused`."""
    try:
        id = GrantId.parse(grant)
    except ValueError:
        raise Refused("forbidden", "the token's pod is a worker, and the request names none of its tasks") from None
    own = status_of(TaskRef(id.task, id.map_index), run.get("status", {}))
    if (own.get("worker"), own.get("attempt"), own.get("window")) != (worker, id.attempt, id.window):
        raise Refused("forbidden", "the pod's attempt has ended, or was never given to this worker")
    return Attempt(identity_of(run)["uid"], id.task, id.map_index, id.attempt)

"""Kubernetes' Job controller and scheduler, for Jobs of one pod that only a suspension replaces."""

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.engine.cluster.observed import controller_uid
from tidemill.local.store import Store, Timekeeper, uid_of

_POD_CREATION, _BINDING, _SYNC = 0.06, 0.05, 1.2


class JobController:
    def __init__(self, loop: Timekeeper, store: Store, slowness: float = 1) -> None:
        """A `slowness` of 1 gives a real cluster's delays."""
        self._loop, self._store, self._slowness = loop, store, slowness
        self._active: set[str] = set()
        store.subscribe(kinds.JOB, self._job_changed)
        store.subscribe(kinds.POD, self._pod_changed)

    def _job_changed(self, old: Json | None, job: Json, deleted: bool) -> None:
        if (old is None or old["spec"].get("suspend")) and not job["spec"].get("suspend"):
            self._loop.call_later(_POD_CREATION * self._slowness, self._create_pod, uid_of(job))
        elif old and job["spec"].get("suspend"):
            self._loop.call_later(_POD_CREATION * self._slowness, self._withdraw_pods, uid_of(job))

    def _withdraw_pods(self, uid: str) -> None:
        for pod_uid in list(self._active):
            if (pod := self._store.find(pod_uid)) and controller_uid(pod["metadata"]) == uid:
                self._active.remove(pod_uid)
                self._store.delete(kinds.POD, pod)

    def _create_pod(self, uid: str) -> None:
        if not (job := self._store.find(uid)):
            return
        name, template = job["metadata"]["name"], job["spec"]["template"]
        labels = template["metadata"].get("labels", {}) | {"job-name": name, "batch.kubernetes.io/job-name": name}
        owners = [kinds.JOB.owner_reference(name, uid)]
        metadata = template["metadata"] | {"generateName": f"{name}-", "labels": labels, "ownerReferences": owners}
        pod = self._store.create(kinds.POD, job["metadata"]["namespace"], template | {"metadata": metadata})
        self._store.set_status(kinds.JOB, job, {"startTime": self._loop.timestamp(), "active": 1})
        self._active.add(uid_of(pod))
        self._loop.call_later(_BINDING * self._slowness, self._bind, uid_of(pod))

    def _bind(self, uid: str) -> None:
        if pod := self._store.find(uid):
            self._store.update(kinds.POD, pod, pod | {"spec": pod["spec"] | {"nodeName": "node-1"}})

    def _pod_changed(self, old: Json | None, pod: Json, deleted: bool) -> None:
        ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
        if uid_of(pod) in self._active and (ended or deleted or "deletionTimestamp" in pod["metadata"]):
            self._active.remove(uid_of(pod))
            self._loop.call_later(_SYNC * self._slowness, self._conclude, uid_of(pod))

    def _conclude(self, pod_uid: str) -> None:
        """A pod that is still terminating counts as failed. One that has succeeded by now does not."""
        pod = self._store.history[kinds.POD][pod_uid]
        if not (job := self._store.find(controller_uid(pod["metadata"]))):
            return
        now, status = self._loop.timestamp(), {"startTime": job["status"]["startTime"]}
        if pod.get("status", {}).get("phase") == "Succeeded":
            status |= {"succeeded": 1, "completionTime": now}
            types, reason = ("SuccessCriteriaMet", "Complete"), "CompletionsReached"
            message = "Reached expected number of succeeded pods"
        else:
            status["failed"] = 1
            types, reason = ("FailureTarget", "Failed"), "BackoffLimitExceeded"
            message = "Job has reached the specified backoff limit"
        detail = {"status": "True", "reason": reason, "message": message, "lastTransitionTime": now}
        status["conditions"] = [{"type": each, **detail} for each in types]
        self._store.set_status(kinds.JOB, job, status)

"""Why the server's Deployment has no ready pod."""

from collections.abc import Iterator

from tidemill.api.base import Json
from tidemill.api.kinds import POD, Kind
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.deployments import full_name, kubectl_for, list_visible
from tidemill.client.doctor.finding import Finding, Result
from tidemill.engine.common.status import find_condition

_CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims")
_STORAGE_CLASS = Kind("StorageClass", "storage.k8s.io/v1", "storageclasses")


async def why_not_ready(cluster: Cluster, deployment: Json) -> Finding:
    name, home = deployment["metadata"]["name"], deployment["metadata"]["namespace"]
    kubectl, subject = kubectl_for(deployment), f"the Deployment {full_name(deployment)}"
    if not deployment["spec"]["replicas"]:
        return Finding(Result.FAILED, f"{subject} has no replicas", f"{kubectl} scale deployment/{name} --replicas=1")
    if refusal := find_condition(deployment.get("status", {}), "ReplicaFailure"):
        cure = "change the quota or policy that refuses it"
        return Finding(Result.FAILED, f"{subject} may not make its pod: {refusal.get('message')}", cure)
    for volume in deployment["spec"]["template"]["spec"].get("volumes", ()):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        if claim and (finding := await _claim_fault(cluster, deployment, claim)):
            return finding
    selector = ",".join(f"{key}={value}" for key, value in deployment["spec"]["selector"]["matchLabels"].items())
    faults = [fault async for pod in cluster.api.list(POD, home, labels=selector) for fault in _pod_faults(pod)]
    cure = f"see more: {kubectl} describe pods -l {selector}; {kubectl} logs deployment/{name}"
    return Finding(Result.FAILED, ": ".join([f"{subject} has no ready pod", *faults[:1]]), cure)


async def _claim_fault(cluster: Cluster, deployment: Json, name: str) -> Finding | None:
    home, kubectl = deployment["metadata"]["namespace"], kubectl_for(deployment)
    claim, subject = await cluster.api.get(_CLAIM, home, name), f"its claim {home}/{name}"
    if claim is None:
        cure = "create it, or `helm upgrade` the release with no store.volume.existingClaim"
        return Finding(Result.FAILED, f"{subject} does not exist", cure)
    if claim["status"]["phase"] == "Bound":
        return None
    subject += f" is {claim['status']['phase']}"
    classes, may_list = await list_visible(cluster, _STORAGE_CLASS, "")
    names, wanted = [each["metadata"]["name"] for each in classes], claim["spec"].get("storageClassName")
    if wanted is None or (wanted and may_list and wanted not in names):
        lack = f"no StorageClass {wanted}" if wanted else "no default StorageClass"
        choices = f" to one of {', '.join(names)}" if names else ""
        # A claim's class cannot be changed.
        cure = f"{kubectl} delete pvc/{name}; then set the chart's store.volume.storageClassName{choices}, or store.url"
        return Finding(Result.FAILED, f"{subject}, since the cluster has {lack}", cure)
    # With WaitForFirstConsumer, a pod that fits no node keeps its claim Pending too.
    return Finding(Result.FAILED, subject, f"see what it, or its pod, waits for: {kubectl} describe pvc/{name}")


def _pod_faults(pod: Json) -> Iterator[str]:
    status = pod.get("status", {})
    if (scheduled := find_condition(status, "PodScheduled")) and scheduled["status"] == "False":
        yield f"{scheduled.get('reason')}: {scheduled.get('message')}"
    for container in status.get("containerStatuses", ()):
        if "running" in container["state"]:
            yield "it runs, but has yet to read the cluster"
        elif ended := container["state"].get("terminated") or container.get("lastState", {}).get("terminated"):
            last_line = ended.get("message", "").strip().rpartition("\n")[2]
            yield f"it exited with {ended['exitCode']} ({ended.get('reason')}) {last_line}".rstrip()
        elif waiting := container["state"].get("waiting"):
            yield ": ".join(filter(None, (waiting.get("reason"), waiting.get("message"))))

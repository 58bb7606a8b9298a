"""Checks that the server answers for the namespace, and that its store takes what it is given."""

import asyncio

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.deployments import arguments_of, full_name, kubectl_for, list_deployments
from tidemill.client.doctor.finding import Examination, Finding, Result
from tidemill.client.doctor.server_pod import why_not_ready
from tidemill.client.server import ServerUnavailable, find_server
from tidemill.engine.common.status import find_condition
from tidemill.text import size_in_words, some

# A firewall drops the proxy's connection in silence, and the API server then waits 30 s.
_ANSWER_SECONDS = 20
# TidemillVolumeNearlyFull and TidemillQuotaNearlyUsed fire at the same share.
_LOW_SHARE = 0.15
_GROW = "raise the chart's store.volume.size, or lower store.retention"
_CURES = {
    "full": "raise the bucket's quota, or lower the chart's store.retention",
    "refused": "let the server read, write, list and delete there: see store.credentialsSecret, store.env and "
    "server.serviceAccount.annotations in the chart",
    "unreachable": "check the chart's store.url, the endpoint in store.env, and any NetworkPolicy",
    "format": "upgrade Tidemill to the version that wrote the store, or give it another store",
    "damaged": "restore the object from a backup of the store, or delete it",
    "forbidden": "put the server's role and binding back with `helm upgrade`, or mend the policy that refuses it",
}


async def check_server(examination: Examination) -> Finding:
    cluster, failure = examination.cluster, ""
    if server := await find_server(cluster):
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return Finding(Result.PASSED, "it answers through the API server's proxy", facts=await server.health())
        except ServerUnavailable as error:
            failure = str(error)
        except TimeoutError:
            failure = f"Tidemill's server did not answer in {_ANSWER_SECONDS}s"
    deployments, is_complete = await list_deployments(cluster, "server")
    if deployments and not deployments[0].get("status", {}).get("readyReplicas"):
        return await why_not_ready(cluster, deployments[0])
    if failure:
        return _unanswered(cluster, failure, deployments, is_complete)
    return await _without_keys(cluster, deployments, is_complete)


def _unanswered(cluster: Cluster, failure: str, deployments: list[Json], is_complete: bool) -> Finding:
    if is_complete and not deployments:
        message = f"no server watches {cluster.namespace}, but one has left its StoreKeys there"
        cure = f"set the chart's server.enabled, or else: kubectl -n {cluster.namespace} delete storekeys --all"
        return Finding(Result.FAILED, message, cure)
    if "services/proxy" in failure:
        cure = "ask the cluster's administrator to add you to the chart's server.proxySubjects"
        return Finding(Result.FAILED, "you may not call the server through the API server's proxy", cure)
    if deployments:
        cure = (
            "let the API server reach port 10250 of its pod, through any firewall, NetworkPolicy or mesh; "
            f"if it does, see: {kubectl_for(deployments[0])} logs deployment/{deployments[0]['metadata']['name']}"
        )
        return Finding(Result.FAILED, f"{full_name(deployments[0])} is ready, but {failure}", cure)
    return Finding(Result.FAILED, failure, "ask the cluster's administrator to run this, which then names the cause")


async def _without_keys(cluster: Cluster, deployments: list[Json], is_complete: bool) -> Finding:
    """A server for the whole cluster writes a namespace's StoreKeys only once that has had a run."""
    waiting = await _waiting_workflows(cluster)
    if deployments and not waiting:
        return Finding(Result.PASSED, f"{full_name(deployments[0])} is ready, and has stored nothing from here yet")
    if deployments:
        name = deployments[0]["metadata"]["name"]
        message = f"{full_name(deployments[0])} is ready, but has written no StoreKey in {cluster.namespace}"
        return Finding(Result.FAILED, message, f"see why: {kubectl_for(deployments[0])} logs deployment/{name}")
    operators = (await list_deployments(cluster)).objects
    if waiting or (is_complete and any("--wait-for-store" in arguments_of(each) for each in operators)):
        message = f"the operator waits for a server before it prunes, but none serves {cluster.namespace}"
        return Finding(Result.FAILED, message, "`helm upgrade` the release, which puts its server back")
    if is_complete:
        return Finding(Result.SKIPPED, "there is none, so a log or a run is gone once it is pruned")
    return Finding(Result.NOT_CHECKED, "not checked: it has no StoreKey here, and you may not see its Deployment")


async def check_store(examination: Examination) -> Finding:
    server = examination.findings["server"]
    if not (health := server.facts):
        result = Result.NOT_CHECKED if server.result is Result.NOT_CHECKED else Result.SKIPPED
        return Finding(result, "no server was asked about it")
    free, size = health.get("freeBytes", 0), health.get("sizeBytes", 0)
    if not health["ok"]:
        cure = _GROW if size and health["cause"] == "full" else _CURES.get(health["cause"], "see the server's log")
        if size and health["cause"] in ("refused", "unreachable"):
            cure = "check that the volume is attached, and that user 65532 or the pod's fsGroup may write to it"
        return Finding(Result.FAILED, f"since {health['since']}, {health['message']}", cure, health)
    room = f"{free / 2**30:.1f} of {size / 2**30:.1f} GiB are free"
    if free < _LOW_SHARE * size:
        return Finding(Result.WARNING, f"its volume is nearly full: {room}", _GROW, health)
    if waiting := await _waiting_workflows(examination.cluster):
        message = f"it takes writes, but runs of {some(waiting)} have waited minutes to be stored"
        return Finding(Result.WARNING, message, "if it is not just catching up, see the server's log", health)
    return Finding(Result.PASSED, f"it takes writes, and {room}" if size else "it takes writes", facts=health)


async def check_quota(examination: Examination) -> Finding:
    store = examination.findings["store"]
    if not (store.facts and (server := await find_server(examination.cluster))):
        return Finding(store.result, "no server was asked about it")
    usage = await server.usage()
    used, quota = usage["usedBytes"], usage["quotaBytes"]
    message = f"code, environments and files take {size_in_words(used)} of {size_in_words(quota)}"
    if quota - used < _LOW_SHARE * quota:
        return Finding(Result.WARNING, message, "raise the chart's store.quota, or lower store.filesRetention", usage)
    return Finding(Result.PASSED, message, facts=usage)


async def _waiting_workflows(cluster: Cluster) -> list[str]:
    workflows = await cluster.all(WORKFLOW)
    return [each["metadata"]["name"] for each in workflows if find_condition(each.get("status", {}), "Stored")]

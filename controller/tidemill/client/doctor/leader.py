"""The check that exactly one operator leads for the namespace."""

import asyncio
from datetime import UTC, datetime

from tidemill.api.base import Json
from tidemill.api.kinds import LEASE
from tidemill.api.names import LEASE_LABEL, WATCHED_ANNOTATION
from tidemill.api.times import parse_time
from tidemill.api.version import FIRST_VERSION
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.deployments import full_name, kubectl_for, list_deployments, list_visible
from tidemill.client.doctor.finding import Examination, Finding, Result
from tidemill.client.presence import covers, is_held
from tidemill.kube.lease import RENEW_EVERY, holder_version
from tidemill.text import some

_RENEWAL_WAIT = RENEW_EVERY + 2
_ASK = "ask somebody who may list Leases in every namespace to run this"


async def check_leader(examination: Examination) -> Finding:
    cluster = examination.cluster
    leases, is_complete = await list_visible(cluster, LEASE, LEASE_LABEL)
    covering = [each for each in leases if covers(each, cluster.namespace)]
    held = [each for each in covering if is_held(each, datetime.now(UTC))]
    if len(held) != 1 or not _was_just_renewed(held[0]):
        held = await _being_renewed(cluster, covering)
    if len(held) > 1:
        message = f"{len(held)} operators watch {cluster.namespace}, and may do its work twice: "
        cure = "uninstall all but one, or take the namespace out of their watchNamespaces"
        return Finding(Result.FAILED, message + ", ".join(map(_holder, held)), cure)
    if held:
        return _one_leader(held[0], is_complete)
    if not is_complete:
        return Finding(Result.NOT_CHECKED, "not checked: you may not list the Leases of other namespaces", _ASK)
    return await _no_leader(cluster, leases, covering)


def _was_just_renewed(lease: Json) -> bool:
    renewed = lease["spec"].get("renewTime")
    return bool(renewed) and abs(datetime.now(UTC) - parse_time(renewed)).total_seconds() < _RENEWAL_WAIT


async def _being_renewed(cluster: Cluster, leases: list[Json]) -> list[Json]:
    """A Lease's age misleads if its holder has only just died, or if a clock is wrong."""
    before = {full_name(each): each["spec"].get("renewTime") for each in leases if each["spec"].get("holderIdentity")}
    if not before:
        return []
    await asyncio.sleep(_RENEWAL_WAIT)
    return [
        each
        for each in (await list_visible(cluster, LEASE, LEASE_LABEL)).objects
        if covers(each, cluster.namespace)
        and each["spec"].get("holderIdentity")
        and each["spec"].get("renewTime") != before.get(full_name(each))
    ]


def _one_leader(lease: Json, is_complete: bool) -> Finding:
    version = holder_version(lease) or FIRST_VERSION
    facts = {"lease": full_name(lease), "holder": lease["spec"]["holderIdentity"], "version": version}
    if not is_complete:
        message = f"not checked in full: {_holder(lease)} leads, but you may not look for a second operator"
        return Finding(Result.NOT_CHECKED, message, _ASK, facts)
    if not is_held(lease, datetime.now(UTC)):
        message = f"{_holder(lease)} leads, but its clock is behind this machine's"
        return Finding(Result.WARNING, message, "set both clocks right", facts)
    return Finding(Result.PASSED, _holder(lease), facts=facts)


async def _no_leader(cluster: Cluster, leases: list[Json], covering: list[Json]) -> Finding:
    message = f"no operator is running for {cluster.namespace}"
    cure = "install the chart with this namespace in watchNamespaces, or start `tidemill operator`"
    if covering:
        last = max(covering, key=lambda each: each["spec"].get("renewTime", ""))
        fate = "is stale" if last["spec"].get("holderIdentity") else "was given up"
        message += f": the Lease {full_name(last)} {fate}, and was last renewed at {last['spec'].get('renewTime')}"
    if deployments := (await list_deployments(cluster)).objects:
        deployment = deployments[0]
        ready, wanted = deployment.get("status", {}).get("readyReplicas", 0), deployment["spec"]["replicas"]
        message += f"; the Deployment {full_name(deployment)} has {ready} of {wanted} replicas ready"
        name, kubectl = deployment["metadata"]["name"], kubectl_for(deployment)
        look = f"see why: {kubectl} get pods; {kubectl} logs deployment/{name}"
        cure = look if wanted else f"{kubectl} scale deployment/{name} --replicas=2"
    elif others := sorted(
        {
            name
            for each in leases
            if each not in covering and is_held(each, datetime.now(UTC))
            for name in each["metadata"]["annotations"][WATCHED_ANNOTATION].split(",")
        }
    ):
        message += f"; operators watch {some(others, 5)}"
        cure = f"choose one of those with -n, or {cure}"
    return Finding(Result.FAILED, message, cure)


def _holder(lease: Json) -> str:
    return f"{lease['spec']['holderIdentity']} (Lease {full_name(lease)})"

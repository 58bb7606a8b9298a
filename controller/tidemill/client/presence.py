"""Whether an operator works for a namespace, by the Leases that operators hold."""

from datetime import datetime

from tidemill.api.base import Json
from tidemill.api.kinds import LEASE
from tidemill.api.names import LEASE_LABEL, WATCHED_ANNOTATION
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import Explanation, is_overdue, no_operator
from tidemill.kube.errors import ApiError


async def has_operator(cluster: Cluster, now: datetime) -> bool | None:
    """None if this user cannot tell."""
    try:
        leases = await cluster.all(LEASE, labels=LEASE_LABEL, everywhere=True)
    except ApiError:
        return None
    return any(covers(lease, cluster.namespace) and is_held(lease, now) for lease in leases)


async def absent_operator(cluster: Cluster, now: datetime) -> Explanation | None:
    """Nothing if there is an operator, or if this user cannot tell."""
    if await has_operator(cluster, now) is not False:
        return None
    return no_operator(f"no operator is running for namespace {cluster.namespace}", state="Down")


def covers(lease: Json, namespace: str) -> bool:
    watched = lease["metadata"].get("annotations", {}).get(WATCHED_ANNOTATION)
    return not watched or namespace in watched.split(",")


def is_held(lease: Json, now: datetime) -> bool:
    spec = lease.get("spec", {})
    return bool(spec.get("holderIdentity")) and not is_overdue(spec.get("renewTime"), now)

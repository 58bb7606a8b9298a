"""One pod's log for a person, through dropped connections."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tidemill.api.kinds import POD
from tidemill.api.names import MAIN_CONTAINER
from tidemill.client.cluster import Cluster
from tidemill.client.patience import Patience
from tidemill.kube.backoff import Backoff
from tidemill.kube.errors import ApiError, Unreachable
from tidemill.kube.log_place import Place
from tidemill.kube.pod_log import PodLog


async def read_pod_log(
    cluster: Cluster, pod: str, *, follow: bool, tail: int | None = None, place: Place | None = None
) -> AsyncGenerator[bytes]:
    """From `place`, whose `gap` then says if the kubelet no longer had some of the log."""
    place = place or Place()
    log, backoff, patience = PodLog(cluster.transport, cluster.namespace, pod, place, tail=tail), Backoff(), Patience()
    while True:
        await backoff.before_attempt()
        try:
            async with aclosing(log.read(follow=follow)) as blocks:
                async for block in blocks:
                    patience.report(None)
                    yield block
            if not follow:
                break
            # A proxy may end a stream cleanly, even just before the container does, so one more reading follows.
            follow = await _is_running(cluster, pod)
            patience.report(None)
            if not follow and not await cluster.find(POD, pod):
                break
        except (Unreachable, ApiError) as error:
            if not follow:
                raise
            backoff.failed(error)
            patience.report(error)
    if last := place.rest():
        yield last


async def _is_running(cluster: Cluster, pod: str) -> bool:
    containers = (await cluster.find(POD, pod) or {}).get("status", {}).get("containerStatuses", ())
    return any(each["name"] == MAIN_CONTAINER and "running" in each["state"] for each in containers)

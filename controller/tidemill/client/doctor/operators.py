"""Finding the operators of a namespace, as far as the user may look."""

from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.client.cluster import Cluster
from tidemill.kube.errors import ApiError

_DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments")
_CHART_LABEL = "app.kubernetes.io/name=tidemill"


class Visible(NamedTuple):
    objects: list[Json]
    is_complete: bool
    """False if the user may not list them in every namespace."""


async def list_visible(cluster: Cluster, kind: Kind, labels: str) -> Visible:
    """Those of the whole cluster, or else those of the namespace, where a team's own operator runs."""
    for everywhere in (True, False):
        try:
            return Visible(await cluster.all(kind, labels=labels, everywhere=everywhere), everywhere)
        except ApiError as error:
            if error.code != 403:
                raise
    return Visible([], False)


async def list_deployments(cluster: Cluster) -> Visible:
    """The chart's Deployments that are told to watch the namespace."""
    found, is_complete = await list_visible(cluster, _DEPLOYMENT, _CHART_LABEL)
    return Visible([each for each in found if _watches(each, cluster.namespace)], is_complete)


def _watches(deployment: Json, namespace: str) -> bool:
    for container in deployment["spec"]["template"]["spec"]["containers"]:
        if (arguments := container.get("args", []))[:1] == ["operator"]:
            watched = [each.removeprefix("--namespace=") for each in arguments if each.startswith("--namespace=")]
            return not watched or namespace in watched
    return False


def full_name(found: Json) -> str:
    return f"{found['metadata']['namespace']}/{found['metadata']['name']}"

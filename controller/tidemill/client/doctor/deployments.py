"""Finding the operators and servers of a namespace, as far as the user may look."""

from typing import Literal, NamedTuple

from tidemill.api.base import Json
from tidemill.api.kinds import Kind
from tidemill.client.cluster import Cluster
from tidemill.kube.errors import ApiError

_DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments")
Part = Literal["operator", "server"]
_CHART_LABELS = {"operator": "app.kubernetes.io/name=tidemill", "server": "app.kubernetes.io/name=tidemill-server"}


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


async def list_deployments(cluster: Cluster, part: Part = "operator") -> Visible:
    """The chart's Deployments that are told to watch the namespace."""
    found, is_complete = await list_visible(cluster, _DEPLOYMENT, _CHART_LABELS[part])
    return Visible([each for each in found if _watches(arguments_of(each), part, cluster.namespace)], is_complete)


def arguments_of(deployment: Json) -> list[str]:
    """Those of Tidemill's own container, whatever else was added to the pod."""
    every = (container.get("args", []) for container in deployment["spec"]["template"]["spec"]["containers"])
    return next((arguments for arguments in every if arguments and arguments[0] in _CHART_LABELS), [])


def _watches(arguments: list[str], part: Part, namespace: str) -> bool:
    watched = [each.removeprefix("--namespace=") for each in arguments if each.startswith("--namespace=")]
    return arguments[:1] == [part] and (not watched or namespace in watched)


def kubectl_for(found: Json) -> str:
    return f"kubectl -n {found['metadata']['namespace']}"


def full_name(found: Json) -> str:
    return f"{found['metadata']['namespace']}/{found['metadata']['name']}"

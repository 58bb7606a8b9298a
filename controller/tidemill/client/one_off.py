"""A workflow that a command makes for one run, and deletes again."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from tidemill.api.base import Json
from tidemill.api.kinds import RUN, WORKFLOW
from tidemill.api.names import ONE_OFF_PREFIXES, WORKFLOW_LABEL
from tidemill.api.reasons import Reason
from tidemill.api.times import format_duration, parse_time
from tidemill.client.cluster import Cluster
from tidemill.kube.errors import KubeError

LONGEST_RUN = timedelta(hours=1)
# The reasons of a task that waiting does not mend, and their cures.
STUCK = {
    **dict.fromkeys(
        ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"),
        "check the image's name, and that this namespace has the pull secret for it",
    ),
    "CreateContainerConfigError": "create what the pod lacks, or mend the chart's taskPods and helperPods",
    Reason.FAILED_CREATE: "change the quota or policy that refuses the pod, or fit the chart's taskPods.template to it",
}


class OneOff:
    def __init__(self, cluster: Cluster, label: str) -> None:
        self._cluster, self._label = cluster, label
        # Named here, so that it can be deleted even if the reply to its creation never comes.
        self.name = ONE_OFF_PREFIXES[label] + secrets.token_hex(4)

    async def start(self, spec: Json) -> Json:
        """Create the workflow, and give its run."""
        api, namespace = self._cluster.api, self._cluster.namespace
        metadata = {"name": self.name, "labels": {self._label: "task", WORKFLOW_LABEL: self.name}}
        await api.create(
            WORKFLOW, namespace, {"metadata": metadata, "spec": spec | {"timeout": format_duration(LONGEST_RUN)}}
        )
        return await api.create(RUN, namespace, {"metadata": metadata, "spec": {"workflow": self.name}})


@asynccontextmanager
async def one_off(cluster: Cluster, label: str) -> AsyncIterator[OneOff]:
    await delete_abandoned(cluster, label)
    made = OneOff(cluster, label)
    try:
        yield made
    finally:
        await _delete(cluster, made.name)


async def delete_abandoned(cluster: Cluster, label: str) -> None:
    """A command that was killed could not clean up. A younger workflow may be that of one still running."""
    for workflow in await cluster.all(WORKFLOW, labels=label):
        if parse_time(workflow["metadata"]["creationTimestamp"]) + LONGEST_RUN < datetime.now(UTC):
            await _delete(cluster, workflow["metadata"]["name"])


async def _delete(cluster: Cluster, name: str) -> None:
    try:
        # The Workflow owns the run only once an operator has seen both.
        for kind in (RUN, WORKFLOW):
            await cluster.api.delete(kind, cluster.namespace, name)
    except KubeError as error:
        cure = f"kubectl -n {cluster.namespace} delete --ignore-not-found twr,twf {name}"
        raise KubeError(f"could not clean up ({error}); run `{cure}`") from None

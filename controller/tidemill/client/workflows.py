"""Reading, suspending and resuming workflows."""

from collections.abc import Collection

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.names import SUSPENDED_ANNOTATION, UID_ANNOTATION
from tidemill.api.reasons import Reason
from tidemill.client.cluster import Cluster
from tidemill.client.signing import sign
from tidemill.engine.cluster.signatures import suspends
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.plan.plan import Plan
from tidemill.kube.errors import KubeError


class NotReady(KubeError):
    """The workflow cannot run as it is."""


def plan_of(workflow: Json) -> Plan:
    """Compile a Workflow. Raises `NotReady`."""
    stored = Stored.of(WORKFLOW, workflow)
    try:
        return compile_workflow(stored.spec)
    except Invalid as invalid:
        raise NotReady(f"workflow {stored.name} cannot run: {'; '.join(str(invalid).splitlines())}") from None


def matches(workflow: Json, tags: Collection[str], owner: str | None) -> bool:
    """Whether the workflow has all these tags and this owner, in any letter case."""
    spec = workflow["spec"]
    tagged = {tag.casefold() for tag in tags} <= {tag.casefold() for tag in spec.get("tags", ())}
    return tagged and (owner is None or owner.casefold() == spec.get("owner", "").casefold())


def is_restored(workflow: Json) -> bool:
    return bool(workflow.get("status", {}).get("reason") == Reason.RESTORED)


async def suspend(cluster: Cluster, workflow: Json) -> Json:
    signature = await sign(cluster, "Suspend", version=workflow["metadata"]["resourceVersion"])
    return await _annotate(cluster, workflow, {SUSPENDED_ANNOTATION: "true"} | signature)


async def resume(cluster: Cluster, workflow: Json) -> Json:
    """Resume a workflow, and lift a `Restored` hold. `spec.suspend` is left to whoever owns the manifest."""
    marks = [SUSPENDED_ANNOTATION, UID_ANNOTATION] if is_restored(workflow) else [SUSPENDED_ANNOTATION]
    metadata = workflow["metadata"]
    was_held = is_restored(workflow) or suspends({}, metadata.get("annotations", {}))
    resumes = was_held and not workflow["spec"].get("suspend")
    signature = await sign(cluster, "Resume", version=metadata["resourceVersion"]) if resumes else {}
    return await _annotate(cluster, workflow, dict.fromkeys(marks) | signature)


async def _annotate(cluster: Cluster, workflow: Json, annotations: Json) -> Json:
    patch = {"metadata": {"uid": workflow["metadata"]["uid"], "annotations": annotations}}
    return await cluster.api.merge(WORKFLOW, cluster.namespace, workflow["metadata"]["name"], patch)

"""Starting runs, and reading the live ones."""

from contextlib import suppress

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.kinds import POD, RUN, WORKFLOW
from tidemill.api.names import WORKFLOW_LABEL, label_value
from tidemill.api.run import FINISHED
from tidemill.client.cluster import Cluster
from tidemill.client.graph import Graph
from tidemill.client.signing import sign
from tidemill.client.stored import is_pruned, revision_data
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.jobs.worker_job import worker_name
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import ApiError


def finished(run: Json) -> bool:
    return run.get("status", {}).get("phase") in FINISHED


def phase_of(run: Json) -> str:
    return str(run.get("status", {}).get("phase", "Queued"))


def metadata_for(workflow: str, joint: str = "-") -> Json:
    """The metadata of a workflow's new run or backfill. The API server ends the name with five more characters."""
    return {
        "generateName": workflow[: 58 - len(joint)].rstrip(".") + joint,
        "labels": {WORKFLOW_LABEL: label_value(workflow)},
    }


async def start_run(
    cluster: Cluster, workflow: str, params: Json, logical_date: str | None = None, *, emit: bool = True
) -> Json:
    """Create a manual WorkflowRun."""
    given: Json = {"workflow": workflow, "params": params, "logicalDate": logical_date}
    spec = {key: value for key, value in given.items() if value} | ({} if emit else {"emit": False})
    metadata = metadata_for(workflow) | {"annotations": await sign(cluster, "Start")}
    return await cluster.api.create(RUN, cluster.namespace, {"metadata": metadata, "spec": spec})


async def list_runs(cluster: Cluster, workflow: str | None = None, *, everywhere: bool = False) -> list[Json]:
    """The runs of a workflow, or of the namespace, oldest first."""
    labels = f"{WORKFLOW_LABEL}={label_value(workflow)}" if workflow else ""
    runs = await cluster.all(RUN, labels=labels, everywhere=everywhere)
    # Creation times are whole seconds.
    return sorted(
        runs, key=lambda run: (run["metadata"]["creationTimestamp"], run.get("status", {}).get("startedAt", "~"))
    )


async def definition_of(cluster: Cluster, run: Json) -> Json | None:
    """The Workflow as the run follows it, or None if that is gone or forbidden."""
    with suppress(ApiError):
        if revision := run.get("status", {}).get("revision"):
            return await revision_data(cluster, run, revision)
        return await cluster.find(WORKFLOW, run["spec"]["workflow"])
    return None


async def run_graph(cluster: Cluster, run: Json) -> Graph:
    """A run's graph. If its definition is gone, invalid or forbidden, that has only the tasks that were reached."""
    with suppress(Invalid):
        if definition := await definition_of(cluster, run):
            return Graph.of(compile_workflow(definition["spec"]))
    statuses = run.get("status", {}).get("tasks", {})
    return Graph(dict.fromkeys(sorted(statuses, key=lambda name: statuses[name].get("startedAt", "~")), ()))


async def list_pods(cluster: Cluster, run: Json, ref: TaskRef | None = None, attempt: int | None = None) -> list[Json]:
    """The pods of a run, or of one task instance or attempt in it, oldest first."""
    if is_pruned(run):
        # Another run may have its name by now.
        return []
    labels = {
        names.RUN_LABEL: label_value(run["metadata"]["name"]),
        names.TASK_LABEL: ref and label_value(ref.task),
        names.INDEX_LABEL: ref and ref.map_index,
        names.ATTEMPT_LABEL: attempt,
    }
    pods = await cluster.all(
        POD, labels=",".join(f"{key}={value}" for key, value in labels.items() if value is not None)
    )
    # A deleted run of the same name may have left some.
    own = (pod for pod in pods if pod["metadata"]["creationTimestamp"] >= run["metadata"]["creationTimestamp"])
    return sorted(own, key=lambda pod: pod["metadata"]["creationTimestamp"])


async def worker_pods(cluster: Cluster, run: Json, number: int | None = None) -> list[Json]:
    """Anyone can copy labels, so a pod counts only if its Job has the name that the run gives that worker."""
    metadata, found = run["metadata"], []
    worker = names.WORKER_LABEL + ("" if number is None else f"={number}")
    for pod in await cluster.all(POD, labels=f"{names.RUN_LABEL}={label_value(metadata['name'])},{worker}"):
        own = pod["metadata"]["labels"][names.WORKER_LABEL]
        jobs = [each["name"] for each in pod["metadata"].get("ownerReferences", ())]
        if own.isdecimal() and worker_name(metadata["name"], metadata["uid"], int(own)) in jobs:
            found.append(pod)
    return found

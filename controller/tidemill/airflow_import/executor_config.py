"""The pod that a task asked of Airflow's KubernetesExecutor."""

from tidemill.airflow_import.scope import TaskScope, present
from tidemill.api.base import Json
from tidemill.api.names import MAIN_CONTAINER


def pod_fields(scope: TaskScope, own: Json) -> Json:
    """For a task that ran on a worker. `own` is the `podTemplate` that it has already."""
    config = scope.values.get("executor_config")
    if not isinstance(config, dict) or config.keys() != {"pod_override"} or scope.workflow.file.reads.reveals(config):
        return {}
    if not isinstance(pod := config["pod_override"], dict):
        return {}
    scope.ignore("executor_config")
    spec = {**own.get("spec", {}), **pod.get("spec", {})}
    # Airflow runs the task in the first container, and starts the others beside it.
    first, *others = spec.pop("containers", None) or [{}]
    main = {name: each for name, each in first.items() if name not in ("name", "image", "command", "args")}
    containers = [*([{"name": MAIN_CONTAINER, **main}] if main else []), *others]
    metadata = present({name: pod.get("metadata", {}).get(name) for name in ("labels", "annotations")})
    template = present({"metadata": metadata, "spec": spec | present({"containers": containers})})
    return present({"image": first.get("image"), "podTemplate": template})

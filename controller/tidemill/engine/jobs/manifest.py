"""The manifest of the Job for one attempt, and the Job's name."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

from tidemill.api import names
from tidemill.api.airflow import AirflowDag
from tidemill.api.base import Json
from tidemill.api.limits import MAX_ARGUMENT_BYTES, MAX_DISRUPTIONS
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.pod import EnvSource, Mount, PodFields, PodTemplate
from tidemill.api.task import OnOutOfMemory, Settings, Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine import template
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import NO_INSTALLATION, Installation
from tidemill.engine.common.merge import merge
from tidemill.engine.common.quantities import UNITS, amount_of, quantities_in
from tidemill.engine.jobs.airflow_pod import with_airflow_secrets
from tidemill.engine.jobs.check_command import check_connection, check_launch
from tidemill.engine.jobs.command import launch
from tidemill.engine.jobs.masking import with_masking
from tidemill.engine.jobs.retries import repeats_disrupted
from tidemill.engine.jobs.transfers import Transfers
from tidemill.engine.plan.plan import Plan
from tidemill.engine.template import Context, Launch
from tidemill.protocol import CONNECTION_PREFIX

# The names of Tidemill's Jobs and their pods.
NAME_SHAPE = re.compile(r"-\d+-[0-9a-f]{10}(-[a-z0-9]{5})?$")
# A pod's name adds six characters, and should keep the whole of its Job's.
_LONGEST_NAME = 57
_REFERENCE = re.compile(r"\$(?:\$|\(([-.\w]+)\))")
_NO_EVICTION = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
_HELPER_POD = {
    "spec": {
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": names.MAIN_CONTAINER,
                "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
                "securityContext": {
                    "runAsNonRoot": True,
                    "allowPrivilegeEscalation": False,
                    "readOnlyRootFilesystem": True,
                    "capabilities": {"drop": ["ALL"]},
                },
            }
        ],
    }
}


class JobKey(NamedTuple):
    """One attempt, or one check of a sensor. The Job's name follows from it, so a repeated create is a conflict."""

    owner: Stored[Any]
    task: str
    attempt: int
    map_index: int | None = None
    check: int = 0

    @property
    def name(self) -> str:
        return job_name(self.owner.name, self.owner.uid, *self[1:])

    def labels(self) -> dict[str, str]:
        return {
            names.WORKFLOW_LABEL: names.label_value(self.owner.spec.get("workflow", self.owner.name)),
            **({names.RUN_LABEL: names.label_value(self.owner.name)} if "workflow" in self.owner.spec else {}),
            names.TASK_LABEL: names.label_value(self.task),
            names.ATTEMPT_LABEL: str(self.attempt),
            **({} if self.map_index is None else {names.INDEX_LABEL: str(self.map_index)}),
        }


@lru_cache(maxsize=4096)
def job_name(owner: str, uid: str, task: str, attempt: int, map_index: int | None, check: int) -> str:
    numbers = "-".join(str(number) for number in (map_index, attempt, check or None) if number is not None)
    end = f"{numbers}-{names.digest(uid, task, attempt, map_index, check)}"
    room = _LONGEST_NAME - len(end) - 2
    task = names.slug(task, max(room // 2, room - len(owner)))
    return f"{names.slug(owner, room - len(task))}-{task}-{end}"


def check_of(job: str, owner: str, uid: str, task: str, attempt: int, map_index: int | None) -> int | None:
    """Which check of the attempt has the Job of this name, or 0. None if it is no Job of that attempt."""
    number = job.rpartition("-")[0].rpartition("-")[2]
    checks = (0, int(number)) if number.isdecimal() else ()
    return next((check for check in checks if job == job_name(owner, uid, task, attempt, map_index, check)), None)


def task_job(
    key: JobKey,
    task: Task,
    status: TaskStatus,
    variables: dict[str, str],
    context: Context,
    installation: Installation,
    plan: Plan,
) -> Json:
    """A built-in check runs in the operator's image, and all else in the task's own. Raises `TemplateError`."""
    wait = task.wait
    start = check_launch(wait, context, status.get("listing", "")) if wait else launch(task, context)
    if wait and wait.shell is None:
        secret_ref = {"name": name} if (name := check_connection(wait)) else None
        job = helper_manifest(key, task, start, secret_ref, context, installation)
    else:
        transfers = Transfers(plan, task, key.map_index, key.owner.uid, installation.server_url)
        job = job_manifest(key, task, start, variables | transfers.variables(), context, installation, transfers)
    if task.airflow:
        pod = job["spec"]["template"]
        pod["spec"] = with_airflow_secrets(pod["spec"], plan.spec.airflow or AirflowDag())
    if task.on_out_of_memory and "outOfMemory" in status:
        _grow_memory(job, task.on_out_of_memory, status["outOfMemory"])
    return job


def helper_manifest(
    key: JobKey,
    fields: Settings,
    launch: Launch,
    secret_ref: Json | None,
    context: template.Context,
    installation: Installation,
) -> Json:
    """A Job that runs Tidemill's own code with the identity, mounts and connections in `fields`."""
    given = fields.pod_template.manifest() if fields.pod_template else {}
    own = {"name": names.MAIN_CONTAINER, "image": installation.helper_image, "command": launch.command, "args": []}
    layers: list[Json] = [_helper_pod(installation), given, {"spec": {"containers": [own]}}]
    pod = reduce(partial(merge, in_pod=True), layers)
    sources = [EnvSource.model_validate({"prefix": CONNECTION_PREFIX, "secretRef": secret_ref})] if secret_ref else []
    changes = {
        "image": None,
        "resources": None,
        "pod_template": PodTemplate.model_validate(pod),
        "env_from": [*(fields.env_from or ()), *sources],
    }
    return job_manifest(key, fields.model_copy(update=changes), launch, {}, context, installation)


def _helper_pod(installation: Installation) -> Json:
    if not installation.helper_image:
        raise template.TemplateError("this needs the operator's image; start the operator with --helper-image")
    image = {"spec": {"containers": [{"name": names.MAIN_CONTAINER, "image": installation.helper_image}]}}
    return merge(merge(_HELPER_POD, installation.helper_pod, in_pod=True), image, in_pod=True)


def job_manifest(
    key: JobKey,
    fields: Settings,
    launch: Launch,
    variables: dict[str, str],
    context: template.Context,
    installation: Installation = NO_INSTALLATION,
    transfers: Transfers | None = None,
) -> Json:
    """The Job that runs `launch` in the pod that `fields` describe, with `variables` in its environment.

    The task's own `podTemplate` wins over its fields, and those over the installation's pod. Raises `TemplateError`.
    """
    own = merge(installation.task_pod, {"spec": _pod_spec(fields, launch, variables, context, transfers)}, in_pod=True)
    given = merge(own, fields.pod_template.manifest() if fields.pod_template else {}, in_pod=True)
    spec = transfers.added_to(given["spec"], partial(_helper_pod, installation)) if transfers else given["spec"]
    spec.setdefault("automountServiceAccountToken", "serviceAccountName" in spec)
    # Retries are Tidemill's, each with a Job of its own.
    spec["restartPolicy"] = "Never"
    spec["containers"] = [
        with_masking(each, spec) if each["name"] == names.MAIN_CONTAINER else each for each in spec["containers"]
    ]
    metadata = given.get("metadata", {})
    labels = metadata.get("labels", {}) | key.labels()
    is_check = isinstance(fields, Task) and fields.wait is not None
    # The annotation keeps the Job's pool slots counted if its run is deleted.
    claim = {names.POOL_ANNOTATION: f"{fields.pool}/{fields.pool_slots}"} if fields.pool and not is_check else {}
    annotations = {"kubectl.kubernetes.io/default-container": names.MAIN_CONTAINER} | metadata.get("annotations", {})
    # Autoscalers evict running pods to empty a node, which would fail a task that is not repeated.
    if not is_check and (not repeats_disrupted(fields) or key.attempt > MAX_DISRUPTIONS):
        annotations = _NO_EVICTION | annotations
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": key.name,
            "namespace": key.owner.namespace,
            "labels": labels,
            "annotations": claim,
            "ownerReferences": [key.owner.owner_reference()],
        },
        # `podReplacementPolicy: Failed` would count an evicted pod that exits 0 as a success.
        "spec": {
            "backoffLimit": 0,
            "template": {"metadata": {"labels": labels, "annotations": annotations | claim}, "spec": spec},
        },
    }


def _pod_spec(
    fields: PodFields, launch: Launch, variables: dict[str, str], context: template.Context, transfers: Transfers | None
) -> Json:
    values = {name: template.escape(value) for name, value in variables.items()} | launch.env
    values |= {name: template.render_container_text(text, context) for name, text in (fields.env or {}).items()}
    values = transfers.in_parts(values) if transfers else values
    for what, text in (*values.items(), *(("the command", word) for word in (*launch.command, *launch.args))):
        if len(text) > MAX_ARGUMENT_BYTES // 8 and (size := len(f"{what}={text}".encode())) >= MAX_ARGUMENT_BYTES:
            raise template.TemplateError(
                f"{what} would be {size:,} bytes, and Linux allows an environment variable or argument"
                f" {MAX_ARGUMENT_BYTES:,}; pass a file's name instead"
            )
    secrets = [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": source.secret, "key": source.key}}}
        for name, source in (fields.secret_env or {}).items()
    ]
    volumes = {_volume_name(mount): mount for mount in fields.mounts or ()}
    container = {
        "name": names.MAIN_CONTAINER,
        "image": template.render_text(fields.image or "", context),
        "command": launch.command,
        "args": launch.args,
        # Secrets come first, so that `$(NAME)` in the others can refer to them.
        "env": [*secrets, *({"name": name, "value": value} for name, value in _referenced_first(values))],
        "envFrom": [
            *(source.manifest() for source in fields.env_from or ()),
            *({"prefix": connection_prefix(name), "secretRef": {"name": name}} for name in fields.connections or ()),
        ],
        "resources": fields.resources.manifest() if fields.resources else None,
        "volumeMounts": [
            {"name": _volume_name(mount), "mountPath": mount.path, "readOnly": mount.read_only}
            for mount in fields.mounts or ()
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return _present(
        {
            "containers": [_present(container)],
            "volumes": [{"name": name, **_source(mount)} for name, mount in volumes.items()],
            "serviceAccountName": fields.service_account_name,
        }
    )


def _referenced_first(values: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Kubernetes expands `$(NAME)` only from earlier variables, and the API server has lost the author's order."""
    seen: set[str] = set()
    waiting = [(name, False) for name in reversed(values)]
    while waiting:
        name, is_ready = waiting.pop()
        if is_ready:
            yield name, values[name]
        elif name not in seen:
            seen.add(name)
            waiting += (name, True), *((other, False) for other in _REFERENCE.findall(values[name]) if other in values)


def connection_prefix(secret: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", secret.upper()) + "_"


def _volume_name(mount: Mount) -> str:
    """The same for two mounts of one claim, since a pod that lists a claim twice never starts."""
    return f"mount-{names.digest(mount.claim, mount.secret, mount.config_map)}"


def _source(mount: Mount) -> Json:
    if mount.claim:
        return {"persistentVolumeClaim": {"claimName": mount.claim}}
    return {"secret": {"secretName": mount.secret}} if mount.secret else {"configMap": {"name": mount.config_map}}


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _grow_memory(job: Json, rule: OnOutOfMemory, kills: int) -> None:
    """`onOutOfMemory`: multiply the main container's memory request and limit once for each kill."""
    main = next(each for each in job["spec"]["template"]["spec"]["containers"] if each["name"] == MAIN_CONTAINER)
    for (side, name), quantity in quantities_in(main.get("resources")).items():
        if name == "memory" and (given := amount_of(quantity)):
            grown = min(given * Fraction(rule.multiply ** min(kills, 64)), amount_of(rule.up_to) or given)
            # Rounded down, so that a request never passes upTo, and with it the limit.
            if (mebibytes := grown // UNITS["Mi"]) * UNITS["Mi"] > given:
                main["resources"] = merge(main["resources"], {side: {"memory": f"{mebibytes}Mi"}})

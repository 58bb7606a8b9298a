"""Installing one environment on the cluster: a run of one task, in the image that is to use it."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.limits import MAX_CODE_BYTES
from tidemill.api.names import BUILD_LABEL, MAIN_CONTAINER
from tidemill.api.task import Task
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import no_operator
from tidemill.client.logs import read_logs
from tidemill.client.one_off import STUCK, one_off
from tidemill.client.runs import finished
from tidemill.client.server import Server
from tidemill.client.watch import follow
from tidemill.engine.cluster.observed import is_quota
from tidemill.engine.cluster.pod_secrets import entries
from tidemill.engine.common.quantities import UNITS, amount_of, quantities_in
from tidemill.kube.errors import KubeError
from tidemill.project.errors import ProjectError
from tidemill.project.packages.local import install_failure
from tidemill.project.packages.recipe import INSTALLER_FILE, Recipe
from tidemill.runner.archive import ArchiveError, pack
from tidemill.runner.install import FACTS_FILE, FILE_VARIABLES, UV_FILE, UV_VARIABLE

INDEX_SECRET = "tidemill-index"
_TASK = "install"
_OPERATOR_SECONDS, _LOG_LINES = 60, 60
# Whether the pod may run, where, and with what network and pull secrets.
_POD_FIELDS = (
    *("nodeSelector", "nodeName", "tolerations", "runtimeClassName", "priorityClassName", "securityContext"),
    *("imagePullSecrets", "serviceAccountName", "dnsPolicy", "dnsConfig", "hostAliases"),
)
# The root may be read-only. An image with no Python gives an environment that says so.
_SCRIPT = f"""\
if ! command -v python3 >/dev/null; then
  echo '{{"python": null}}' >"$TIDEMILL_FILES/{FACTS_FILE}"
else
  cd "$TIDEMILL_CODE"
  mkdir scratch
  export TMPDIR="$PWD/scratch" UV_CACHE_DIR="$PWD/scratch/uv"
  [ -w "$HOME" ] || export HOME="$TMPDIR"
  python3 -I {INSTALLER_FILE} "${UV_VARIABLE}" "$TIDEMILL_FILES"
fi
"""


def main_container(task: Task) -> Json:
    return next((each for each in entries(task.pod_spec, "containers") if each.get("name") == MAIN_CONTAINER), {})


def placement(task: Task) -> Json:
    """What chooses the task's nodes, and so their processor."""
    spec = task.pod_spec
    affinity = spec["affinity"].get("nodeAffinity") if isinstance(spec.get("affinity"), dict) else None
    chosen = {key: spec[key] for key in ("nodeSelector", "nodeName", "tolerations") if key in spec}
    return chosen | ({"affinity": {"nodeAffinity": affinity}} if affinity else {})


class Builder:
    def __init__(self, cluster: Cluster, server: Server, index_secret: str | None, say: Callable[[str], None]) -> None:
        self._cluster, self._server, self._index_secret, self._say = cluster, server, index_secret, say

    async def build(self, name: str, recipe: Recipe, task: Task, image: str, preferred: Mapping[str, str]) -> None:
        """If another deploy stores an environment of this name first, that one stays. Raises `ProjectError`."""
        archive = _archive(recipe, preferred)
        await self._server.put_code(sha256 := hashlib.sha256(archive).hexdigest(), archive)
        spec = {
            "description": "Made by `tidemill deploy` to install packages, and deleted after that.",
            "code": {"archive": sha256},
            "tasks": [_task(task, image, self._index_secret)],
        }
        async with one_off(self._cluster, BUILD_LABEL) as workflow:
            run = await self._wait(await workflow.start(spec))
            if run["status"]["phase"] != "Succeeded":
                what = f'{recipe} could not be installed in {image} for task "{task.name}"'
                raise install_failure(what, await self._cause(run))
            await self._server.keep_environment(name, workflow.name, _TASK)

    async def _wait(self, run: Json) -> Json:
        """The run once it has ended or is stuck."""
        said = ""
        try:
            async with (
                asyncio.timeout(_OPERATOR_SECONDS) as limit,
                aclosing(follow(self._cluster, RUN, run)) as changes,
            ):
                async for run in changes:
                    if "status" not in run:
                        continue
                    limit.reschedule(None)
                    reason, message = _state(run)
                    if finished(run) or (reason in STUCK and not is_quota(message)):
                        break
                    if message and reason != said and (reason in STUCK or reason == "Unschedulable"):
                        self._say(f"The pod that installs packages waits: {message}")
                        said = reason
        except TimeoutError:
            raise ProjectError(f"no operator took up the install of packages; {no_operator('').cure}") from None
        return run

    async def _cause(self, run: Json) -> str:
        reason, message = _state(run)
        if reason in STUCK:
            return f"{message}\n{STUCK[reason]}"
        if reason == "StartError":
            return f"{message}\nAn install needs /bin/sh in the image. If the task needs no packages, set packages: []"
        log = b""
        # A task's message holds only the last lines of its log.
        with suppress(KubeError):
            if reason == "Error":
                pieces = read_logs(self._cluster, run, _TASK, tail=_LOG_LINES)
                log = b"".join([each async for each in pieces if isinstance(each, bytes)])
        return log.decode(errors="replace") or f"{reason}: {message}"


def _state(run: Json) -> tuple[str, str]:
    status = run["status"].get("tasks", {}).get(_TASK) or run["status"]
    return status.get("reason", ""), status.get("message", "")


def _archive(recipe: Recipe, preferred: Mapping[str, str]) -> bytes:
    with TemporaryDirectory(prefix="tidemill-") as folder:
        recipe.write(Path(folder), preferred)
        try:
            packed = pack(folder)
            if packed.size > MAX_CODE_BYTES:
                raise ProjectError(f"the files that {recipe} needs are over {MAX_CODE_BYTES >> 20} MiB")
            return b"".join(packed)
        except ArchiveError as error:
            raise ProjectError(f"the requirements cannot be packed: {error}") from None


def _task(task: Task, image: str, index_secret: str | None) -> Json:
    """It gets none of the task's variables, Secrets and mounts, since a package's build may run any code."""
    secret, own = index_secret or INDEX_SECRET, main_container(task)
    files = [
        {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": True}}}
        for variable, (key, _) in FILE_VARIABLES.items()
    ]
    container: Json = {key: own[key] for key in ("securityContext", "imagePullPolicy") if key in own}
    container |= {"name": MAIN_CONTAINER, "env": files} | _resources(
        own.get("resources") or task.manifest().get("resources")
    )
    spec = {key: task.pod_spec[key] for key in _POD_FIELDS if key in task.pod_spec} | placement(task)
    pod = task.pod_template.manifest() if task.pod_template else {}
    return {
        "name": _TASK,
        "image": image,
        "shell": _SCRIPT,
        "env": {UV_VARIABLE: UV_FILE},
        "retryOnDisruption": True,
        "envFrom": [{"secretRef": {"name": secret, "optional": not index_secret}}],
        "podTemplate": pod | {"spec": spec | {"automountServiceAccountToken": False, "containers": [container]}},
    } | ({"serviceAccountName": task.service_account_name} if task.service_account_name else {})


def _resources(given: Any) -> Json:
    """A quota may refuse a pod that names none. The task's own memory may be too little for uv, and it needs no GPU."""
    resources: Json = {}
    for (side, name), quantity in quantities_in(given).items():
        if name in ("cpu", "memory"):
            is_small = (side, name) == ("limits", "memory") and (amount_of(quantity) or 0) < 512 * UNITS["Mi"]
            resources.setdefault(side, {})[name] = "512Mi" if is_small else quantity
    return {"resources": resources} if resources else {}

"""A real Argo Workflows controller, as a pod in a namespace of its own. It has no server and no archive."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dev.bench.shapes import NO_OP, Shape
from dev.bench.stage import PATIENCE, Stage
from dev.cluster import BUSYBOX_IMAGE
from dev.providers import choose_cluster
from dev.shell import DevError, lock, run
from tidemill.api.base import Json

VARIABLE = "TIDEMILL_BENCH_ARGO"
_PROGRAMS = ("workflow-controller", "argoexec")
_GROUP, _VERSION = "argoproj.io", "v1alpha1"
_KINDS = (
    "Workflow",
    "WorkflowTemplate",
    "CronWorkflow",
    "WorkflowTaskResult",
    "WorkflowTaskSet",
    "WorkflowArtifactGCTask",
)
_TICKS_A_SECOND = 100


@dataclass(frozen=True)
class Setup:
    title: str
    variables: Mapping[str, str]
    flags: Sequence[str]


DEFAULTS = Setup("Argo, defaults", {}, ())
TUNED = Setup("Argo, tuned", {"DEFAULT_REQUEUE_TIME": "100ms"}, ("--qps=500", "--burst=1000"))


def as_pods(shape: Shape) -> list[Json]:
    tasks = [{"name": task, "template": "task", "dependencies": before} for task, before in shape.upstream.items()]
    return [{"name": "all", "dag": {"tasks": tasks}}, {"name": "task", "container": NO_OP}]


def as_containers(shape: Shape) -> list[Json]:
    containers = [{"name": task, "dependencies": before, **NO_OP} for task, before in shape.upstream.items()]
    return [{"name": "all", "containerSet": {"containers": containers}}]


@dataclass(frozen=True)
class Argo:
    namespace: str
    templates: Mapping[str, list[Json]]

    def start(self, setup: Setup, image: str) -> None:
        flags = ["--namespaced", f"--executor-image={image}", "--executor-image-pull-policy=Never", *setup.flags]
        variables = {"LEADER_ELECTION_DISABLE": "true", **setup.variables}
        self._kubectl("create", "role", "argo", "--verb=*", "--resource=*.*")
        self._kubectl("create", "rolebinding", "argo", "--role=argo", f"--serviceaccount={self.namespace}:default")
        self._kubectl("create", "configmap", "workflow-controller-configmap")
        self._kubectl("wait", "serviceaccount/default", "--for=create")
        options = [f"--image={image}", *(f"--env={name}={value}" for name, value in variables.items())]
        self._kubectl("run", "controller", *options, "--command", "--", "workflow-controller", *flags)
        self._kubectl("wait", "pod/controller", "--for=condition=Ready", f"--timeout={PATIENCE}s")

    def seconds_of_run(self, name: str) -> float:
        """From its creation until its status shows the end. Argo's own record has whole seconds only."""
        spec = {"entrypoint": "all", "templates": self.templates[name]}
        body = {"apiVersion": f"{_GROUP}/{_VERSION}", "kind": "Workflow", "metadata": {"generateName": "run-"}}
        created = self._kubectl(
            "create", "--filename=-", "--output=name", stdin=json.dumps(body | {"spec": spec})
        ).strip()
        began = time.perf_counter()
        self._kubectl("wait", created, "--for=condition=Completed", f"--timeout={PATIENCE}s")
        seconds = time.perf_counter() - began
        status = json.loads(self._kubectl("get", created, "--output=json"))["status"]
        if status["phase"] != "Succeeded":
            raise DevError(f"Argo's run of {name} ended {status['phase']}: {status.get('message')}")
        return seconds

    def cpu(self) -> float:
        user, system = self._of_controller("stat")[13:15]
        return (int(user) + int(system)) / _TICKS_A_SECOND

    def memory(self) -> float:
        words = self._of_controller("status")
        return 1024 * int(words[words.index("VmRSS:") + 1])

    def _of_controller(self, file: str) -> list[str]:
        return self._kubectl("exec", "controller", "--", "cat", f"/proc/1/{file}").split()

    def _kubectl(self, *arguments: str, stdin: str = "") -> str:
        return run("kubectl", f"--namespace={self.namespace}", *arguments, stdin=stdin)


@contextmanager
def running(setup: Setup, stage: Stage, templates: Mapping[str, list[Json]]) -> Iterator[Argo]:
    image, definitions = _image(), json.dumps({"apiVersion": "v1", "kind": "List", "items": list(map(_crd, _KINDS))})
    # On a cluster that has an Argo of its own this fails, and so nothing of that one is deleted below.
    run("kubectl", "create", "--dry-run=server", "--filename=-", stdin=definitions)
    try:
        run("kubectl", "create", "--filename=-", stdin=definitions)
        with stage.unwatched() as apart:
            argo = Argo(apart.namespace, templates)
            argo.start(setup, image)
            yield argo
        run("kubectl", "wait", f"namespace/{apart.namespace}", "--for=delete", f"--timeout={PATIENCE}s")
    finally:
        run("kubectl", "delete", "--ignore-not-found", "--filename=-", stdin=definitions)


def _crd(kind: str) -> Json:
    """It checks no field, which is the least work for the API server."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": _VERSION, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{_GROUP}"},
        "spec": {
            "group": _GROUP,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [version],
        },
    }


def _image() -> str:
    programs = [Path(os.environ.get(VARIABLE, ""), name) for name in _PROGRAMS]
    if not all(program.is_file() for program in programs):
        raise DevError(f"{VARIABLE} must name a folder with static Linux builds of {' and '.join(_PROGRAMS)}")
    cluster, digest = choose_cluster(), hashlib.sha256(b"".join(program.read_bytes() for program in programs))
    name = f"{cluster.repository}:argo-{digest.hexdigest()[:12]}"
    with lock("image"), TemporaryDirectory() as sources:
        if not cluster.has_image(name):
            for program in programs:
                shutil.copy(program, sources)
            Path(sources, "Dockerfile").write_text(f"FROM {BUSYBOX_IMAGE}\nCOPY {' '.join(_PROGRAMS)} /bin/\n")
            cluster.build_image(name, Path(sources))
    return name

"""The clusters that take their images from Docker, and the choice among all three kinds."""

import os
import shutil
import socket
from pathlib import Path

from dev.cluster import BUSYBOX_IMAGE, DOCKER_HOST_NAME, PROVIDER_FILE, PYTHON_IMAGE, Cluster
from dev.native.node import NativeNode
from dev.shell import EXISTING_CONTEXT, KUBECONFIG, ROOT, DevError, attempt, run, say, wait_for
from dev.tools import KUBERNETES, can_use_apt, require

KIND_NAME = "tidemill"
KIND_NODE = f"{KIND_NAME}-control-plane"
# Each release of kind has its own build of a tag, and lists the digests in its notes. These are those of 0.31.0.
_NODE_DIGESTS = {"1.34.3": "sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"}
NODE_IMAGE = f"kindest/node:v{KUBERNETES}@{_NODE_DIGESTS[KUBERNETES]}"


class Kind(Cluster):
    provider = "kind"

    def start(self) -> None:
        require("kind")
        if KIND_NAME not in run("kind", "get", "clusters").split():
            say("Starting a kind cluster")
            options = ("--image", NODE_IMAGE, "--config", ROOT / "kind-config.yaml", "--wait", "5m")
            run("kind", "create", "cluster", "--name", KIND_NAME, *options)
        elif (state := _inspect_node("{{.State.Status}}")) != "running":
            say(f"Starting kind's node, which is {state}")
            run("docker", "unpause" if state == "paused" else "start", KIND_NODE)
        if not KUBECONFIG.exists():
            run("kind", "export", "kubeconfig", "--name", KIND_NAME, "--kubeconfig", KUBECONFIG)
        wait_for(_node_answers, f"kind's node to answer: see `docker logs {KIND_NODE}`, or `make down`", 300, 1)
        for name in (BUSYBOX_IMAGE, PYTHON_IMAGE):
            if not self.has_image(name):
                say(f"Pulling {name}")
                # `kind load` fails on an image of several platforms where Docker uses containerd's image store.
                run("docker", "exec", KIND_NODE, "crictl", "pull", name)

    def stop(self) -> None:
        require("kind")
        run("kind", "delete", "cluster", "--name", KIND_NAME)
        KUBECONFIG.unlink(missing_ok=True)

    def build_image(self, name: str, sources: Path) -> None:
        run("docker", "build", "--tag", name, sources)
        run("kind", "load", "docker-image", name, "--name", KIND_NAME)

    def host_address(self) -> str:
        gateway = _inspect_node("{{.NetworkSettings.Networks.kind.Gateway}}")
        try:
            with socket.create_server((gateway, 0)):
                return gateway
        except OSError:  # the bridge is in Docker's virtual machine
            return DOCKER_HOST_NAME

    def on_node(self, *command: str) -> str:
        return run("docker", "exec", KIND_NODE, *command)


class Existing(Cluster):
    """A context of the user's own kubeconfig. It is never started or stopped, and pulls images from a registry."""

    provider = "existing"

    def __init__(self, context: str, repository: str) -> None:
        self.context = context
        self.repository = repository

    def start(self) -> None:
        users_own = {"KUBECONFIG": os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")}
        copy = run("kubectl", "config", "view", "--minify", "--flatten", "--context", self.context, env=users_own)
        KUBECONFIG.touch(mode=0o600)
        if KUBECONFIG.read_text() != copy:  # other test workers may be reading it
            KUBECONFIG.write_text(copy)

    def stop(self) -> None:
        KUBECONFIG.unlink(missing_ok=True)

    def has_image(self, name: str) -> bool:
        return attempt("docker", "manifest", "inspect", name).returncode == 0

    def build_image(self, name: str, sources: Path) -> None:
        run("docker", "build", "--tag", name, sources)
        run("docker", "push", name)

    def host_address(self) -> str:
        raise DevError(f"this needs a server here that pods reach, and {self.context} has no private link to here")

    def on_node(self, *command: str) -> str:
        raise DevError(f"this needs a way into the node, and there is none into those of {self.context}")


def choose_cluster() -> Cluster:
    """The provider that started the cluster, until `make down`. With no cluster, the first that can start one."""
    if context := EXISTING_CONTEXT:
        if not (repository := os.environ.get("TIDEMILL_DEV_REPOSITORY")):
            raise DevError(f"{context} needs TIDEMILL_DEV_REPOSITORY set to an image repository that it can pull")
        if fault := _docker_fault():
            raise DevError(f"{context} needs Docker to build the image, but {fault}")
        return Existing(context, repository)
    chosen = PROVIDER_FILE.read_text() if PROVIDER_FILE.exists() else None
    if chosen == NativeNode.provider:
        return NativeNode()
    if not (fault := _docker_fault()):
        return Kind()
    if chosen == Kind.provider:
        raise DevError(f"the cluster runs on kind, but {fault}\nIf Docker is gone for good, delete {PROVIDER_FILE}.")
    if can_use_apt():
        return NativeNode()
    raise DevError(f"a cluster needs Docker, or root on Debian or Ubuntu, and {fault}")


def _docker_fault() -> str | None:
    if not shutil.which("docker"):
        return "Docker is not installed."
    result = attempt("docker", "version")
    if result.returncode == 0:
        return None
    if "permission denied" in result.stderr.lower():
        cure = 'Run `sudo usermod -aG docker "$USER"`, which amounts to root, and log in again.'
        return f"you may not open Docker's socket. {cure}\n{result.stderr.strip()}"
    return f"Docker does not answer. Start it.\n{result.stderr.strip()}"


def _inspect_node(template: str) -> str:
    return run("docker", "container", "inspect", "--format", template, KIND_NODE).strip()


def _node_answers() -> bool:
    return attempt("kubectl", "get", "serviceaccount/default", "--request-timeout=5s").returncode == 0

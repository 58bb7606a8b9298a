"""The clusters that take their images from Docker, and the choice among all three kinds."""

import os
import shutil
from pathlib import Path

from dev.cluster import Cluster
from dev.native.node import NativeNode
from dev.shell import EXISTING_CONTEXT, KUBECONFIG, ROOT, DevError, attempt, run, say
from dev.tools import can_use_apt, require

KIND_NAME = "tidemill"


class Kind(Cluster):
    def start(self) -> None:
        require("kind")
        if KIND_NAME not in run("kind", "get", "clusters").split():
            say("Starting a kind cluster")
            run("kind", "create", "cluster", "--name", KIND_NAME, "--config", ROOT / "kind-config.yaml", "--wait", "5m")
        if not KUBECONFIG.exists():
            run("kind", "export", "kubeconfig", "--name", KIND_NAME, "--kubeconfig", KUBECONFIG)

    def stop(self) -> None:
        require("kind")
        run("kind", "delete", "cluster", "--name", KIND_NAME)
        KUBECONFIG.unlink(missing_ok=True)

    def build_image(self, name: str, sources: Path) -> None:
        run("docker", "build", "--tag", name, sources)
        run("kind", "load", "docker-image", name, "--name", KIND_NAME)

    def containerd(self, *arguments: str) -> str:
        return run("docker", "exec", f"{KIND_NAME}-control-plane", "ctr", "--namespace=k8s.io", *arguments)


class Existing(Cluster):
    """A context of the user's own kubeconfig. It is never started or stopped, and pulls images from a registry."""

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

    def containerd(self, *arguments: str) -> str:
        raise DevError(f"this needs a way into the node, and there is none into those of {self.context}")


def choose_cluster() -> Cluster:
    if context := EXISTING_CONTEXT:
        if not (repository := os.environ.get("TIDEMILL_DEV_REPOSITORY")) or not _docker_answers():
            raise DevError(
                f"{context} needs Docker, and TIDEMILL_DEV_REPOSITORY set to an image repository it can pull"
            )
        return Existing(context, repository)
    if _docker_answers():
        return Kind()
    if can_use_apt():
        return NativeNode()
    raise DevError("no way to start a cluster: install and start Docker, or run this as root on Debian or Ubuntu")


def _docker_answers() -> bool:
    return shutil.which("docker") is not None and attempt("docker", "version").returncode == 0

"""What the demo, the tests and the benchmarks need of a cluster."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path

from dev.shell import CACHE, ROOT, STATE, lock, say
from dev.tools import require

IMAGE_SOURCES = ("Dockerfile", "pyproject.toml", "requirements/*.txt", "controller/**/*")
BUSYBOX_IMAGE = "docker.io/library/busybox:1.36"
PYTHON_IMAGE = "docker.io/library/python:3.12-slim"
# The name of the provider that started the cluster. It is beside STATE, which the native node empties as it starts.
PROVIDER_FILE = CACHE / f"{STATE.name}.provider"
# Where Docker runs in a virtual machine, containers reach the host's loopback by this name.
DOCKER_HOST_NAME = "host.docker.internal"
LOOPBACK = "127.0.0.1"


class Cluster(ABC):
    """Once up, a cluster is reached through dev.shell.KUBECONFIG."""

    provider: str
    repository = "localhost/tidemill"

    def up(self) -> None:
        """Start the cluster, unless it is running."""
        require("kubectl", "helm")
        with lock("cluster"):
            STATE.mkdir(mode=0o700, exist_ok=True)
            if not PROVIDER_FILE.exists():
                PROVIDER_FILE.write_text(self.provider)
            self.start()

    def down(self) -> None:
        with lock("cluster"):
            self.stop()
            PROVIDER_FILE.unlink(missing_ok=True)

    def image(self, sources: Path = ROOT) -> str:
        """Build the Dockerfile for the sources as they stand, make it available to pods and return its name."""
        with lock("image"):
            name = f"{self.repository}:{_source_hash(sources)}"
            if not self.has_image(name):
                say(f"Building {name}")
                self.build_image(name, sources)
            return name

    def has_image(self, name: str) -> bool:
        return name in self.containerd("images", "list", "--quiet").split()

    def kill_container(self, container_id: str, signal: str = "SIGKILL") -> None:
        """Signal a container. The API cannot: even a forced delete starts with SIGTERM."""
        self.containerd("tasks", "kill", f"--signal={signal}", container_id.removeprefix("containerd://"))

    def containerd(self, *arguments: str) -> str:
        return self.on_node("ctr", "--namespace=k8s.io", *arguments)

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def build_image(self, name: str, sources: Path) -> None: ...

    @abstractmethod
    def host_address(self) -> str:
        """Where pods reach this machine, and other machines do not."""

    @abstractmethod
    def on_node(self, *command: str) -> str:
        """Run a command as root, among the node's own mounts and processes."""


def listening_address(host: str) -> str:
    """The address to listen on, for pods that call this machine `host`."""
    return LOOPBACK if host == DOCKER_HOST_NAME else host


def _source_hash(sources: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in IMAGE_SOURCES for path in sources.glob(pattern)):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(sources)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]

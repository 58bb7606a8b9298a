"""An operator that tests and benchmarks can start, stop, kill and observe."""

import socket
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import requests
from prometheus_client.parser import text_string_to_metric_families

from dev.cluster import Cluster
from dev.kube import ApiError, Object, create_namespace
from dev.release import Release
from dev.shell import KUBECONFIG, DevError, environment, wait_for

START_TIMEOUT = 180


class Metrics:
    """One scrape. `metrics("tidemill_runs_total", phase="Failed")` sums the samples that have those labels."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name: str, **labels: str) -> float:
        return sum(s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items())


class Operator(ABC):
    def metrics(self) -> Metrics:
        return Metrics(self.fetch("/metrics"))

    def leads(self) -> bool:
        return self.metrics()("tidemill_leader") == 1

    @abstractmethod
    def start(self) -> None:
        """Return once it is ready. Harmless if it is running."""

    @abstractmethod
    def stop(self) -> None:
        """SIGTERM it, and return once it is gone."""

    @abstractmethod
    def kill(self) -> None:
        """SIGKILL it. It stays down until `start`."""

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def fetch(self, path: str) -> str:
        """GET a path of its metrics address."""

    @abstractmethod
    def logs(self) -> str:
        """All that it has logged, across stops and kills."""


class ChartOperator(Operator):
    """A Helm release of its own, in a new namespace that enforces the restricted Pod Security level."""

    def __init__(self, cluster: Cluster, name: str, values: Mapping[str, Any]) -> None:
        image = cluster.image()
        self.cluster = cluster
        self.release = Release(f"tidemill-{name}", f"tidemill-{name}")
        self.kube = create_namespace(self.release.namespace, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.release.install(image, {"crds": {"install": False}, **values}, wait=False)
        self._logs: dict[str, str] = {}

    def start(self) -> None:
        self._scale(1)
        wait_for(self._ready_pod, "the operator to become ready", START_TIMEOUT)

    def stop(self) -> None:
        self.logs()
        self._take_down()

    def kill(self) -> None:
        self.logs()
        self.cluster.kill_container(_container(self._pod())["containerID"])
        self._take_down()

    def remove(self) -> None:
        self.release.uninstall()
        self.kube.delete("namespace", self.release.namespace)

    def fetch(self, path: str) -> str:
        return self.kube.request("GET", "pod", f"{self._pod()['metadata']['name']}:8080/proxy{path}").text

    def logs(self) -> str:
        for pod in self.kube.list("pods"):
            name = pod["metadata"]["name"]
            with suppress(ApiError):  # not started yet, or just gone
                self._logs[f"{name}/{_container(pod).get('restartCount')}"] = self.kube.pod_log(name, "operator")
        return "".join(self._logs.values())

    def _scale(self, replicas: int) -> None:
        self.kube.patch("deployment", self.release.name, {"spec": {"replicas": replicas}})

    def _take_down(self) -> None:
        self._scale(0)
        wait_for(lambda: not self.kube.list("pods"), "the operator's pod to go", START_TIMEOUT)

    def _pod(self) -> Object:
        return wait_for(self._ready_pod, "a ready operator", START_TIMEOUT)

    def _ready_pod(self) -> Object | None:
        for pod in self.kube.list("pods"):
            if crash := _container(pod).get("lastState", {}).get("terminated"):
                raise DevError(f"the operator exited with {crash['exitCode']}:\n{crash.get('message', '')}")
            if _container(pod).get("ready"):
                return pod
        return None


def _container(pod: Object) -> Object:
    return dict(pod["status"].get("containerStatuses", [{}])[0])


class LocalOperator(Operator):
    """A process on this machine with the cluster's admin rights: no image to build, and no test of the RBAC rules."""

    def __init__(
        self,
        arguments: Sequence[str],
        log: Path,
        programs: Path = Path(sys.executable).parent,
        kubeconfig: Path = KUBECONFIG,
    ) -> None:
        self.environment = environment() | {"KUBECONFIG": str(kubeconfig)}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.command = [str(programs / "tidemill"), "operator", "--metrics-address", self.address, *arguments]
        self.log = log
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.process is None:
            with self.log.open("a") as log:
                self.process = subprocess.Popen(
                    self.command, cwd=self.log.parent, env=self.environment, stdout=log, stderr=log
                )
        wait_for(self._ready, "the operator to become ready", START_TIMEOUT)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait(timeout=60)
        self.process = None

    def kill(self) -> None:
        if self.process:
            self.process.kill()
        self.stop()

    def remove(self) -> None:
        self.kill()

    def fetch(self, path: str) -> str:
        with requests.Session() as session:
            session.trust_env = False
            response = session.get(f"http://{self.address}{path}", timeout=30)
        response.raise_for_status()
        return response.text

    def logs(self) -> str:
        return self.log.read_text()

    def _ready(self) -> bool:
        if self.process and self.process.poll() is not None:
            raise DevError(f"the operator exited with {self.process.returncode}:\n{self.logs()}")
        with suppress(requests.RequestException):
            self.fetch("/readyz")
            return True
        return False

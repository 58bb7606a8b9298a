"""An operator and a server that tests and benchmarks can start, stop, kill and observe."""

import socket
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import requests
from prometheus_client.parser import text_string_to_metric_families

from dev.cluster import Cluster
from dev.kube import ApiError, Kube, Object, create_namespace
from dev.release import Release
from dev.s3 import S3Server, seaweedfs
from dev.shell import KUBECONFIG, DevError, environment, run, wait_for
from dev.stores import SMALL_VOLUME, bucket, small_volume

START_TIMEOUT = 180


class Metrics:
    """One scrape. `metrics("tidemill_runs_total", phase="Failed")` sums the samples that have those labels."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name: str, **labels: str) -> float:
        return sum(s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items())


class Process(ABC):
    def metrics(self) -> Metrics:
        return Metrics(self.fetch("/metrics"))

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
    def fetch(self, path: str) -> str:
        """GET a path of its metrics address."""

    @abstractmethod
    def logs(self) -> str:
        """All that it has logged, across stops and kills."""


class Operator(Process):
    server: "ChartServer | None" = None

    def leads(self) -> bool:
        return self.metrics()("tidemill_leader") == 1

    @abstractmethod
    def remove(self) -> None: ...


class _Deployment(Process):
    """One of a release's Deployments, with one replica."""

    def __init__(self, cluster: Cluster, kube: Kube, name: str, container: str, application: str) -> None:
        self.cluster, self.kube, self.name = cluster, kube, name
        self._container, self._selector = container, f"app.kubernetes.io/name={application}"
        self._logs: dict[str, str] = {}

    def start(self) -> None:
        self._scale(1)
        self.pod()

    def stop(self) -> None:
        self.logs()
        self._take_down()

    def kill(self) -> None:
        self.logs()
        container = _container(self.pod())["containerID"]
        # The kubelet would restart a killed container at once, so the container is frozen until its pod is deleted.
        self.cluster.kill_container(container, "SIGSTOP")
        self._scale(0)
        wait_for(self._is_deleted, f"the {self._container}'s pod to be deleted", START_TIMEOUT, interval=0.05)
        self.cluster.kill_container(container)
        self._take_down()

    def fetch(self, path: str) -> str:
        return self.kube.request("GET", "pod", f"{self.pod()['metadata']['name']}:8080/proxy{path}").text

    def logs(self) -> str:
        for pod in self.pods():
            name = pod["metadata"]["name"]
            with suppress(ApiError):  # not started yet, or just gone
                self._logs[f"{name}/{_container(pod).get('restartCount')}"] = self.kube.pod_log(name, self._container)
        return "".join(self._logs.values())

    def pods(self) -> list[Object]:
        return self.kube.list("pods", self._selector)

    def pod(self) -> Object:
        return wait_for(self._ready_pod, f"the {self._container} to become ready", START_TIMEOUT)

    def _scale(self, replicas: int) -> None:
        self.kube.patch("deployment", self.name, {"spec": {"replicas": replicas}})

    def _is_deleted(self) -> bool:
        return all("deletionTimestamp" in pod["metadata"] for pod in self.pods())

    def _take_down(self) -> None:
        self._scale(0)
        wait_for(lambda: not self.pods(), f"the {self._container}'s pod to go", START_TIMEOUT)

    def _ready_pod(self) -> Object | None:
        for pod in self.pods():
            if crash := _container(pod).get("lastState", {}).get("terminated"):
                raise DevError(f"the {self._container} exited with {crash['exitCode']}:\n{crash.get('message', '')}")
            if _container(pod).get("ready"):
                return pod
        return None


class ChartServer(_Deployment):
    """A release's server. `s3` is there if its store is a bucket."""

    def __init__(self, cluster: Cluster, release: Release, s3: S3Server | None = None) -> None:
        super().__init__(cluster, Kube(release.namespace), f"{release.name}-server", "server", "tidemill-server")
        self.s3 = s3

    def start(self) -> None:
        super().start()
        wait_for(self._is_behind_its_service, "the server's Service to reach it", START_TIMEOUT)

    @contextmanager
    def failing_store(self) -> Iterator[None]:
        """Within the block a bucket refuses writes, and a small volume is full."""
        if self.s3:
            with self.s3.refusing_writes():
                yield
            return
        # `head` bounds what is written, should the volume not be a small one.
        self._shell(f"! head -c {SMALL_VOLUME}B /dev/zero >/store/ballast")
        try:
            yield
        finally:
            self._shell("rm /store/ballast")

    def _shell(self, script: str) -> None:
        run("kubectl", "exec", "-n", self.kube.namespace, self.pod()["metadata"]["name"], "--", "sh", "-c", script)

    def _is_behind_its_service(self) -> bool:
        with suppress(ApiError):
            return self.kube.request("GET", "service", f"{self.name}:metrics/proxy/readyz").ok
        return False


class ChartOperator(_Deployment, Operator):
    """A Helm release of its own, in a new namespace that enforces the restricted Pod Security level."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        values: Mapping[str, Any],
        store: Literal["volume", "small", "s3"] | None = "volume",
    ) -> None:
        """With no `store`, it has no server."""
        image = cluster.image()
        self.release = Release(f"tidemill-{name}", f"tidemill-{name}")
        kube = create_namespace(self.release.namespace, {"pod-security.kubernetes.io/enforce": "restricted"})
        super().__init__(cluster, kube, self.release.name, "operator", "tidemill")
        with ExitStack() as stack:
            stack.callback(kube.delete, "namespace", kube.namespace)
            s3 = stack.enter_context(seaweedfs(cluster.host_address())) if store == "s3" else None
            chosen = bucket(kube, s3) if s3 else {}
            if store == "small":
                chosen = stack.enter_context(small_volume(cluster, kube))
            stack.callback(self.release.uninstall)
            values = {"crds": {"install": False}, **values, "store": chosen | values.get("store", {})}
            values["server"] = {"enabled": store is not None, **values.get("server", {})}
            self.release.install(image, values, wait=False)
            self._removal = stack.pop_all()
        if values["server"]["enabled"]:
            self.server = ChartServer(cluster, self.release, s3)

    def remove(self) -> None:
        self._removal.close()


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

"""A Helm release of the chart."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dev.kube import Kube
from dev.shell import ROOT, run, wait_for

CHART = ROOT / "helm/tidemill"


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str

    def install(
        self, image: str, values: Mapping[str, Any] | None = None, *, chart: Path = CHART, wait: bool = True
    ) -> None:
        """Install or upgrade. CRDs that are already there, from kubectl or another release, are taken over."""
        repository, _, tag = image.rpartition(":")
        # One replica, so that a test that stops "the operator" knows which pod that is.
        all_values = {"image": {"repository": repository, "tag": tag}, "replicas": 1, **(values or {})}
        options = ["--create-namespace", "--take-ownership", "--values=-"]
        if not self.helm("version", "--short").startswith("v3."):
            options.append("--server-side=false")
        if wait:
            options.append("--wait")
        self.helm("upgrade", "--install", self.name, chart, *options, stdin=json.dumps(all_values))

    def uninstall(self) -> None:
        self.helm("uninstall", self.name, "--ignore-not-found", "--cascade=foreground")
        # Helm's own --wait can return while the Deployment still waits for its pod to end.
        kube, selector = Kube(self.namespace), f"app.kubernetes.io/instance={self.name}"
        wait_for(lambda: not kube.list("deployments", selector), f"the pods of {self.name} to go", timeout=180)

    def helm(self, *arguments: str | Path, stdin: str = "") -> str:
        return run("helm", "--namespace", self.namespace, *arguments, stdin=stdin)


DEMO = Release("tidemill", "tidemill")

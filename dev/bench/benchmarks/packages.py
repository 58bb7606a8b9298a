"""What it costs a task to get pandas from the store, and not from its image."""

import json
import shutil
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.stage import Stage, first, run_of
from dev.cluster import PYTHON_IMAGE, Cluster
from dev.index import downloaded_wheels, index_secret, package_index, python_of_pods
from dev.kube import Kube
from dev.providers import choose_cluster
from dev.shell import DevError, run
from tidemill.api import kinds
from tidemill.client.runs import finished, phase_of
from tidemill.local.store import uid_of

_TRIALS = 5
_SOURCE = "import pandas; print(pandas.DataFrame({'a': [1, 2]}).sum())"
_DOCKERFILE = f"""\
FROM {PYTHON_IMAGE}
ENV PATH=/opt/pandas/bin:$PATH
COPY wheels /wheels
RUN python -m venv /opt/pandas && pip install --quiet --no-index --find-links /wheels pandas
"""


async def measure(session: Session) -> list[Row]:
    stage, cluster = await session.stage(), choose_cluster()
    kube = Kube(stage.namespace)
    wheels = downloaded_wheels(["pandas"], python_of_pods(kube))
    in_image = await stage.add_workflow({"tasks": [{"name": "t", "image": _image(cluster, wheels), "python": _SOURCE}]})
    with TemporaryDirectory() as folder, package_index(cluster.host_address(), wheels) as index:
        kube.create(index_secret(index.url_with_login))
        spec = {"tasks": [{"name": "t", "image": PYTHON_IMAGE, "python": _SOURCE}]}
        head = {"apiVersion": kinds.WORKFLOW.api_version, "kind": kinds.WORKFLOW.name, "metadata": {"name": "pandas"}}
        Path(folder, "pandas.yaml").write_text(json.dumps(head | {"spec": spec}))
        Path(folder, "requirements.txt").write_text("pandas\n")
        began = time.monotonic()
        run("tidemill", "deploy", "--namespace", stage.namespace, folder)
        install = time.monotonic() - began
    samples: dict[str, list[float]] = {in_image: [], "pandas": []}
    for _ in range(session.scaled(_TRIALS) * session.repeat):
        for workflow, seconds in samples.items():
            seconds.append(await _seconds(stage, workflow))
    kube.delete("secret", "tidemill-index")
    await stage.clear()
    details = {"floor": samples[in_image], "tidemill": samples["pandas"]}
    floor, stored = map(median, details.values())
    return [
        Row("A task with pandas, beside one whose image has it", "s", stored, floor, Target(times=1, plus=3), details),
        Row("A first deploy with pandas, from a local index", "s", install),
    ]


def _image(cluster: Cluster, wheels: Path) -> str:
    if not cluster.has_image(name := f"{cluster.repository}:pandas-{wheels.name}"):
        with TemporaryDirectory() as folder:
            shutil.copytree(wheels, Path(folder, "wheels"))
            Path(folder, "Dockerfile").write_text(_DOCKERFILE)
            cluster.build_image(name, Path(folder))
    return name


async def _seconds(stage: Stage, workflow: str) -> float:
    """From the run's creation to its end."""
    changes, began = await stage.changes(kinds.RUN), time.monotonic()
    created = await stage.create(kinds.RUN, run_of(workflow))
    ended = await first(changes, lambda each: uid_of(each) == uid_of(created) and finished(each))
    if phase_of(ended) != "Succeeded":
        raise DevError(f"the task failed: {ended['status']['tasks']['t'].get('message')}")
    return time.monotonic() - began

"""An image with Airflow for the pods of tests, as a team would have. The native node can pull none."""

import hashlib
import platform
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dev import airflow
from dev.cluster import PYTHON_IMAGE, Cluster
from dev.index import python_of_pods
from dev.kube import Kube
from dev.shell import CACHE, lock, run, say

_FOLDER = "/opt/airflow-packages"
# Compiling all of the packages would take minutes. Importing compiles what pods use, and they could keep no bytecode.
_IMPORTED = {
    2: ["airflow.decorators", "airflow.operators.bash", "airflow.operators.python", "airflow.sensors.date_time"],
    3: [
        *(
            "airflow.sdk.execution_time.task_runner",
            "airflow.sdk.serde",
            "airflow.providers.standard.decorators.python",
        ),
        *("airflow.providers.standard.operators.bash", "airflow.providers.standard.sensors.date_time"),
    ],
}
_IMPORTED_BY_BOTH = [
    *("airflow.models.dagbag", "airflow.serialization.serialized_objects", "airflow.triggers.base"),
    *("airflow.providers.amazon.aws.operators.s3", "airflow.providers.amazon.aws.sensors.s3"),
    *("airflow.providers.common.sql.operators.sql", "airflow.providers.postgres.hooks.postgres"),
    "airflow.providers.http.operators.http",
]

# Over half of the files, which the image's build and import would each copy: web pages, translations and other APIs.
_UNUSED = (
    *("airflow/www/static", "airflow/ui", "airflow/api_fastapi/auth/managers/simple/ui", "flask_appbuilder/static"),
    *("botocore/data/[!s]*/", "botocore/data/s[!3t]*/", "sagemaker_studio", "uvloop", "bin"),
    # A cron's description needs `root` and `en`.
    "babel/locale-data/[!er]*",
)


def airflow_image(cluster: Cluster, kube: Kube, major: int) -> str:
    """The name of an image with this Airflow, which is built once. `kube` is any namespace that can run a pod."""
    # The client of Kubernetes is a third of the size, and no test's pod needs it.
    packages = [each for each in airflow.requirements(major) if "kubernetes" not in each]
    dockerfile = f"""\
FROM {PYTHON_IMAGE}
COPY packages {_FOLDER}
RUN echo {_FOLDER} >"$(python3 -c 'import site; print(site.getsitepackages()[0])')/airflow.pth" \\
 && AIRFLOW_HOME=/tmp/home python3 -c 'import {", ".join([*_IMPORTED[major], *_IMPORTED_BY_BOTH])}' && rm -r /tmp/home
"""
    recipe = repr((packages, dockerfile, _UNUSED))
    name = f"{cluster.repository}:airflow-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    with lock(f"airflow-image-{major}"):
        if not cluster.has_image(name):
            say(f"Building {name}, with Airflow {airflow.VERSIONS[major]}")
            # Beside uv's cache, its files can be linked.
            with TemporaryDirectory(dir=CACHE) as sources:
                _install(packages, python_of_pods(kube), Path(sources, "packages"))
                Path(sources, "Dockerfile").write_text(dockerfile)
                with lock("image"):
                    cluster.build_image(name, Path(sources))
    return name


def _install(packages: list[str], python: str, folder: Path) -> None:
    machine = platform.machine().replace("arm64", "aarch64")
    target = (f"--target={folder}", f"--python-version={python}", f"--python-platform={machine}-manylinux_2_28")
    run(sys.executable, "-m", "uv", "--quiet", "pip", "install", *target, *packages)
    for unused in [each for pattern in _UNUSED for each in folder.glob(pattern)]:
        if unused.is_dir():
            shutil.rmtree(unused)
        else:
            unused.unlink()

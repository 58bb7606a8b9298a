"""Installs the versions of Airflow that the importer's tests and the benchmarks compare with, outside the checkout."""

import hashlib
import sys
from pathlib import Path

from dev.shell import CACHE, lock, run, say

_PROVIDERS = {
    "amazon": "9.39.0",
    "cncf-kubernetes": "12.1.0",
    "common-sql": "3.2.1",
    "http": "6.5.0",
    "postgres": "7.1.2",
}
VERSIONS = {2: "2.11.2", 3: "3.4.1"}
_PYTHON = "3.11"
_OF_ONE_VERSION = {2: {}, 3: {"standard": "1.23.0"}}


def requirements(major: int) -> list[str]:
    providers = _PROVIDERS | _OF_ONE_VERSION[major]
    return [
        f"apache-airflow=={VERSIONS[major]}",
        *(f"apache-airflow-providers-{name}=={version}" for name, version in providers.items()),
        "virtualenv==21.19.0",
    ]


def require(major: int, *extra_packages: str) -> Path:
    """The `bin` folder of a virtual environment with this Airflow, its providers and the extra packages."""
    packages = [*requirements(major), *sorted(extra_packages)]
    name = f"{VERSIONS[major]}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:8]}"
    folder, uv = CACHE / "airflow" / name, (sys.executable, "-m", "uv", "--quiet")
    with lock(f"airflow-{name}"):
        if not (folder / ".installed").exists() or not (folder / "bin/python").exists():
            say(f"Installing Airflow {VERSIONS[major]}")
            run(*uv, "venv", "--clear", "--python", _PYTHON, folder)
            run(*uv, "pip", "install", "--python", folder / "bin/python", *packages)
            (folder / ".installed").touch()
        # Under PYTHONDONTWRITEBYTECODE, each start of Airflow would compile it anew and take several times as long.
        if not (switch := folder / f"lib/python{_PYTHON}/site-packages/bytecode.pth").exists():
            switch.write_text("import sys; sys.dont_write_bytecode = False\n")
    return folder / "bin"


def environment(home: Path) -> dict[str, str]:
    """Variables for an Airflow that keeps its settings and database in `home`, and reports to nobody."""
    return {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONFIG": str(home / "airflow.cfg"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__WEBSERVER__WEB_SERVER_HOST": "127.0.0.1",
        "SCARF_ANALYTICS": "false",
        "DO_NOT_TRACK": "1",
    }

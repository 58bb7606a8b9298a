"""Running `probe` under the Python that has Airflow."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from tidemill.airflow_import import dump
from tidemill.airflow_import.exports import Exports

_CURE = "name the Python that has Airflow with --python"
# The first line of the `airflow` script, or its second where the path is too long for a first.
_INTERPRETER = re.compile(rb"""(?:#! ?(?:/usr/bin/env )?|'''exec' ["']?)([^\n"']*?python[\d.]*)["' \n]""")
# Only Tidemill's own package is made importable: the folder around it holds libraries that would hide Airflow's.
_START = """\
import importlib.util, sys
sys.path[:] = filter(None, sys.path)
spec = importlib.util.spec_from_file_location("tidemill", sys.argv[1])
sys.modules["tidemill"] = importlib.util.module_from_spec(spec)
importlib.import_module("tidemill.airflow_import.probe.main").main()
"""
# Airflow's own 30 s assume a scheduler that has imported the providers already.
_PATIENCE = {"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "180"}


class LoadError(Exception):
    """Airflow could not be run at all. The text gives the cure."""


@dataclass(frozen=True)
class Source:
    """Some DAG files, and what they need in order to load."""

    dags: Path
    """A file or a folder."""
    root: Path
    """The project's root, to which a workflow's paths are relative."""
    folder: Path | None = None
    """Airflow's DAG folder, if that lies above `dags`."""
    plugins: Path | None = None
    """Unset, it is `plugins` beside the DAG folder or in it."""
    python: str | None = None
    exports: Exports = field(default_factory=Exports)
    has_all_variables: bool = False
    """A Variable that `exports` lacks does not exist, even if that holds none at all."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """More variables for loading, which every pod has too."""

    @property
    def dags_folder(self) -> Path:
        return (self.folder or (self.dags if self.dags.is_dir() else self.dags.parent)).resolve()

    @property
    def plugins_folder(self) -> Path | None:
        usual = (each / "plugins" for each in (self.dags_folder.parent, self.dags_folder))
        inside = (each for each in usual if each.is_dir() and each.is_relative_to(self.root.resolve()))
        return self.plugins.resolve() if self.plugins else next(inside, None)

    @property
    def import_path(self) -> list[Path]:
        """The folders that a pod imports the user's modules from."""
        folders = (self.dags_folder, self.plugins_folder, self.root.resolve(), self.root.resolve() / "src")
        return list(dict.fromkeys(each for each in folders if each and each.is_dir()))


def airflow_python() -> str:
    if find_spec("airflow"):
        return sys.executable
    if not (program := shutil.which("airflow")):
        raise LoadError(f"Airflow is neither in this Python nor on PATH; {_CURE}")
    with Path(program).open("rb") as script:
        if not (found := _INTERPRETER.search(script.read(1024))):
            raise LoadError(f"{program} does not tell which Python runs it; {_CURE}")
    return os.fsdecode(found[1])


def load(source: Source) -> dump.Dump:
    """The result travels in a file, so nothing that Airflow or a DAG file prints can spoil it."""
    python = source.python or airflow_python()
    with TemporaryDirectory() as scratch:
        result = Path(scratch, "dags.json")
        request = {
            "path": str(source.dags.resolve()),
            "root": str(source.root.resolve()),
            "folders": list(map(str, source.import_path)),
            "given": {"Variable": dict(source.exports.variables), "connection": dict(source.exports.connections)},
            "result": str(result),
        }
        folders = {
            "AIRFLOW__CORE__DAGS_FOLDER": str(source.dags_folder),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(source.plugins_folder or Path(scratch, "plugins")),
        }
        try:
            ended = subprocess.run(
                [python, "-c", _START, Path(__file__).parent.with_name("__init__.py")],
                env={**_PATIENCE, **os.environ, **source.environment, **folders},
                input=json.dumps(request),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise LoadError(f"cannot run {python}: {error.strerror}; {_CURE}") from None
        if result.exists():
            return dump.read(result.read_text(encoding="utf-8"))
    cause = source.exports.hide(ended.stderr.strip().rpartition("\n")[2]) or f"exit code {ended.returncode}"
    if "No module named 'airflow'" in cause:
        raise LoadError(f"{python} has no Airflow; {_CURE}")
    raise LoadError(f"Airflow did not start under {python}: {cause}")

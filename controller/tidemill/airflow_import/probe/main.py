"""Loads each DAG file in a process of its own, as Airflow's DAG processor does.

So a file that crashes or hangs harms only itself, and what a shared module reads counts for every file that imports it.
"""

from __future__ import annotations

import importlib
import inspect
import json
import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from tidemill.airflow_import.probe.describe import Describer
from tidemill.airflow_import.probe.lookups import Lookups
from tidemill.airflow_import.probe.versions import find
from tidemill.runner.airflow.constructors2 import construct_without_database

# Airflow stops a file at its own limit. This much later, the file's process is killed.
_GRACE_SECONDS = 60


def dag_files(path: Path, folder: str, conf: Any) -> list[str]:
    """Those at `path` that the DAG folder's `.airflowignore` leaves. Airflow passes over any with no DAG."""
    if not path.is_dir():
        return [str(path)]
    walk = find("airflow.utils.file:find_path_from_directory")[0]
    syntax = conf.get("core", "dag_ignore_file_syntax", fallback=None)
    reads_yaml = find("airflow.sdk.importers.yaml_importer:importer")
    suffixes = (".py", ".zip", *((".yaml", ".yml") if reads_yaml else ()))
    files = map(str, walk(folder, ".airflowignore", *filter(None, [syntax])))
    return sorted(each for each in files if each.endswith(suffixes) and path in Path(each).parents)


def load_file(file: str, bag_type: Any, describer: Describer, lookups: Lookups, result: Path) -> None:
    before = set(sys.modules)
    options = {"include_examples": False} if "include_examples" in inspect.signature(bag_type).parameters else {}
    bag = bag_type(file, **options)
    dags, errors = [], [str(each) for each in bag.import_errors.values()]
    unreadable = {}
    for name, dag in sorted(bag.dags.items()):
        try:
            dags.append(describer.dag(dag))
        except Exception as error:
            unreadable[name] = f"the importer cannot read this DAG: {error!r}"
    found = {"dags": dags, "error": "".join(errors[:1]), "unreadable": unreadable, "reads": [*lookups.reads.values()]}
    modules = [each for each in sys.modules if each not in before and each.startswith("airflow.")]
    result.write_text(json.dumps([found, [each for each in modules if "example_dags" not in each]]), encoding="utf-8")
    # A thread that the file started must not keep the process alive.
    os._exit(0)


def load_apart(seconds: float, result: Path, *arguments: Any) -> tuple[dict[str, Any], list[str]]:
    """What the file defines, and the modules of Airflow that it imported."""
    process = multiprocessing.get_context("fork").Process(target=load_file, args=(*arguments, result))
    process.start()
    process.join(seconds + _GRACE_SECONDS if seconds > 0 else None)
    if process.is_alive():
        process.kill()
        process.join()
        return {"error": f"it was still loading after {seconds + _GRACE_SECONDS:.0f} s"}, []
    if not result.exists():
        return {"error": f"Python ended with the code {process.exitcode} while it loaded the file"}, []
    found, modules = json.loads(result.read_text(encoding="utf-8"))
    result.unlink()
    return found, modules


def main() -> None:
    request = json.load(sys.stdin)
    # Airflow imports the team's secrets backend as it starts.
    sys.path += [each for each in request["folders"] if each not in sys.path]
    version = importlib.import_module("airflow").__version__
    conf = find("airflow.configuration:conf")[0]
    bag_type = find("airflow.dag_processing.dagbag:DagBag", "airflow.models.dagbag:DagBag")[0]
    # As in a pod. Airflow has found its settings by now, which a relative path may name.
    os.chdir(request["root"])
    describer, lookups = Describer(), Lookups(request["given"], request["folders"])
    lookups.install()
    if version.startswith("2."):
        construct_without_database()
    result, seconds = Path(request["result"]), conf.getfloat("core", "dagbag_import_timeout")
    files = []
    modules: list[str] = []
    for file in dag_files(Path(request["path"]), request["folders"][0], conf):
        # Providers take seconds to import, so later files inherit those that earlier ones needed.
        for name in modules:
            with suppress(Exception):
                importlib.import_module(name)
        found, modules = load_apart(seconds, result.with_suffix(".part"), file, bag_type, describer, lookups)
        files.append({"path": file, **found})
    described = {"version": version, "files": files, **describer.installation()}
    result.write_text(json.dumps(described), encoding="utf-8")

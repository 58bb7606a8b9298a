"""Where in its project's code a task's work is written."""

import re
from collections.abc import Collection
from typing import NamedTuple

from tidemill.api.task import Task

# `tidemill deploy` begins the script of a project's function with this.
_PLACE = re.compile(r"# (.+\.py):(\d{1,9})\n")
_UNDER_CODE = re.compile(r"""TIDEMILL_CODE[)}]?["']?/([^\s"';|&<>()]+)""")
_MODULE_RUN = re.compile(r"\bpython[\d.]* +(?:-\w +)*-m +([\w.]+)")


class Place(NamedTuple):
    path: str
    line: int | None = None
    function: str | None = None

    def line_in(self, text: str) -> int | None:
        name = re.escape(self.function or "")
        found = name and re.search(rf"^(?:async +def|def|class) +{name}\b", text, re.MULTILINE)
        return text.count("\n", 0, found.start()) + 1 if found else self.line


def places_of(task: Task, paths: Collection[str]) -> list[Place]:
    """Those among the project's `paths` that the task names, as its function, a module or a script."""
    text = " ".join(filter(None, (task.shell, task.bash, task.python, *(task.command or ()), *(task.args or ()))))
    places = [Place(found[1], int(found[2]))] if (found := _PLACE.match(task.python or "")) else []
    if task.call:
        module, _, function = task.call.function.partition(":")
        places += (Place(path, function=function.partition(".")[0]) for path in _paths_of(module, "__init__"))
    if task.airflow and task.airflow.file:
        places.append(Place(task.airflow.file, function=(task.airflow.task or "").rpartition(".")[2]))
    places += map(Place, _UNDER_CODE.findall(text))
    places += (Place(path) for module in _MODULE_RUN.findall(text) for path in _paths_of(module, "__main__"))
    return [place for place in dict.fromkeys(places) if place.path in paths]


def _paths_of(module: str, in_package: str) -> list[str]:
    stem = module.replace(".", "/")
    return [f"{root}{stem}{end}.py" for root in ("", "src/") for end in (f"/{in_package}", "")]

"""What one environment is made from, and which tasks need which."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.compile.actions import runs_own_image
from tidemill.engine.compile.compile import compile_workflow
from tidemill.project.errors import ProjectError
from tidemill.project.packages.requirements import Requirements
from tidemill.runner.install import PROJECT_FOLDER, RECIPE_FILE, SITE_FILE
from tidemill.runner.sources import python_source

INSTALLER_FILE = "install.py"
_ONE_REQUIREMENT = re.compile(r"\w[\w.-]*\s*(\[[\w\s,.-]*\])?\s*([(<>=!~;].*|@\s*(?!file:)[\w+]+://.*)?")


@dataclass(frozen=True)
class Recipe:
    requirements: Requirements
    packages: tuple[str, ...]
    """A task's own."""

    def digest(self, *platform: object) -> str:
        parts = [self.requirements.digest, self.packages, platform]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def write(self, folder: Path, preferred: Mapping[str, str]) -> None:
        """Fill the folder that `runner/install.py` runs in. It keeps the `preferred` versions where they fit."""
        found = self.requirements
        for name, content in found.files.items():
            (path := folder / PROJECT_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copy(content, path)
            else:
                path.write_bytes(content)
        recipe = {"sources": found.sources, "extras": found.extras, "locked": found.locked}
        (folder / RECIPE_FILE).write_text(json.dumps(recipe | {"packages": self.packages, "preferred": preferred}))
        (folder / INSTALLER_FILE).write_text(python_source("masking", "install"))
        (folder / SITE_FILE).write_text(python_source("environment_site"))

    def __str__(self) -> str:
        files = ["uv.lock"] if self.requirements.locked else self.requirements.sources
        return ", ".join([*files, *self.packages])


class Need(NamedTuple):
    spec: WorkflowSpec
    task: Task
    """With all that it inherits."""
    written: Json
    """The task in the manifest."""
    recipe: Recipe


def needs_of(spec: Json, requirements: Requirements) -> Iterator[Need]:
    """Of a valid workflow's tasks, those that are to get packages and pin none yet."""
    plan = compile_workflow(spec)
    for written in spec["tasks"]:
        task = plan.tasks[written["name"]]
        if not runs_own_image(task) or task.environment or task.packages == []:
            continue
        if task.packages or (requirements.sources and task.code):
            yield Need(plan.spec, task, written, Recipe(requirements, _checked(task.name, task.packages or ())))


def _checked(task: str, packages: Sequence[str]) -> tuple[str, ...]:
    """Each becomes a line of a file, where it must not act as an option."""
    for each in packages:
        if not _ONE_REQUIREMENT.fullmatch(each.strip()):
            raise ProjectError(
                f'task "{task}" has {each!r} in packages, which is not one requirement such as pandas>=2'
            )
    return tuple(sorted({each.strip() for each in packages}))

"""Which Airflow loads the DAGs on this machine, and which one their tasks get. The two should be the same."""

import json
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tidemill.api.base import Json
from tidemill.project.errors import ProjectError
from tidemill.project.packages.local import local_environment
from tidemill.project.packages.recipe import Recipe
from tidemill.project.packages.requirements import LOCK, Requirements

TEMPLATE = "airflow"
_AIRFLOW = "apache-airflow"
_REQUIRED = re.compile(r'(?<![\w/.-])apache[-_.]airflow(?![\w.-])(?:\[[^\]]*\])?[", ]*(?:==[", ]*(\d[\d.]*\d)")?', re.I)


@dataclass(frozen=True)
class Installation:
    requirements: Requirements
    fields: Json
    """What the user gives every task."""
    python: str | None
    """What the user named."""
    is_local: bool
    """The tasks are to run on this machine."""

    @property
    def is_required(self) -> bool:
        """Whether the project's requirements bring Airflow."""
        return bool(self._mentions) and self.fields.get("packages") != []

    @property
    def is_installed_here(self) -> bool:
        """Whether the DAGs are loaded with the requirements, and not with an Airflow that this machine has."""
        return self.is_required and not self.python

    def lacks(self, variable: str) -> bool:
        """Whether pods surely have no such environment variable. An image and `envFrom` may bring any."""
        may_have = self.is_local or {"image", "envFrom", "connections", "podTemplate"}.intersection(self.fields)
        return not may_have and variable not in {*self.fields.get("env", ()), *self.fields.get("secretEnv", ())}

    def loader(self, say: Callable[[str], None]) -> tuple[str | None, dict[str, str]]:
        """The Python that loads the DAGs, unless it is the usual one, and its variables."""
        variables = {name: text for name, text in self.fields.get("env", {}).items() if "{{" not in text}
        if not self.is_installed_here:
            return self.python, variables
        recipe = Recipe(self.requirements, tuple(sorted(self.fields.get("packages", ()))))
        try:
            return sys.executable, variables | {"PYTHONPATH": str(local_environment(recipe, say))}
        except ProjectError as error:
            error.add_note("To load the DAGs with an Airflow that you have, name its Python with --python.")
            raise

    def packages(self, loaded: Mapping[str, str]) -> list[str] | None:
        """The tasks' own, given the Airflow packages that loaded the DAGs. Raises `ProjectError`."""
        given: list[str] | None = self.fields.get("packages")
        if given == [] or (self.is_local and not self.is_installed_here):
            return []
        if "image" in self.fields and not self.is_local and not (given and self.requirements.sources):
            # The requirements usually describe the image, and installing them would hide its Airflow.
            return given or []
        if not self.is_required:
            return [*(f"{name}=={version}" for name, version in sorted(loaded.items())), *(given or ())]
        version, exact = loaded[_AIRFLOW], next(filter(None, self._mentions), None)
        if exact and exact.partition(".")[0] != version.partition(".")[0]:
            raise ProjectError(
                f"the project requires Airflow {exact}, but {self.python} has {version}, which reads schedules"
                " differently. Leave out --python, or name one that has that version"
            )
        if exact or self.requirements.locked or self.is_local:
            return given
        return [f"{_AIRFLOW}=={version}", *(given or ())]

    def equip(self, spec: Json, packages: list[str] | None, *, in_image: bool) -> None:
        """Give the fields to the tasks that ran on Airflow's workers. A pod with an image of its own gets none."""
        fields = self.fields | ({} if packages is None else {"packages": packages})
        if in_image and packages == []:
            fields["code"] = False
        # A script may call the programs of the requirements, but has no use for an Airflow that is added to them.
        gives_scripts = bool(self.requirements.sources or self.fields.get("packages")) and packages != []
        tasks = [task for task in spec["tasks"] if "airflow" in task or "bash" in task]
        for task in tasks:
            task["use"] = TEMPLATE
            mounts = {each["path"]: each for each in (*task.pop("mounts", ()), *fields.get("mounts", ()))}
            fields |= {"mounts": list(mounts.values())} if mounts else {}
            if "bash" in task and gives_scripts:
                task["code"] = True
            elif "bash" in task and packages:
                task["packages"] = []
        if tasks:
            spec["templates"] = spec.get("templates", {}) | {TEMPLATE: fields}

    @property
    def _mentions(self) -> list[str]:
        """For each requirement of Airflow itself, its exact version or else nothing."""
        found = self.requirements
        written = json.dumps({name: meaning for name, meaning in found.meanings.items() if name != LOCK}, default=str)
        # A provider requires Airflow, and a lock says which.
        by_lock = [""] if found.locked and _AIRFLOW in written else []
        return (_REQUIRED.findall(written) or by_lock) if found.sources else []

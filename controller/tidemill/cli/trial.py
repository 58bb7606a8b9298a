"""What `tidemill test` runs: objects, with their code and packages as a deployment has them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.cli.airflow_options import exports_in
from tidemill.cli.output import note
from tidemill.cli.valid import read_valid
from tidemill.manifests.objects import Manifest
from tidemill.project import pinning
from tidemill.project.airflow.options import DagOptions
from tidemill.project.airflow.reading import Dags
from tidemill.project.definitions import Definitions
from tidemill.project.errors import ProjectError
from tidemill.project.packages.local import pin_local_environments
from tidemill.project.packages.requirements import find_requirements
from tidemill.project.project import Project
from tidemill.text import error_text


@dataclass
class Trial:
    manifests: list[Manifest] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    code: dict[str, bytes] = field(default_factory=dict)
    environments: dict[str, Path] = field(default_factory=dict)
    secrets: list[Json] = field(default_factory=list)
    python: str | None = None
    """The one that has Airflow, if tasks get no packages that do."""
    is_whole: bool = True
    """False if a DAG has no workflow."""

    @classmethod
    def of(cls, paths: Sequence[str], options: DagOptions) -> "Trial":
        exports = exports_in(options)
        trial = cls(secrets=exports.secrets(), python=options.python)
        for path, found in read_valid(paths, options, exports, local=True).items():
            trial.is_whole &= not found.refused
            trial.python = (isinstance(found, Dags) and found.python) or trial.python
            trial.files += found.files
            is_project = Path(path).is_dir() or any(map(pinning.cannot_do_without_code, found.manifests))
            try:
                # A self-contained function gains by the code, but its file may never be meant for `deploy`.
                if is_project or any(each.programs for each in found.manifests):
                    trial._pin(found.project or Project.at(path), found)
            except ProjectError as error:
                if is_project:
                    raise
                note(f"Warning: tasks run without their project, since {error_text(error)}")
            trial.manifests += found.manifests
        trial.python = trial.python and _whole_path(trial.python)
        return trial

    def _pin(self, project: Project, found: Definitions) -> None:
        if not any(map(pinning.uses_code, found.manifests)):
            return
        code = pinning.code_of(project, found)
        for remark in pinning.remarks(project, found, code):
            note(remark)
        bodies = [pinning.pinned(project, each, code) for each in found.manifests]
        requirements = find_requirements(project, {name: project.root / name for name in code.names})
        specs = [body["spec"] for body in bodies if body["kind"] == WORKFLOW.name and body["spec"].get("code")]
        self.environments |= pin_local_environments(specs, requirements, note)
        self.code[code.sha256] = code.data
        for manifest, body in zip(found.manifests, bodies, strict=True):
            manifest.document.body.update(body)


def _whole_path(python: str) -> str:
    """A task starts in another folder."""
    if not (found := shutil.which(python)):
        raise ProjectError(f"there is no program {python}; name the Python that has Airflow with --python")
    return str(Path(found).absolute())

"""What the user says about a folder of DAGs, on the command line and in its file of defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tidemill.api.base import Json
from tidemill.api.pod import PodFields
from tidemill.api.task import Settings
from tidemill.engine.common.problems import Invalid, parse
from tidemill.manifests import loader
from tidemill.project.errors import ProjectError
from tidemill.project.reading import shown

DEFAULTS_FILE = "tidemill-defaults.yaml"
# Every other field of a task is the DAG's to set.
_FIELDS = [*(each.alias or name for name, each in PodFields.model_fields.items()), "packages", "workers"]


@dataclass(frozen=True)
class DagOptions:
    dags: bool = False
    """Read the DAGs even where the folder has workflows of its own."""
    python: str | None = None
    image: str | None = None
    dags_folder: str | None = None
    """Where the image has the DAG folder, if tasks are to take it from there."""
    defaults: Path | None = None
    pools: Mapping[str, int] = field(default_factory=dict)
    claims: Mapping[str, str] = field(default_factory=dict)
    variables: tuple[Path, ...] = ()
    connections: tuple[Path, ...] = ()

    def task_fields(self, root: Path) -> Json:
        """For the tasks that ran on Airflow's workers. Raises `ProjectError`."""
        file = self.defaults or root / DEFAULTS_FILE
        fields = _read(file) if self.defaults or file.is_file() else {}
        mounts = {each["path"]: each for each in fields.get("mounts", ())}
        mounts |= {path: {"path": path, "claim": claim} for path, claim in self.claims.items()}
        given = {"image": self.image, "mounts": list(mounts.values())}
        return fields | {name: value for name, value in given.items() if value}


def _read(file: Path) -> Json:
    try:
        with file.open("rb") as source:
            documents = loader.load(source).documents
    except OSError as error:
        raise ProjectError(f"{shown(file)} cannot be read: {error.strerror}") from None
    except loader.Unreadable as error:
        raise ProjectError(f"{shown(file)}:{error.line}: {error}") from None
    if not documents:
        return {}
    if len(documents) > 1 or not isinstance(body := documents[0].body, dict):
        raise ProjectError(f"{shown(file)} should be one map of a task's fields, such as image and env")
    if other := next((name for name in body if name not in _FIELDS), None):
        place = f"{shown(file)}:{documents[0].line_of([other])}"
        raise ProjectError(f"{place}: {other} cannot be set here. The fields are {', '.join(_FIELDS)}")
    try:
        return parse(Settings, body).manifest()
    except Invalid as invalid:
        problem = invalid.problems[0]
        raise ProjectError(f"{shown(file)}:{documents[0].line_of(problem.path)}: {problem}") from None

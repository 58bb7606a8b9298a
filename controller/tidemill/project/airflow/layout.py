"""Where a project's DAGs and plugins lie, and what of an Airflow home stays on this machine."""

from dataclasses import dataclass, replace
from pathlib import Path

from tidemill.airflow_import.exports import Exports
from tidemill.airflow_import.loading import Source
from tidemill.api.names import label_value
from tidemill.project.airflow.options import DagOptions
from tidemill.project.project import Project, folders_above, is_root

DAGS, PLUGINS = "dags", "plugins"
_LOGS = "logs"
# What DAGs use of a folder that no requirements mark as a project. An Airflow home also has its database and keys.
_BESIDE_DAGS = frozenset({DAGS, PLUGINS, "include", "sql"})


@dataclass(frozen=True)
class Layout:
    project: Project
    """Its root holds all that the DAGs use."""
    folder: Path
    """Airflow's `dags_folder`."""
    wanted: Path
    """The part of that folder whose DAGs are meant."""

    @classmethod
    def of(cls, project: Project, *, named: bool) -> "Layout":
        """A project that the user has `named` keeps its name."""
        scope = project.scope
        start = scope if scope.is_dir() else scope.parent
        if (scope / DAGS).is_dir() and scope.name != DAGS:
            folder = wanted = scope / DAGS
        else:
            folder, wanted = next((each for each in folders_above(start) if each.name == DAGS), start), scope
        if is_root(project.root) and project.whole:
            if folder.parent == project.root and not any((project.root / _LOGS).glob("*.py")):
                project = replace(project, parts=frozenset(each.name for each in project.root.iterdir()) - {_LOGS})
            # A folder named dags that lies above the project is no part of it.
            return cls(project, folder if folder.is_relative_to(project.root) else start, wanted)
        if folder.name == DAGS and folder.parent in folders_above(folder):
            project = replace(project, root=folder.parent, whole=True, parts=_BESIDE_DAGS)
        elif folder.is_relative_to(project.root) and folder.name != DAGS:
            return cls(project, folder, wanted)
        else:
            project = replace(project, root=folder, whole=True)
        return cls(project if named else replace(project, name=label_value(project.root.name)), folder, wanted)

    def source(self, options: DagOptions, exports: Exports) -> Source:
        root, has_all = self.project.root, bool(options.variables)
        return Source(self.wanted, root, self.folder, python=options.python, exports=exports, has_all_variables=has_all)

    @property
    def lost_plugins(self) -> Path | None:
        """A folder that Airflow would use, and that lies outside the project."""
        beside = self.folder.parent / PLUGINS
        return beside if self.folder.name == DAGS and beside.is_dir() and self.folder == self.project.root else None

"""The objects of a project whose workflows are Airflow DAGs."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tidemill.airflow_import.convert import Imported
from tidemill.airflow_import.exports import Exports
from tidemill.airflow_import.importer import Conversion, import_dags
from tidemill.airflow_import.loading import LoadError, Source, airflow_python
from tidemill.airflow_import.scope import Note, Options
from tidemill.api.kinds import WORKFLOW
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.manifests.loader import Document
from tidemill.manifests.objects import Finding, Manifest
from tidemill.project.airflow.installation import Installation
from tidemill.project.airflow.layout import Layout
from tidemill.project.airflow.options import DEFAULTS_FILE, DagOptions
from tidemill.project.airflow.private_files import leave_out_exports
from tidemill.project.changes import shared_by
from tidemill.project.definitions import Definitions, is_dag_file
from tidemill.project.errors import ProjectError
from tidemill.project.packages.requirements import requirements_of
from tidemill.project.project import located
from tidemill.project.reading import shown
from tidemill.project.tree import walk
from tidemill.text import some


@dataclass
class Dags(Definitions):
    differences: list[Finding] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    """What the cluster must have."""
    python: str | None = None
    """The Python whose Airflow the tasks are to use on this machine, unless they get packages."""


def has_dags(found: Definitions, options: DagOptions) -> bool:
    """A folder that has been converted often keeps the DAG files that it came from."""
    if any(each.severity == "error" for each in found.findings) or not found.dag_files:
        return False
    return options.dags or not any(each.kind == WORKFLOW.name for each in found.manifests)


def read_dags(
    own: Definitions, layout: Layout, options: DagOptions, exports: Exports, say: Callable[[str], None], *, local: bool
) -> Dags:
    """The project's `own` objects win over those of the same names. Raises `ProjectError`."""
    project = layout.project
    if lost := layout.lost_plugins:
        say(f"Warning: tasks do not get {lost}, since the project's root is {project.root}.")
    installation = Installation(requirements_of(project), options.task_fields(project.root), options.python, local)
    python, environment = installation.loader(say)
    source = replace(layout.source(options, exports), python=python, environment=environment)
    conversion = _convert(source, installation, options)
    packages = installation.packages(conversion.packages)
    # The folder of a file that is in no project may hold anything.
    tree = walk(project, lambda name: project.whole or project.covers(name))
    given = (*options.variables, *options.connections)
    leave_out_exports(tree, given, exports, list(filter(None, (layout.folder, source.plugins_folder))))
    dags = Dags(list(own.manifests), own.findings, own.imported, tree, own.files, own.unread, project=project)
    dags.dag_files = [
        name
        for name, path in tree.files.items()
        if path.is_relative_to(layout.folder) and not path.is_relative_to(layout.wanted) and is_dag_file(path)
    ]
    dags.python = (options.python or airflow_python()) if local and not installation.is_installed_here else None
    dags.refused = [
        Finding(_shown(layout, file), 1, "", f"not loaded: {why}") for file, why in conversion.failures.items()
    ]
    taken = {(each.kind, each.metadata("name")) for each in own.manifests}
    for each in conversion.imported:
        if (WORKFLOW.name, each.workflow["metadata"]["name"]) not in taken:
            _add(dags, _checked(each, layout, installation), _shown(layout, each.file))
            installation.equip(each.workflow["spec"], packages, in_image=bool(options.dags_folder))
    users = _first_users(dags.manifests[len(own.manifests) :])
    for body in conversion.shared:
        if (key := (body["kind"], body["metadata"]["name"])) not in taken and key in users:
            dags.manifests.append(Manifest(users[key], Document(body, 1, {})))
            dags.of_dags.add(key)
    return dags


def _first_users(workflows: list[Manifest]) -> dict[tuple[str, str], str]:
    """The file that stands for each Dataset and Pool, so that pruning treats it as any other."""
    users: dict[tuple[str, str], str] = {}
    for each in reversed(workflows):
        # `lint` says what is wrong with one that the defaults have made invalid.
        with suppress(Invalid):
            users |= {
                (kind.name, name): each.file for kind, name in shared_by(compile_workflow(each.document.body["spec"]))
            }
    return users


def _convert(source: Source, installation: Installation, options: DagOptions) -> Conversion:
    fields = installation.fields
    claims = {each["path"]: each["claim"] for each in fields.get("mounts", ()) if "claim" in each}
    try:
        return import_dags(source, Options(fields.get("image"), options.pools, claims, options.dags_folder))
    except LoadError as error:
        failure = ProjectError(str(error))
        if not source.python and not shutil.which("airflow"):
            failure.add_note("Or put apache-airflow, with its version, into requirements.txt.")
        raise failure from None


def _shown(layout: Layout, file: str) -> str:
    return shown(layout.project.root / file)


def _checked(imported: Imported, layout: Layout, installation: Installation) -> Imported:
    """With what keeps its pods from loading the file as this machine did."""
    text = "its file reads ${} while it loads, and its pods would lack that; put it under env in " + DEFAULTS_FILE
    lacking = [Note("needs work", "", text.format(name)) for name in imported.environment if installation.lacks(name)]
    if not located(file := layout.project.root / imported.file).is_relative_to(layout.project.root):
        lacking.append(Note("needs work", "", f"{file.parent} is a link out of the project; move its files there"))
    return replace(imported, notes=[*imported.notes, *lacking])


def _add(dags: Dags, imported: Imported, file: str) -> None:
    def findings(level: str) -> Iterator[Finding]:
        tasks: dict[str, list[str]] = {}
        for note in imported.notes:
            if note.level == level:
                tasks.setdefault(note.text, []).extend(filter(None, [note.task]))
        for text, names in tasks.items():
            yield Finding(file, 1, imported.dag + (f" ({some(names)})" if names else ""), text)

    if imported.result == "needs work":
        dags.refused += findings("needs work")
        return
    del imported.workflow["spec"]["suspend"]
    dags.manifests.append(Manifest(file, Document(imported.workflow, 1, {})))
    dags.of_dags.add((WORKFLOW.name, imported.workflow["metadata"]["name"]))
    dags.unsized_pools.update(imported.unsized_pools)
    dags.differences += (each._replace(severity="warning") for each in findings("difference"))
    dags.needs = list(dict.fromkeys([*dags.needs, *(each.message for each in findings("to provide"))]))

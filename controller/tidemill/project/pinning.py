"""Which workflows get the project's code, and which files that code has."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cache
from pathlib import Path, PurePosixPath

import orjson

from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.api.task import Task
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.compile.transfers import gets_code
from tidemill.manifests.objects import Manifest
from tidemill.project.code import Code, pack
from tidemill.project.definitions import Definitions
from tidemill.project.errors import ProjectError
from tidemill.project.project import Project, located
from tidemill.project.scanning import Source
from tidemill.project.tree import Tree, walk
from tidemill.text import some

Module = tuple[str, ...]
_PLACE = re.compile(r"# (.+):\d+\n")
_VARIABLE = "TIDEMILL_CODE"


def uses_code(manifest: Manifest) -> bool:
    """Any Python task gains by it: real lines in its tracebacks, the project's packages, and large values."""
    return bool(_tasks_with_code(manifest))


def cannot_do_without_code(manifest: Manifest) -> str | None:
    if file := dag_file(manifest):
        return f"its tasks run the DAG file {file}"
    if manifest.needs_code:
        return f"the function at {manifest.needs_code.file}:{manifest.needs_code.line} needs its module"
    for task in _tasks_with_code(manifest):
        if (
            task.code
            or gets_code(task.model_copy(update={"python": None, "call": None, "airflow": None}))
            or _VARIABLE in (task.python or "")
        ):
            return f"its task {task.name} uses ${_VARIABLE} or packages"
    return None


def dag_file(manifest: Manifest) -> str | None:
    """The first that its tasks take from the project's code, and not from their image."""
    for task in _tasks_with_code(manifest):
        common = manifest.document.body["spec"].get("airflow") or {}
        if task.airflow and not (file := str(task.airflow.file or common.get("file"))).startswith("/"):
            return file
    return None


def why_code_is_needed(project: Project, manifest: Manifest) -> str | None:
    """None if the workflow is self-contained, and so also runs where there is no server."""
    bases = (project.root, project.root / "src", located(manifest.file).parent)
    own = next((module for module in _imported_by(manifest) for base in bases if _file_of(base, module)), None)
    return cannot_do_without_code(manifest) or (f"it imports the project's {'.'.join(own)}" if own else None)


def code_of(project: Project, found: Definitions) -> Code:
    """Raises `ProjectError`."""
    code = pack((found.tree or walk(project)) if project.whole else _lone_file(project, found))
    programs = (text for each in found.manifests for text in each.programs.values())
    needed = {place[1] for text in programs if (place := _PLACE.match(text))}
    needed |= {project.name_of(located(each.file)) for each in found.manifests if each.needs_code}
    needed |= {posixpath.normpath(file) for each in found.manifests if (file := dag_file(each))}
    if missing := sorted(needed - code.names):
        why = code.left_out.get(missing[0], "it is ignored or missing")
        raise ProjectError(f"tasks need {missing[0]}, which is left out of the code: {why}")
    return code


def remarks(project: Project, found: Definitions, code: Code) -> Iterator[str]:
    """What the user should know of the archive."""
    by_cause: dict[str, list[str]] = {}
    for name, why in code.left_out.items():
        by_cause.setdefault(why, []).append(name)
    for why, names in by_cause.items():
        yield f"Left out {some(names, 10)}: {why}."
    if ignored := sorted({project.name_of(each) for each in _own(project, found)} - code.names - code.left_out.keys()):
        yield f"Warning: tasks cannot import {some(ignored, 10)}, since what is ignored is left out."
    outside = sorted(str(each) for each in found.imported if not each.is_relative_to(project.root))
    if outside and any(each.needs_code for each in found.manifests):
        yield f"Warning: tasks cannot import {some(outside)}, since the project's root is {project.root}."
    if not project.whole and any(why_code_is_needed(project, each) for each in found.manifests):
        yield (
            f"{project.scope.name} is in no project, so its code is only itself and what it imports. "
            "For its whole folder, name the folder or give that a pyproject.toml."
        )


def pinned(project: Project, manifest: Manifest, code: Code, commit: str | None = None) -> Json:
    """The object with the code, if it uses any."""
    if not uses_code(manifest):
        return dict(manifest.document.body)
    body: Json = deepcopy(manifest.document.body)
    body["spec"]["code"] = {"archive": code.sha256} | ({"commit": commit} if commit else {})
    for position, program in manifest.programs.items():
        body["spec"]["tasks"][position]["python"] = program
    # Only the root and its src are on a pod's path, so a module beside the workflow's file is named from the root.
    folder = located(manifest.file).parent
    package = folder.relative_to(project.root).parts
    for call in (work["call"] for work in _works(body) if (work.get("call") or {}).get("function")):
        beside = _file_of(folder, _module_of(call["function"]))
        if beside and package not in ((), ("src",)) and all(part.isidentifier() for part in package):
            call["function"] = ".".join((*package, call["function"]))
    return body


def _own(project: Project, found: Definitions) -> list[Path]:
    return [each for each in found.imported if each.is_relative_to(project.root)]


def _works(body: Json) -> list[Json]:
    """All that holds a task's fields."""
    spec = body["spec"]
    defaults = (each.get("defaults") for each in (spec, *(spec.get("groups") or ())))
    return list(filter(None, (*spec["tasks"], *(spec.get("templates") or {}).values(), *defaults)))


def _tasks_with_code(manifest: Manifest) -> list[Task]:
    """Nothing for a manifest that pins code of its own."""
    if manifest.kind != WORKFLOW.name or (spec := manifest.document.body["spec"]).get("code"):
        return []
    return _compiled(orjson.dumps(spec))


@cache
def _compiled(spec: bytes) -> list[Task]:
    return list(filter(gets_code, compile_workflow(orjson.loads(spec)).tasks.values()))


def _module_of(function: str) -> Module:
    return tuple(function.partition(":")[0].split("."))


def _imported_by(manifest: Manifest) -> Iterator[Module]:
    tasks = _tasks_with_code(manifest)
    yield from (_module_of(task.call.function) for task in tasks if task.call)
    for text in dict.fromkeys(task.python for task in tasks if task.python):
        yield from sorted(Source("task.py", text.encode()).modules() - {("tidemill",)})


def _file_of(base: Path, module: Module) -> Path | None:
    stem = base.joinpath(*module)
    return next((each for each in (stem / "__init__.py", Path(f"{stem}.py")) if each.is_file()), None)


def _lone_file(project: Project, found: Definitions) -> Tree:
    """The file, and the modules, packages and DAGs beside it that it uses. Its folder may hold anything."""

    def files_of(modules: Iterable[Module]) -> list[Path]:
        return [file for module in modules if (file := _file_of(project.root, module))]

    files: set[Path] = set()
    waiting = [
        project.scope,
        *_own(project, found),
        *files_of(m for each in found.manifests for m in _imported_by(each)),
    ]
    while waiting:
        if (file := waiting.pop()) not in files:
            files.add(file)
            if file.suffix == ".py":
                waiting += files_of(Source(project.name_of(file), file.read_bytes()).modules())
    names = {PurePosixPath(project.name_of(file)) for file in files}
    common = [each.document.body["spec"].get("airflow") or {} for each in found.manifests if dag_file(each)]
    of_airflow = {PurePosixPath(each.get(key) or ".") for each in common for key in ("dagsFolder", "pluginsFolder")}
    names |= {*of_airflow, *map(PurePosixPath, filter(None, map(dag_file, found.manifests)))}
    folders = {folder for name in names for folder in name.parents[:-1]}
    packages = {folder for folder in folders if (project.root / folder / "__init__.py").is_file()}
    packages |= of_airflow - {PurePosixPath()}
    return walk(
        project,
        lambda name: (path := PurePosixPath(name)) in names or path in folders or not packages.isdisjoint(path.parents),
    )

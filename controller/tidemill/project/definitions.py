"""The objects that a project defines."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tidemill.api.kinds import DATASET, POOL
from tidemill.api.limits import MAX_FILE_BYTES
from tidemill.engine.common.problems import Problem
from tidemill.manifests.objects import Finding, Manifest
from tidemill.project.errors import ProjectError
from tidemill.project.project import Project, is_root
from tidemill.project.reading import SUFFIXES, Reader, shown
from tidemill.project.scanning import Scan, Source
from tidemill.project.tree import Tree, walk
from tidemill.text import some

_FOR_TESTS_OR_SETUP = re.compile(
    r"(?:^|/)(?:tests?/|(?:test_[^/]*|[^/]*_test|conftest|setup|noxfile|__main__)\.py$)", re.IGNORECASE
)
_IN_A_FOLDER_OF_TESTS = re.compile(r"(?:^|/)tests?/", re.IGNORECASE)
# Large JSON files are data, and a manifest names its apiVersion early.
_JSON_SEARCHED = 64 * 1024
_GROUP = re.compile(rb"""apiversion["']?\s*:\s*["']?t[a-z]{5,8}[./]""")
_KIND = re.compile(rb"""\nkind: *["']?workflow["']?\s""")


@dataclass
class Definitions:
    manifests: list[Manifest]
    findings: list[Finding]
    imported: set[Path]
    """The project's Python files that have run."""
    tree: Tree | None = None
    """The project's files, if finding its objects took a look at them all."""
    files: list[str] = field(default_factory=list)
    """Those that were read."""
    unread: set[str] = field(default_factory=set)
    """The files of the scope that might define objects, and were passed over."""
    dag_files: list[str] = field(default_factory=list)
    """The files of the scope that seem to be Airflow's, and were not read."""
    project: Project | None = None
    """Whose they are, unless they are a single file's."""
    of_dags: set[tuple[str, str]] = field(default_factory=set)
    """The kind and name of each object that was made from an Airflow DAG."""
    unsized_pools: set[str] = field(default_factory=set)
    """The Pools among those whose sizes are not known."""
    refused: list[Finding] = field(default_factory=list)
    """The DAGs and DAG files that have no workflow. The others can be used all the same."""

    @property
    def note(self) -> str | None:
        listed = sorted(name for name in self.unread if not _IN_A_FOLDER_OF_TESTS.search(name))
        if not listed or self.findings:
            return None
        return (
            f"Did not read {some(listed, 10)}: tests, scripts and other projects are passed over."
            " To take workflows from such a file, name it."
        )


def read(project: Project) -> Definitions:
    """Those of its scope, not yet linted. This runs the Python files that create any."""
    tree, names, unread = None, [project.name_of(project.scope)], list[str]()
    dag_files: list[str] = []
    if is_dag_file(project.scope):
        dag_files, names = names, []
    elif project.scope.is_dir():
        tree = walk(project)
        try:
            scan = _scan(tree)
            names = sorted(filter(project.covers, (*scan.creators(), *_manifest_files(project, tree))))
        except OSError as error:
            raise ProjectError(f"{error.filename} cannot be read: {error.strerror}") from None
        in_scope = filter(project.covers, scan.dag_files)
        dag_files = [name for name in in_scope if name not in names and not _is_passed_over(project, name)]
        unread = [*names, *filter(project.covers, scan.doubtful())]
        # A link to a file of the project would define its objects again.
        once = {tree.files[name]: name for name in names if not _is_passed_over(project, name)}
        names = [project.name_of(path) if project.name_of(path) in names else name for path, name in once.items()]
        unread = [name for name in unread if tree.files[name] not in once]
    files = [shown(project.root / name) for name in names]
    with Reader() as reader:
        for file in files:
            reader.read(file, project.root)
    manifests, repeats = _once(reader.manifests)
    left = {name for name in unread if project.root / name not in reader.imported}
    dag_files = [name for name in dag_files if project.root / name not in reader.imported]
    return Definitions(manifests, reader.findings + repeats, reader.imported, tree, files, left, dag_files, project)


class PythonFiles(NamedTuple):
    """Those of a folder, by what they seem to define."""

    workflows: list[Path]
    dags: list[Path]


def python_files_in(folder: Path) -> PythonFiles:
    """Runs none of them. A folder that could be no project has none."""
    try:
        project = Project.at(folder)
        scan = _scan(walk(project))
    except (ProjectError, OSError):
        return PythonFiles([], [])
    creators = (name for name in scan.creators() if project.covers(name) and not _is_passed_over(project, name))
    dags = filter(project.covers, scan.dag_files)
    return PythonFiles([project.root / name for name in creators], [project.root / name for name in dags])


def _scan(tree: Tree) -> Scan:
    return Scan({name: path for name, path in tree.files.items() if name.endswith(".py")})


def is_dag_file(path: Path) -> bool:
    if path.suffix != ".py" or not path.is_file() or not os.access(path, os.R_OK):
        return False
    return Source("/".join(path.absolute().parts[-2:]), path.read_bytes()).is_for_airflow


def read_file(reader: Reader, path: str) -> Definitions:
    """What one more file adds to those that the reader has had."""
    manifests, findings = len(reader.manifests), len(reader.findings)
    reader.read(path)
    added = reader.manifests[manifests:], reader.findings[findings:]
    return Definitions(*added, set(reader.imported), files=[path])


def _is_passed_over(project: Project, name: str) -> bool:
    """Hidden files, tests, setup files, a chart's templates, and the projects inside this one."""
    below = (project.root / name).relative_to(project.scope)
    if "/." in f"/{below.as_posix()}" or _FOR_TESTS_OR_SETUP.search(below.as_posix()):
        return True
    folders = [project.scope / each for each in below.parents[:-1]]
    return any(
        is_root(each) or (each.name == "templates" and (each.parent / "Chart.yaml").exists()) for each in folders
    )


def _manifest_files(project: Project, tree: Tree) -> Iterator[str]:
    """Only these are parsed, so that no other YAML or JSON can be an error."""
    for name, path in tree.files.items():
        if name.lower().endswith(SUFFIXES) and project.covers(name):
            with path.open("rb") as file:
                # Without its zeros, UTF-16 can be searched too.
                text = (
                    b"\n"
                    + file.read(_JSON_SEARCHED if path.suffix == ".json" else MAX_FILE_BYTES)
                    .replace(b"\0", b"")
                    .lower()
                )
            if _GROUP.search(text) or (_KIND.search(text) and b"argoproj" not in text):
                yield name


def _once(manifests: list[Manifest]) -> tuple[list[Manifest], list[Finding]]:
    """Files may each declare a Dataset or a Pool, if they agree."""
    kept, repeats, seen = [], [], dict[tuple[str, str], Manifest]()
    for each in manifests:
        first = seen.setdefault((each.kind, each.metadata("name")), each)
        if first is each or not each.metadata("name"):
            kept.append(each)
        elif each.kind not in (DATASET.name, POOL.name) or each.document.body != first.document.body:
            message = f'{first.file}:{first.document.line} also defines the {each.kind} "{each.metadata("name")}"'
            repeats.append(each.finding(Problem(("metadata", "name"), f"{message}; keep one")))
    return kept, repeats

"""The files that belong to a project."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tidemill.api.limits import MAX_CODE_FILES
from tidemill.project.errors import ProjectError, TooLarge
from tidemill.project.ignoring import Rule, is_ignored, rules_above, rules_in
from tidemill.project.project import Project

# What tools write differs between machines, and would change the archive's hash.
_OF_TOOLS = frozenset(
    (
        ".git",
        ".hg",
        ".svn",
        "__pycache__",
        ".mypy_cache",
        ".pytest_cache",
        ".ruff_cache",
        ".ipynb_checkpoints",
        ".DS_Store",
    )
)
_MARKS_OF_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_NAMES_OF_ENVIRONMENTS = (".venv", ".tox", ".nox", ".direnv")


@dataclass
class Tree:
    root: Path
    files: dict[str, Path] = field(default_factory=dict)
    """Where each file's content is, by its name in the project. A link stands for what it points at."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By name, why something that no rule ignores is not among the files."""


def walk(project: Project, only: Callable[[str], bool] = lambda name: True) -> Tree:
    """All that is not ignored. `only` chooses among the files and folders, by their names in the project."""
    tree, links = Tree(project.root), dict[str, Path]()
    waiting = [(project.root, rules_above(project))]
    try:
        while waiting:
            folder, outer = waiting.pop()
            waiting += _visit(project, folder, outer + rules_in(folder), only, tree, links)
    except OSError as error:
        raise ProjectError(f"{error.filename} cannot be read: {error.strerror}; list it in .gitignore") from None
    own = dict(tree.files)
    for name, link in links.items():
        _follow(project, name, link, own, tree)
    tree.files = dict(sorted(tree.files.items()))
    return tree


def _visit(
    project: Project, folder: Path, rules: list[Rule], only: Callable[[str], bool], tree: Tree, links: dict[str, Path]
) -> list[tuple[Path, list[Rule]]]:
    folders, prefix = [], "" if folder == project.root else f"{project.name_of(folder)}/"
    with os.scandir(folder) as entries:
        for entry in entries:
            path, name, is_folder = folder / entry.name, prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name in _OF_TOOLS or entry.name.endswith((".pyc", ".egg-info")):
                continue
            if project.parts and not prefix and name not in project.parts:
                continue
            if not only(name) or is_ignored(path.as_posix(), rules, is_folder=is_folder):
                continue
            if entry.is_symlink():
                links[name] = path
            elif is_folder and _is_environment(path):
                tree.left_out[name] = "a virtual environment"
            elif is_folder:
                folders.append((path, rules))
            elif entry.is_file():
                tree.files[name] = path
                _check_count(project, tree)
            else:
                tree.left_out[name] = "not a plain file"
    return folders


def _is_environment(folder: Path) -> bool:
    return folder.name in _NAMES_OF_ENVIRONMENTS or any((folder / each).exists() for each in _MARKS_OF_ENVIRONMENTS)


def _follow(project: Project, name: str, link: Path, own: dict[str, Path], tree: Tree) -> None:
    """A link gives only what the project has anyway, so it can bring in nothing that is ignored."""
    target = Path(os.path.realpath(link))
    if not target.is_relative_to(project.root):
        tree.left_out[name] = "a link out of the project"
    elif (start := project.name_of(target)) in own:
        tree.files[name] = target
    elif link.is_relative_to(target):
        tree.left_out[name] = "a link that loops"
    elif target.is_dir() and (below := [each for each in own if each.startswith(f"{start}/")]):
        tree.files |= {name + each[len(start) :]: own[each] for each in below}
    else:
        tree.left_out[name] = "a link to something that is missing or left out"
    _check_count(project, tree)


def _check_count(project: Project, tree: Tree) -> None:
    if len(tree.files) > MAX_CODE_FILES:
        tops = [name.partition("/")[0] for name in tree.files]
        most = Counter(tops).most_common(1)[0][0]
        raise TooLarge(
            f"{project.root} has more than {MAX_CODE_FILES:,} files, most of them in {most}; "
            "list what tasks do not need in .gitignore or .tidemillignore"
        )

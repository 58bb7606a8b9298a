"""Where a project begins, and what it is called."""

import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tidemill.api.names import label_value
from tidemill.project.errors import ProjectError

_ROOT_FILES = ("pyproject.toml", "requirements.txt")


@dataclass(frozen=True)
class Project:
    root: Path
    name: str
    """Fit for a label's value."""
    scope: Path
    """The file or folder whose workflows are meant: the root, or a part of it."""
    whole: bool
    """False for a file that lies in no project. Its root is then only the folder that holds it."""
    parts: frozenset[str] = frozenset()
    """If any, the only files and folders at the root that belong to it."""

    @classmethod
    def at(cls, path: str | Path, name: str | None = None) -> "Project":
        scope = located(path)
        if scope.is_dir() and _is_shared(scope):
            raise ProjectError(f"{scope} holds more than a project; name a file, or give the project its own folder")
        root, whole = root_of(scope)
        return cls(root, label_value(name or (whole and _declared_name(root)) or root.name), scope, whole)

    @property
    def repository(self) -> Path | None:
        """The top of its Git work tree."""
        return _up_to_repository(self.root)[1]

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def covers(self, name: str) -> bool:
        """Whether a file, given by its name in the project, lies in the scope."""
        return (self.root / name).is_relative_to(self.scope)


def located(path: str | Path) -> Path:
    """A file that is a link belongs to the folder that holds the link."""
    given = Path(path)
    return given.resolve() if given.is_dir() else given.absolute().parent.resolve() / given.name


def is_root(folder: Path) -> bool:
    return any((folder / file).is_file() for file in _ROOT_FILES)


def root_of(scope: Path) -> tuple[Path, bool]:
    """The root for a file or folder, and whether all that it holds is the project."""
    folder = scope if scope.is_dir() else scope.parent
    above, repository = _up_to_repository(folder)
    if marked := next(filter(is_root, above), None):
        return marked, True
    if scope.suffix == ".py":
        # A package is imported from the folder that holds it.
        while folder in above and folder != repository and (folder / "__init__.py").is_file():
            folder = folder.parent
    return folder, scope == folder or (bool(repository) and scope.parent == folder)


def folders_above(folder: Path) -> list[Path]:
    """Itself and those around it that could be a root, nearest first."""
    return _up_to_repository(folder)[0]


def _is_shared(folder: Path) -> bool:
    """A stray pyproject.toml or .git in such a folder does not make a project of all that it holds."""
    return any(each.resolve().is_relative_to(folder) for each in (Path.home(), Path(tempfile.gettempdir())))


def _up_to_repository(folder: Path) -> tuple[list[Path], Path | None]:
    """The folders that could be the root, nearest first, and the last of them if it is the top of a work tree."""
    above: list[Path] = []
    for each in (folder, *folder.parents):
        if _is_shared(each):
            break
        above.append(each)
        if (each / ".git").exists():
            return above, each
    return above, None


def _declared_name(root: Path) -> str | None:
    if not (file := root / "pyproject.toml").is_file():
        return None
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("project")
    except (ValueError, OSError) as error:
        raise ProjectError(f"{file} cannot be read: {error}") from None
    return str(table["name"]) if isinstance(table, dict) and table.get("name") else None

"""Reading Tidemill's objects from Python and YAML files."""

import os
import sys
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tidemill.manifests import loader
from tidemill.manifests.objects import Finding, Manifest, recognise
from tidemill.project.project import Project, located, root_of

if TYPE_CHECKING:
    from tidemill.sdk.loading import Loader

SUFFIXES = (".yaml", ".yml", ".json")


def is_python(path: str) -> bool:
    return path.lower().endswith(".py")


def shown(path: str | Path) -> str:
    """As short as a path can be written from here."""
    return min(os.path.relpath(path), str(path), key=len)


class Reader:
    def __init__(self) -> None:
        self.manifests: list[Manifest] = []
        self.findings: list[Finding] = []
        self._path, self._with_packages = list(sys.path), set[Path]()
        self._python: Loader | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._python:
            self._python.close()
        sys.path[:] = self._path

    @property
    def imported(self) -> set[Path]:
        return self._python.imported if self._python else set()

    def read(self, path: str, root: Path | None = None) -> None:
        """A Python file is run. `-` is standard input."""
        file = "<stdin>" if path == "-" else path
        try:
            if is_python(path):
                self._run(path, root)
                return
            with sys.stdin.buffer if path == "-" else Path(path).open("rb") as source:
                ours, remarks = recognise(file, loader.load(source))
            self.manifests += ours
            self.findings += remarks
        except loader.Unreadable as error:
            self.findings.append(Finding(file, error.line, "", str(error)))
        except OSError as error:
            self.findings.append(Finding(file, 1, "", f"cannot be read: {error.strerror}"))

    def _run(self, path: str, root: Path | None) -> None:
        from tidemill.sdk.loading import Loader, MissingModule

        self._python, file = self._python or Loader(), located(path)

        def name(own: str) -> str:
            return path if own in (str(file), "") else shown(own)

        # A project's tasks start in its root. For a named file this only undoes its own `os.chdir`.
        in_folder = chdir(root or Path.cwd())
        root, imported = root or root_of(file)[0], set(self._python.imported)
        try:
            with in_folder:
                created = self._python.load(root, file)
        except MissingModule:
            if not self._add_packages_of(file, root):
                raise
            # What the first try imported has created its objects in vain.
            self._python.close()
            self._python.imported = imported
            with in_folder:
                created = self._python.load(root, file)
        for each in created:
            needs_code = each.needs_code and each.needs_code._replace(file=name(each.needs_code.file))
            self.manifests.append(each._replace(file=name(each.file), needs_code=needs_code))

    def _add_packages_of(self, file: Path, root: Path) -> bool:
        """A module may import what its project requires and this machine lacks. Raises `ProjectError`."""
        from tidemill.project.packages.local import make_importable

        is_new = root not in self._with_packages
        self._with_packages.add(root)
        return is_new and make_importable(Project.at(file), lambda message: print(message, file=sys.stderr))

"""Reading the files and folders that a command is given."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tidemill.cli.output import note
from tidemill.manifests.objects import Finding, Manifest
from tidemill.project.definitions import python_files_in
from tidemill.project.reading import SUFFIXES, Reader, shown
from tidemill.text import some


def read(paths: Sequence[str]) -> tuple[list[Manifest], list[Finding]]:
    """Tidemill's objects in these files and folders (`-` is standard input), and what kept any from being read.

    Reading a Python file runs it, so it has to be named: those in a folder are passed over.
    """
    with Reader() as reader:
        for path in dict.fromkeys(_files(paths)):
            reader.read(path)
    folders = (Path(path) for path in paths if path != "-" and Path(path).is_dir())
    python = {file for folder in folders if any(folder.rglob("*.py")) for file in python_files_in(folder).workflows}
    if unread := sorted(map(shown, python - reader.imported)):
        note(f"Did not read {some(unread, 10)}: this command runs a Python file only if you name that file.")
    return reader.manifests, reader.findings


def _files(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if path == "-" or not (folder := Path(path)).is_dir():
            yield path
            continue
        for file in sorted(folder.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
            if file.suffix.lower() in SUFFIXES and not hidden and file.is_file():
                yield str(file)

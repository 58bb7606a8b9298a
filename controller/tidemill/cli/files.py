"""Reading the files and folders that a command is given."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tidemill.manifests.objects import Finding, Manifest
from tidemill.project.reading import SUFFIXES, Reader


def read(paths: Iterable[str]) -> tuple[list[Manifest], list[Finding]]:
    """Tidemill's objects in these files and folders (`-` is standard input), and what kept any from being read.

    Reading a Python file runs it, so it has to be named: those in a folder are passed over.
    """
    with Reader() as reader:
        for path in dict.fromkeys(_files(paths)):
            reader.read(path)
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

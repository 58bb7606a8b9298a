"""Reading the files and folders that a command is given."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tidemill.manifests import loader
from tidemill.manifests.objects import Finding, Manifest, recognise

SUFFIXES = (".yaml", ".yml", ".json")


def read(paths: Iterable[str]) -> tuple[list[Manifest], list[Finding]]:
    """Tidemill's objects in these files and folders (`-` is standard input), and what kept any from being read."""
    manifests, findings = [], []
    for path in dict.fromkeys(_files(paths)):
        file = "<stdin>" if path == "-" else path
        try:
            ours, remarks = recognise(file, _load(path))
        except loader.Unreadable as error:
            findings.append(Finding(file, error.line, "", str(error)))
        except OSError as error:
            findings.append(Finding(file, 1, "", f"cannot be read: {error.strerror}"))
        else:
            manifests += ours
            findings += remarks
    return manifests, findings


def is_python(path: str) -> bool:
    """Reading such a file runs it, so it has to be named: those in a folder are passed over."""
    return path.lower().endswith(".py")


def _load(path: str) -> loader.Loaded:
    if is_python(path):
        from tidemill.sdk import loading

        return loader.Loaded(loading.load(path), [])
    with sys.stdin.buffer if path == "-" else Path(path).open("rb") as source:
        return loader.load(source)


def _files(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if path == "-" or not (folder := Path(path)).is_dir():
            yield path
            continue
        for file in sorted(folder.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
            if file.suffix.lower() in SUFFIXES and not hidden and file.is_file():
                yield str(file)

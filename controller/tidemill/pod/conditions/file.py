"""A file exists."""

import glob
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from stat import S_ISDIR
from typing import Any

from tidemill.pod.globs import alternatives, literal_start
from tidemill.pod.outcome import Failure
from tidemill.pod.quiet import Entry, match_when_quiet


def check(pattern: str, quiet_for: float, listing: str = "", needs_file: bool = False) -> dict[str, Any]:
    if not pattern.startswith("/"):
        raise Failure(f"the path {pattern!r} should start with /, and lie under one of the task's mounts")
    try:
        matches = (match for each in alternatives(pattern) for match in _matches(each, needs_file))
        first = next(matches, None)
        entries = _entries(chain([first] if first else [], matches))
        return match_when_quiet(first, entries, pattern, quiet_for, listing, exact_dates=True)
    except PermissionError as error:
        raise Failure(
            f"user {os.getuid()} may not read {error.filename}; set runAsUser or fsGroup in the task's podTemplate"
        ) from None


def _matches(pattern: str, needs_file: bool) -> Iterator[str]:
    # Pathlib's glob would match hidden files, which is what half-written ones often are.
    for match in glob.iglob(pattern, recursive=True):  # noqa: PTH207
        # As in an object store, these endings ask for what lies in a folder.
        if _holds_a_file(match) if needs_file or pattern.endswith(("/", "/**", "/**/*")) else Path(match).exists():
            yield match
    # A glob finds nothing in a folder that it may not read, which must not pass for "not yet".
    start, is_whole = literal_start(pattern)
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_whole and not start.endswith("/"):
            Path(start).stat()
        else:
            os.scandir(start.rpartition("/")[0] or "/").close()


def _holds_a_file(top: str) -> bool:
    below = glob.iglob(f"{glob.escape(top)}/**", recursive=True)  # noqa: PTH207
    return any(Path(path).is_file() for path in chain([top], below))


def _entries(matches: Iterator[str]) -> Iterator[Entry]:
    """The matches, all that lies below them, and the folders above them."""
    seen, above = set[str](), set[Path]()
    for match in matches:
        for path in () if (top := match.rstrip("/") or "/") in seen else chain([top], _below(top)):
            seen.add(path)
            with suppress(FileNotFoundError):
                yield _entry(path)
        folder = Path(match)
        while (folder := folder.parent) not in above:
            above.add(folder)
            with suppress(FileNotFoundError):
                yield _arrival(folder)


def _entry(path: str) -> Entry:
    link, target = Path(path).lstat(), Path(path).stat()
    # A copy may keep any mtime, even a future one, but nobody can set the ctime.
    written = target.st_mtime if target.st_mtime <= time.time() else 0
    version = None if S_ISDIR(target.st_mode) else (target.st_size, target.st_mtime_ns)
    return Entry(path, version, max(link.st_ctime, target.st_ctime, written))


def _arrival(folder: Path) -> Entry:
    """Moving a folder changes only its own ctime. A file that comes or goes in it changes its mtime too."""
    found = folder.lstat()
    moved = folder.is_symlink() or (found.st_ctime_ns != found.st_mtime_ns and not os.path.ismount(folder))
    return Entry(str(folder), None, found.st_ctime if moved else 0)


def _below(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        yield from (f"{folder.rstrip('/')}/{name}" for name in (*folders, *files))

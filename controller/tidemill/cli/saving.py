"""Writing a task's files into a folder on this machine."""

import os
import secrets
from collections.abc import AsyncIterable, Iterable
from pathlib import Path, PurePath
from typing import BinaryIO

import click

from tidemill.client.files import TaskFile
from tidemill.runner.archive import ArchiveError, check_name
from tidemill.text import one_line, some


def check_places(files: Iterable[TaskFile], folder: Path, *, replace: bool) -> None:
    """Before anything is written, so that a refusal leaves the folder as it was."""
    taken = [file.path for file in files if os.path.lexists(_place(file, folder))]
    if taken and not replace:
        raise click.ClickException(
            one_line(f"{folder} already has {some(taken)}; choose another folder, or add --force")
        )


async def save(pieces: AsyncIterable[tuple[TaskFile, memoryview]], folder: Path, *, replace: bool) -> None:
    """A file gets its name only once it is whole."""
    part: BinaryIO | None = None
    left, place = 0, folder
    try:
        async for file, piece in pieces:
            if part is None:
                place, left = _place(file, folder), file.stored.size
                place.parent.mkdir(parents=True, exist_ok=True)
                part = _create(place.with_name(f".{secrets.token_hex(8)}.part"), file.stored.is_executable)
            left -= part.write(piece)
            if not left:
                part.close()
                # Two names may be one on a disk that ignores case.
                if not replace and os.path.lexists(place):
                    raise click.ClickException(one_line(f"{place} exists already"))
                Path(part.name).replace(place)
                part = None
    except OSError as error:
        raise click.ClickException(one_line(f"cannot write {place}: {error.strerror}")) from None
    finally:
        if part:
            Path(part.name).unlink(missing_ok=True)
            part.close()


def _create(path: Path, is_executable: bool) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o777 if is_executable else 0o666))


def _place(file: TaskFile, folder: Path) -> Path:
    """The server checks names too, but whoever can edit a StoreKey chooses the server."""
    try:
        check_name(file.path)
    except ArchiveError as error:
        raise click.ClickException(str(error)) from None
    path = PurePath(file.path)
    if path.anchor or list(path.parts) != file.path.split("/") or (os.name == "nt" and ":" in file.path):
        raise click.ClickException(f"the name {file.path!r} is not a plain path on this system")
    for parent in path.parents[:-1]:
        if os.path.islink(folder / parent):  # noqa: PTH114  # Path.is_symlink raises for a name that is too long
            raise click.ClickException(one_line(f"{folder / parent} is a link, and may lead out of {folder}"))
    return folder / path

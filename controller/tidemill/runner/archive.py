"""The one format of code, environments and files: a plain tar of regular files and folders.

Names are in order, and each folder comes before what it holds, so a reader checks an archive with no memory of it.
There are no times and no owners, so the same tree gives the same bytes.
"""

import os
import re
import stat
import tarfile
from typing import Any, Iterable, Iterator  # noqa: UP035

MAX_ENTRIES = 200_000
MAX_NAME_BYTES = 1024
CHUNK_BYTES = 1024 * 1024

_BLOCK = tarfile.BLOCKSIZE


class ArchiveError(ValueError):
    """What cannot be packed, or is no valid archive. The message names the place."""


class Entry:
    def __init__(self, name: str, size: int, is_folder: bool, is_executable: bool, offset: int = 0) -> None:
        self.name = name
        self.size = size
        self.is_folder = is_folder
        self.is_executable = is_executable
        self.offset = offset
        """Where its content begins in the archive that it was read from."""

    @property
    def mode(self) -> int:
        return 0o755 if self.is_folder or self.is_executable else 0o644

    def header(self) -> bytes:
        info = tarfile.TarInfo(self.name)
        info.type, info.size, info.mode = tarfile.DIRTYPE if self.is_folder else tarfile.REGTYPE, self.size, self.mode
        return info.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")


def around(file: Entry) -> tuple[bytes, bytes]:
    """What goes before and after a file's content in an archive of that file alone."""
    folders = [Entry(file.name[: slash.start()], 0, True, False) for slash in re.finditer("/", file.name)]
    return b"".join(each.header() for each in (*folders, file)), bytes(-file.size % _BLOCK + 2 * _BLOCK)


def check_name(name: str) -> None:
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", name):
        raise ArchiveError(f"the name {name[:200]!a} has a control character, or is not UTF-8")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ArchiveError(f"the name {name[:200]!r}... is longer than {MAX_NAME_BYTES:,} bytes")
    if {"", ".", ".."} & set(name.split("/")):
        raise ArchiveError(f"the name {name!r} is not a plain path inside the folder")


def members_of(root: Any, prefix: str = "") -> dict[str, str]:
    """The path of all that lies in a folder, by `prefix` and its name there. No link is followed."""
    members, waiting = {}, [(os.fspath(root), prefix)]
    while waiting:
        folder, start = waiting.pop()
        for found in os.scandir(folder):
            # Names are UTF-8 whatever the image's locale is.
            name = start + os.fsencode(found.name).decode("utf-8", "surrogateescape")
            check_name(name)
            members[name] = found.path
            _check_count(len(members))
            if found.is_dir(follow_symlinks=False):
                waiting.append((found.path, name + "/"))
    return members


def pack(root: Any, names: Any = None) -> "Packed":
    """All of a folder, or only these names in it."""
    return Packed(members_of(root) if names is None else {name: os.path.join(root, name) for name in names})


class Packed:
    """An archive of these paths by their names, which is read from them each time that it is iterated."""

    def __init__(self, members: dict[str, str]) -> None:
        found = {}
        for name, path in members.items():
            check_name(name)
            found[name] = os.lstat(path)
            if not (stat.S_ISREG(found[name].st_mode) or stat.S_ISDIR(found[name].st_mode)):
                kind = "a link" if stat.S_ISLNK(found[name].st_mode) else "a pipe, a socket or a device"
                raise ArchiveError(f"{name} is {kind}, and only files and folders are kept")
        folders = {name[: slash.start()] for name in members for slash in re.finditer("/", name)}
        self._members, self._found = members, found
        self.entries = []
        for name in sorted({*members, *folders}, key=lambda name: name.split("/")):
            if name in folders or stat.S_ISDIR(found[name].st_mode):
                self.entries.append(Entry(name, 0, True, False))
            else:
                self.entries.append(Entry(name, found[name].st_size, False, bool(found[name].st_mode & stat.S_IXUSR)))
        _check_count(len(self.entries))
        self.size = sum(len(each.header()) + each.size + -each.size % _BLOCK for each in self.entries) + 2 * _BLOCK

    def __iter__(self) -> Iterator[bytes]:
        held = bytearray()
        for piece in self._pieces():
            if not held and len(piece) == CHUNK_BYTES:
                yield piece
                continue
            held += piece
            if len(held) >= CHUNK_BYTES:
                yield bytes(held)
                held.clear()
        if held:
            yield bytes(held)

    def _pieces(self) -> Iterator[bytes]:
        for entry in self.entries:
            yield entry.header()
            if entry.size:
                yield from self._content(entry)
                yield bytes(-entry.size % _BLOCK)
        yield bytes(2 * _BLOCK)

    def _content(self, entry: Entry) -> Iterator[bytes]:
        changed = ArchiveError(f"{entry.name} changed while it was read")
        try:
            with open(self._members[entry.name], "rb", buffering=0, opener=_open_without_waiting) as file:
                if not os.path.samestat(os.fstat(file.fileno()), self._found[entry.name]):
                    raise changed
                left = entry.size
                while left:
                    piece = file.read(min(left, CHUNK_BYTES))
                    if not piece:
                        raise changed
                    left -= len(piece)
                    yield piece
                if file.read(1):
                    raise changed
        except OSError as error:
            raise ArchiveError(f"{entry.name} cannot be read: {error.strerror}") from None


def _open_without_waiting(path: str, flags: int) -> int:
    """A pipe may have taken the file's place."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise ArchiveError(f"there are more than {MAX_ENTRIES:,} files and folders; put small files into one")


class Reader:
    """Checks an archive that arrives in chunks of any size."""

    def __init__(self) -> None:
        self._held = b""
        self._position = self._count = self._left = self._padding = self._long_name_bytes = 0
        self._long_name = ""
        self._entry = Entry("", 0, True, False)
        self._ended = False

    def feed(self, chunk: bytes) -> list[tuple[Entry, memoryview]]:
        """Each entry that begins, with an empty piece, and then with each piece of its content."""
        rest, pieces = memoryview(chunk), []
        while rest:
            wanted = self._left or self._padding or (self._long_name_bytes or _BLOCK) - len(self._held)
            piece, rest = rest[:wanted], rest[wanted:]
            self._position += len(piece)
            if self._left:
                self._left -= len(piece)
                pieces.append((self._entry, piece))
            elif self._padding:
                self._padding -= len(piece)
            else:
                self._held += piece
                if len(piece) == wanted:
                    block, self._held = self._held, b""
                    if self._begins_entry(block):
                        pieces.append((self._entry, piece[:0]))
        return pieces

    def close(self) -> None:
        if not self._ended:
            raise ArchiveError("the archive is cut short")

    def _begins_entry(self, block: bytes) -> bool:
        if self._long_name_bytes:
            self._long_name = block.rstrip(b"\0").decode("utf-8", "surrogateescape")
            self._padding, self._long_name_bytes = -len(block) % _BLOCK, 0
            return False
        if block == bytes(_BLOCK):
            self._ended = True
            return False
        try:
            info = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            raise ArchiveError("this is not a plain tar archive") from None
        if self._ended:
            raise ArchiveError("the archive goes on after its end")
        if info.type == tarfile.GNUTYPE_LONGNAME and not self._long_name and 0 < info.size <= 2 * MAX_NAME_BYTES:
            self._long_name_bytes = info.size
            return False
        name, self._long_name = self._long_name or info.name, ""
        name = name.rstrip("/") if info.isdir() else name
        check_name(name)
        if info.type not in (tarfile.REGTYPE, tarfile.DIRTYPE) or info.size < 0 or (info.isdir() and info.size):
            raise ArchiveError(f"{name} is neither a plain file nor a folder")
        parts, last = name.split("/"), self._entry.name.split("/")
        if parts <= last or parts[:-1] != (last if self._entry.is_folder else last[:-1])[: len(parts) - 1]:
            raise ArchiveError(f"{name} is repeated, is out of order, or does not follow its folder")
        self._count += 1
        _check_count(self._count)
        self._entry = Entry(name, info.size, info.isdir(), bool(info.mode & stat.S_IXUSR), self._position)
        self._left, self._padding = info.size, -info.size % _BLOCK
        return True


def read(chunks: Iterable[bytes]) -> Iterator[tuple[Entry, memoryview]]:
    """All that a `Reader` makes of a whole archive."""
    reader = Reader()
    for chunk in chunks:
        yield from reader.feed(chunk)
    reader.close()


def chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def unpack(chunks: Iterable[bytes], folder: Any) -> None:
    """Nothing that exists is replaced or entered, so a link in `folder` leads nowhere."""
    os.makedirs(folder, exist_ok=True)
    file: Any = None
    try:
        for entry, piece in read(chunks):
            if piece:
                file.write(piece)
                continue
            if file:
                file.close()
            path = os.path.join(folder, os.fsdecode(entry.name.encode()))
            if os.sep != "/" and re.search(r"[\\:]", entry.name):
                raise ArchiveError(f"the name {entry.name!r} is not a plain path on this system")
            if entry.is_folder:
                os.mkdir(path)
            else:
                mode = 0o777 if entry.is_executable else 0o666
                file = open(path, "xb", opener=lambda path, flags: os.open(path, flags, mode))  # noqa: B023, SIM115
    finally:
        if file:
            file.close()

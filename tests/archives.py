"""Archives for tests: well-formed ones from a dict, and the malformed ones that must be refused."""

import hashlib
import io
import tarfile
import tempfile
from pathlib import Path

from tidemill.runner.archive import pack
from tidemill.store.archives import files_key, pinned_key
from tidemill.store.uploads import Upload


def archive_of(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)
        return b"".join(pack(folder))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


async def in_chunks(data, size=100_000):
    for start in range(0, len(data), size):
        yield data[start : start + size]


def code_upload(data):
    return Upload(pinned_key("code", sha256(data)), len(data), in_chunks(data), sha256(data))


def files_upload(attempt, data, pod="pod"):
    return Upload(files_key(attempt), len(data), in_chunks(data), attempt=attempt, pod_uid=pod)


def _header(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf(tarfile.GNU_FORMAT)


def _gzipped():
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("a"))
    return out.getvalue().ljust(1024, b"\0")


_END = bytes(1024)
# Each with words of its refusal.
MALFORMED = {
    "a parent": (_header("../a") + _END, "not a plain path"),
    "a parent further in": (_header("a", type=tarfile.DIRTYPE) + _header("a/../../b") + _END, "not a plain path"),
    "a long name with a parent": (_header("a" * 200 + "/../b") + _END, "not a plain path"),
    "an absolute path": (_header("/tmp/a") + _END, "not a plain path"),
    "a control character": (_header("a\x1b[2J") + _END, "control character"),
    "a symbolic link": (_header("a", type=tarfile.SYMTYPE, linkname="..") + _END, "neither a plain file"),
    "a hard link": (_header("a", type=tarfile.LNKTYPE, linkname="b") + _END, "neither a plain file"),
    "a device": (_header("a", type=tarfile.CHRTYPE) + _END, "neither a plain file"),
    "a sparse file": (_header("a", type=tarfile.GNUTYPE_SPARSE) + _END, "neither a plain file"),
    "a name twice": (_header("a") * 2 + _END, "repeated"),
    "a file as a folder": (_header("a") + _header("a/b") + _END, "does not follow its folder"),
    "a file that claims a petabyte": (_header("a", size=2**50) + _END, "cut short"),
    "no end": (_header("a"), "cut short"),
    "more after its end": (_END + _header("a") + _END, "after its end"),
    "compression": (_gzipped(), "not a plain tar"),
}

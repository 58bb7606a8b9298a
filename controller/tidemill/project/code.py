"""A project's code as one archive."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tidemill.api.limits import MAX_CODE_BYTES
from tidemill.project import credentials
from tidemill.project.errors import ProjectError, TooLarge
from tidemill.project.project import Project
from tidemill.project.tree import Tree
from tidemill.runner import sdk_in_pod
from tidemill.runner.archive import ArchiveError, Packed
from tidemill.text import size_in_words

_SDK = "tidemill/__init__.py"
_LARGEST_NAMED = 5


@dataclass(frozen=True)
class Code:
    sha256: str
    data: bytes
    names: frozenset[str]
    left_out: dict[str, str]
    """By name, why."""


def pack(tree: Tree) -> Code:
    """Raises `ProjectError`."""
    left_out = dict(tree.left_out)
    try:
        for name, path in tree.files.items():
            if what := credentials.by_name(name) or credentials.by_name(path.relative_to(tree.root).as_posix()):
                left_out[name] = what
        files = {name: path for name, path in tree.files.items() if name not in left_out}
        _check_size(sizes := {name: path.stat().st_size for name, path in files.items()}, sum(sizes.values()))
        for name, path in files.items():
            if what := credentials.by_content(name, path.read_bytes()):
                left_out[name] = what
        members = {name: str(path) for name, path in files.items() if name not in left_out}
        packed = Packed(members | _sdk(members))
        _check_size(sizes, packed.size)
        data = b"".join(packed)
    except ArchiveError as error:
        raise ProjectError(f"the code cannot be packed: {error}") from None
    except OSError as error:
        raise ProjectError(f"{error.filename} cannot be read: {error.strerror}") from None
    return Code(hashlib.sha256(data).hexdigest(), data, frozenset(members), dict(sorted(left_out.items())))


def _sdk(members: dict[str, str]) -> dict[str, str]:
    if not any(name.endswith(".py") for name in members):
        return {}
    if taken := next((name for name in (_SDK, "tidemill", "tidemill.py") if name in members), None):
        raise ProjectError(f"{taken} would hide the package tidemill from tasks; rename it")
    return {_SDK: str(Path(sdk_in_pod.__file__).resolve())}


def _check_size(sizes: dict[str, int], total: int) -> None:
    if total > MAX_CODE_BYTES:
        error = TooLarge(
            f"the code is {size_in_words(total)}, and the limit is {size_in_words(MAX_CODE_BYTES)}. "
            "List what tasks do not need in .gitignore or .tidemillignore. The largest files are:"
        )
        for name in sorted(sizes, key=lambda name: -sizes[name])[:_LARGEST_NAMED]:
            error.add_note(f"{name} ({size_in_words(sizes[name])})")
        raise error


def commit_of(project: Project) -> str | None:
    """With `-dirty` if the project's files differ from it."""
    if not project.repository or not shutil.which("git"):
        return None
    words = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "."]
    lines = subprocess.run(words, cwd=project.root, capture_output=True, check=False).stdout.splitlines()
    if not lines or not (commit := lines[0].split()[-1].decode()).isalnum():
        return None
    return commit if all(line.startswith(b"#") for line in lines) else f"{commit}-dirty"

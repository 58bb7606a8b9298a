"""Keeping Airflow's exports out of a project's code."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from tidemill.airflow_import.exports import ExportError, Exports, read_exports
from tidemill.project.tree import Tree

_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".bak", "")
_NAMED_AS_EXPORT = re.compile(r"(?:.*[-_.])?(?:variables|connections)(?:[-_.].*)?", re.IGNORECASE)
_ENOUGH_NAMES = 3
_EXPORT = "an export of Airflow's Variables or connections"


def leave_out_exports(tree: Tree, given: Collection[Path], known: Exports, read_by_dags: Collection[Path]) -> None:
    """A later deployment gives no `--variables`, so a file is also told by its name, or by what the Secrets hold.

    In the folders that are `read_by_dags`, a name alone does not count: a DAG may have a `variables.json` of its own.
    """
    given_files = {each.resolve() for each in given}
    for name, path in list(tree.files.items()):
        is_data = path.suffix.lower() in _DATA_SUFFIXES
        is_named = is_data and bool(path.suffix and _NAMED_AS_EXPORT.fullmatch(path.stem))
        is_read = path.parent != tree.root and any(map(path.is_relative_to, read_by_dags))
        if path in given_files or (is_named and not is_read) or (is_data and _holds(path, known, is_named=is_named)):
            del tree.files[name]
            tree.left_out[name] = _EXPORT


def _holds(path: Path, known: Exports, *, is_named: bool) -> bool:
    if names := [*known.variables, *known.connections]:
        with path.open("rb") as file:
            start = file.read(4096).replace(b"\0", b"")
        # Parsing every data file of a project would be slow.
        if not any(name.encode() in start for name in names):
            return False
        with suppress(ExportError):
            if _is_export_of(read_exports([path]).variables, known.variables, is_named=is_named):
                return True
            return _is_export_of(read_exports((), [path]).connections, known.connections, is_named=True)
    return False


def _is_export_of(entries: Mapping[str, str], known: Mapping[str, str], *, is_named: bool) -> bool:
    """Another environment's export has the same names, and other values."""
    shared = entries.keys() & known.keys()
    if 2 * len(shared) <= len(entries) or len(shared) < min(_ENOUGH_NAMES, len(known)):
        return False
    return is_named or any(entries[name] == known[name] for name in shared)

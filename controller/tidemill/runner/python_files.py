"""Python values that travel as a task's files: a path, a table, and whatever is too large for an output.

Only a task that moves files has this module in its runner, where `extend` lays it over the plain values. A value's
mark names its run, and what templates see of it is its path, which is the same in every task of that run.
"""

import json
import os
import sys
from typing import Any

from tidemill.runner.python_values import PYTHON_TYPE, CannotTravel, _is, _rebuilt, _taken_apart, decode, encode

FILE_KINDS = ("file", "table", "large")
LARGE_RESULT = "large-result"
OUTPUT_BYTES = 256 * 1024

# Of a dict that is too large, members up to this size stay where templates can read them.
_SMALL_BYTES = 4096
_SERIES = "__series__"
_plain_taken_apart, _plain_rebuilt, _plain_encode = _taken_apart, _rebuilt, encode
_kept: dict[Any, Any] = {}
_last_numbers: dict[str, int] = {}


def _settings() -> Any:
    return json.loads(os.environ["TIDEMILL_TRANSFER"])


def _is_within(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + "/").startswith(os.path.realpath(folder).rstrip("/") + "/")


def _free_path(name: str) -> str:
    """A path among the task's files that ends in `name`. A second of that name goes in the folder 2."""
    folder = _settings()["files"]
    while os.path.lexists(os.path.join(folder, name)) or os.path.isfile(folder):
        _last_numbers[name] = _last_numbers.get(name, 1) + 1
        folder = os.path.join(_settings()["files"], str(_last_numbers[name]))
    os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, name)


def _link_or_copy(source: str, target: str) -> None:
    import shutil

    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def _keep_path(value: Any) -> Any:
    import shutil

    settings, path = _settings(), os.path.realpath(value)
    is_shared = any(_is_within(path, mount) or _is_within(mount, path) for mount in settings["shared"])
    if is_shared or not os.path.exists(path):
        return None
    if _is_within(path, settings["files"]):
        inside = os.path.relpath(path, os.path.realpath(settings["files"]))
        return ["file"], os.path.normpath(os.path.join(settings["files"], inside))
    if _is_within(settings["files"], path) or not (os.path.isdir(path) or os.path.isfile(path)):
        raise CannotTravel(f"the result has the path {path}, which is no plain file, or holds the task's own files")
    target = _free_path(os.path.basename(os.path.abspath(value)))
    if os.path.isdir(path):
        shutil.copytree(path, target, symlinks=True, copy_function=_link_or_copy)
    else:
        _link_or_copy(path, target)
    return ["file"], target


def _keep_table(value: Any) -> Any:
    for library, shapes in (
        ("pandas", "DataFrame Series"),
        ("polars", "DataFrame Series LazyFrame"),
        ("pyarrow", "Table RecordBatch"),
    ):
        for shape in shapes.split():
            if _is(value, library, shape):
                path = _free_path("table.parquet")
                try:
                    return ["table", library, shape, *_write_table(value, library, shape, path)], path
                except ImportError as error:
                    raise _needs(library, error) from None
                except Exception as error:
                    raise CannotTravel(
                        f"the result has a {library} {shape} that Parquet cannot hold: {error}"
                    ) from None
    return None


def _write_table(value: Any, library: str, shape: str, path: str) -> list[Any]:
    """Returns what else it takes to rebuild the value."""
    if library == "pyarrow":
        import importlib

        table = value if shape == "Table" else sys.modules["pyarrow"].Table.from_batches([value])
        importlib.import_module("pyarrow.parquet").write_table(table, path)
    elif library == "polars":
        (value.to_frame() if shape == "Series" else value).lazy().collect().write_parquet(path)
    elif shape == "Series":
        value.to_frame(value.name if isinstance(value.name, str) else _SERIES).to_parquet(path)
        return [value.name]
    elif all(isinstance(label, str) for label in value.columns) and value.columns.is_unique:
        value.to_parquet(path)
    else:
        # Parquet's columns have distinct names of text.
        value.set_axis([f"{at}: {label}" for at, label in enumerate(value.columns)], axis=1).to_parquet(path)
        return [list(value.columns), list(value.columns.names)]
    return []


def _read_table(path: str, library: str, shape: str, *details: Any) -> Any:
    import importlib

    if library == "pyarrow":
        table = importlib.import_module("pyarrow.parquet").ParquetFile(path).read()
        if shape == "Table":
            return table
        columns = [column.combine_chunks() for column in table.columns]
        return sys.modules["pyarrow"].RecordBatch.from_arrays(columns, schema=table.schema)
    module = importlib.import_module(library)
    table = module.read_parquet(path)
    if library == "polars":
        return table.to_series() if shape == "Series" else table.lazy() if shape == "LazyFrame" else table
    if shape == "Series":
        table = table.iloc[:, 0]
        table.name = details[0]
    elif details:
        table.columns = module.Index(details[0]).set_names(details[1])
    return table


def _needs(library: str, error: ImportError) -> CannotTravel:
    both = "pandas and pyarrow" if library == "pandas" else library
    return CannotTravel(
        f"a {library} table goes between tasks as Parquet, for which both tasks need {both} among their packages"
        f" ({str(error).splitlines()[0][:200]})"
    )


class _Large:
    def __init__(self, text: str) -> None:
        self.path = _free_path(f"{LARGE_RESULT}.json")
        with open(self.path, "w", encoding="utf-8") as file:
            file.write(text)


def _taken_apart_with_files(value: Any) -> tuple[list[Any], Any]:
    if type(value) in (str, int, float, bool, list, dict, tuple, type(None)):
        return _plain_taken_apart(value)
    if id(value) not in _kept:
        keep = _keep_path if _is(value, "pathlib", "Path") else _keep_table
        kept = (["large"], value.path) if isinstance(value, _Large) else keep(value)
        if not kept:
            return _plain_taken_apart(value)
        # The value is held, so that no other gets its id.
        _kept[id(value)] = [kept[0][0], _settings()["run"], *kept[0][1:]], kept[1], value
    return _kept[id(value)][0], _kept[id(value)][1]


def _encode_result(value: Any, place: str = "", depth: int = 0) -> str:
    """Only the whole result has no place."""
    text = _plain_encode(value, place or "result", depth)
    if place or len(text.encode()) <= OUTPUT_BYTES:
        return text
    if type(value) is dict:
        texts = {key: _plain_encode(member) for key, member in value.items()}
        large = [key for key in texts if len(texts[key]) > _SMALL_BYTES]
        rest = _plain_encode({key: " " * 400 if len(texts[key]) > _SMALL_BYTES else value[key] for key in value})
        if len(rest.encode()) <= OUTPUT_BYTES:
            return _plain_encode({**value, **{key: _Large(texts[key]) for key in large}})
    return _plain_encode(_Large(text))


def _rebuilt_with_files(marked: dict[str, Any]) -> Any:
    if list(marked) != [PYTHON_TYPE, "value"] or marked[PYTHON_TYPE][0] not in FILE_KINDS:
        return _plain_rebuilt(marked)
    (kind, _, *details), path = marked.values()
    if not os.path.exists(path):
        raise CannotTravel(
            f"an argument is the file {path}, which its task no longer has; rerun that task and this one"
        )
    if kind == "file":
        return __import__("pathlib").Path(path)
    if kind == "large":
        with open(path, encoding="utf-8") as file:
            return decode(file.read())
    try:
        return _read_table(path, *details)
    except ImportError as error:
        raise _needs(details[0], error) from None


def _argument_in_parts(variable: str) -> Any:
    """Linux limits a variable to half of what an output may be."""
    parts = [os.environ[variable]]
    while f"TIDEMILL_PART_{len(parts)}_{variable}" in os.environ:
        parts.append(os.environ[f"TIDEMILL_PART_{len(parts)}_{variable}"])
    return decode("".join(parts))


def extend(runner: dict[str, Any]) -> None:
    """`runner` holds the names of all the runner's modules, which travel as one program."""
    runner.update(_rebuilt=_rebuilt_with_files, argument=_argument_in_parts)
    if "files" in _settings():
        runner.update(_taken_apart=_taken_apart_with_files, encode=_encode_result)

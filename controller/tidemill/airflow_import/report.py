"""The report by DAG."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from tidemill.airflow_import.convert import Imported, Result
from tidemill.airflow_import.scope import Level
from tidemill.api.base import Json
from tidemill.text import counted, some


def as_lines(imported: Sequence[Imported], failures: Mapping[str, str]) -> Iterator[str]:
    for each in imported:
        yield f"{each.dag} -> {each.workflow['metadata']['name']}: {each.result}"
        tasks: dict[tuple[Level, str], list[str]] = {}
        for note in sorted(each.notes, key=lambda note: get_args(Level).index(note.level)):
            tasks.setdefault((note.level, note.text), []).extend(filter(None, [note.task]))
        for (level, text), names in tasks.items():
            yield f"  {level}{f' ({some(names)})' if names else ''}: {text}"
    for file, error in failures.items():
        yield f"{file}: not loaded: {_cause(error)}"
    counts = Counter(each.result for each in imported)
    totals = ", ".join(f"{result} {counts[result]}" for result in get_args(Result))
    unloaded = f" {counted(len(failures), 'file')} did not load." if failures else ""
    yield f"{counted(len(imported), 'DAG')}: {totals}.{unloaded} Workflows start suspended."


def as_data(imported: Sequence[Imported], failures: Mapping[str, str]) -> Json:
    dags = [
        {
            "dag": each.dag,
            "file": each.file,
            "workflow": each.workflow["metadata"]["name"],
            "result": each.result,
            "notes": [note._asdict() for note in each.notes],
        }
        for each in imported
    ]
    return {"dags": dags, "notLoaded": {file: _cause(error) for file, error in failures.items()}}


def _cause(error: str) -> str:
    """The exception, without the traceback before it."""
    lines = error.strip().splitlines()
    last_frame = max((at for at, line in enumerate(lines) if line.startswith("  ")), default=-1)
    return " ".join(lines[last_frame + 1 :] or lines[-1:])[:300]

"""The report by DAG."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from tidemill.airflow_import.convert import Imported, Result
from tidemill.airflow_import.importer import Conversion
from tidemill.airflow_import.scope import Level
from tidemill.api.base import Json
from tidemill.text import counted, one_line, some


def as_lines(conversion: Conversion) -> Iterator[str]:
    imported, failures = conversion.imported, conversion.failures
    for each in imported:
        yield f"{each.dag} -> {each.workflow['metadata']['name']}: {each.result}{_share(each)}"
        tasks: dict[tuple[Level, str], list[str]] = {}
        for note in sorted(each.notes, key=lambda note: get_args(Level).index(note.level)):
            tasks.setdefault((note.level, note.text), []).extend(filter(None, [note.task]))
        for (level, text), names in tasks.items():
            yield f"  {level}{f' ({some(names)})' if names else ''}: {text}"
    for file, error in failures.items():
        yield f"{file}: not loaded: {one_line(error)}"
    counts = Counter(each.result for each in imported)
    totals = ", ".join(f"{result} {counts[result]}" for result in get_args(Result))
    unloaded = f" {counted(len(failures), 'file')} did not load." if failures else ""
    yield f"{counted(len(imported), 'DAG')}: {totals}.{unloaded} Workflows start suspended."


def as_data(conversion: Conversion) -> Json:
    dags = [
        {
            "dag": each.dag,
            "file": each.file,
            "workflow": each.workflow["metadata"]["name"],
            "result": each.result,
            "notes": [note._asdict() for note in each.notes],
        }
        for each in conversion.imported
    ]
    return {"dags": dags, "notLoaded": {file: one_line(error) for file, error in conversion.failures.items()}}


def _share(imported: Imported) -> str:
    tasks = imported.workflow["spec"]["tasks"]
    wrapped = sum("airflow" in each for each in tasks)
    return f"; Airflow runs {wrapped} of its {counted(len(tasks), 'task')}" if wrapped else ""

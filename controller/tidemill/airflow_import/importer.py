"""From a folder of DAG files to manifests and a report. A file or a DAG that goes wrong harms only itself."""

from collections.abc import Iterator
from dataclasses import dataclass

from tidemill.airflow_import import loading
from tidemill.airflow_import.convert import Imported, convert
from tidemill.airflow_import.loading import Source
from tidemill.airflow_import.reads import Reads
from tidemill.airflow_import.scope import DagFile, Options
from tidemill.airflow_import.user_code import UserCode
from tidemill.api.base import Json

_LONGEST_CAUSE = 300


@dataclass(frozen=True)
class Conversion:
    version: str
    """Of the Airflow that loaded the files."""
    packages: dict[str, str]
    """The versions of that Airflow's distributions, providers included."""
    shared: list[Json]
    """The Datasets and Pools."""
    imported: list[Imported]
    failures: dict[str, str]
    """Why a file, or a DAG in it, gave no workflow."""
    environment: list[str]
    """The variables of this machine that the files read while they load, and so need in their pods too."""

    @property
    def manifests(self) -> list[Json]:
        return [*self.shared, *(each.workflow for each in self.imported)]

    @property
    def needs_work(self) -> bool:
        return bool(self.failures) or any(each.result == "needs work" for each in self.imported)


def import_dags(source: Source, options: Options) -> Conversion:
    """Raises `LoadError`."""
    dump, code = loading.load(source), UserCode(source.import_path)
    files = [DagFile(each, dump, source, options, Reads(each.reads, source), code) for each in dump.files]
    shared, imported, unconverted = convert(files)
    if not imported and not unconverted and not any(_failures(files)):
        raise loading.LoadError(f"Airflow {dump.version} found no DAG in {source.dags}")
    failures = dict(sorted((*_failures(files), *unconverted.items())))
    environment = sorted({name for each in imported for name in each.environment})
    return Conversion(dump.version, dump.packages, shared, imported, failures, environment)


def _failures(files: list[DagFile]) -> Iterator[tuple[str, str]]:
    for file in files:
        found, reads = file.found, file.reads
        if found.error:
            cause = reads.hide(_exception(found.error))[:_LONGEST_CAUSE]
            unanswered = "; ".join(reads.unanswered(has_failed=True))
            yield found.path, f"{unanswered} ({cause})" if unanswered else cause
        for name, error in found.unreadable.items():
            yield f"{found.path} ({name})", reads.hide(error)[:_LONGEST_CAUSE]


def _exception(error: str) -> str:
    """Without the traceback before it."""
    lines = error.strip().splitlines()
    last_frame = max((at for at, line in enumerate(lines) if line.startswith("  ")), default=-1)
    return "\n".join(lines[last_frame + 1 :] or lines[-1:])

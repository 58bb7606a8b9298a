"""What follows from the Variables, connections and environment that a DAG file read while it loaded."""

import re
from collections.abc import Iterator, Sequence

from tidemill.airflow_import.dump import Read
from tidemill.airflow_import.exports import Exports
from tidemill.airflow_import.loading import Source

_SECRET_NAME = re.compile(r"PASSW|SECRET|TOKEN|CREDENTIAL|WEBHOOK|(^|_)(PASS|APIKEY)($|_)|_(KEY|PWD)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"://[^/@\s]*:[^/@\s]+@|://hooks\.")
# A pod has values of its own for these. `*` stands for a copy of the whole environment.
_OF_THE_MACHINE = re.compile(
    r"\*|HOME|PATH|PWD|USER|LOGNAME|SHELL|HOSTNAME|TMPDIR|LANG|PYTHON\w+|VIRTUAL_ENV"
    r"|AIRFLOW_(HOME|CONFIG)|AIRFLOW__CORE__(DAGS|PLUGINS)_FOLDER"
)
_OPTIONS = {"Variable": "--variables", "connection": "--connections"}


class Reads:
    def __init__(self, reads: Sequence[Read], source: Source) -> None:
        self._reads, self._source = reads, source
        private = {f"{each.kind} {each.name}": each.value for each in reads if each.value and _is_private(each)}
        self._private = Exports(private)
        self.decide_in_pod = bool(private) or any(_is_of_the_machine(each) or _is_unset_secret(each) for each in reads)
        """Whether a task's text may hold a value, or something made from one, that must not be in a Workflow."""

    def hide(self, text: str) -> str:
        return self._private.hide(text)

    def reveals(self, value: object) -> bool:
        """Whether a text, or one in a list or a map, holds a value that was read."""
        if isinstance(value, dict | list):
            return any(map(self.reveals, [*value, *value.values()] if isinstance(value, dict) else value))
        return isinstance(value, str | int) and self.hide(str(value)) != str(value)

    @property
    def environment(self) -> list[str]:
        return [name for name in self._environment("environment") if name not in self._source.environment]

    @property
    def unset(self) -> list[str]:
        """The environment variables that it looked for in vain. Where Airflow has one, the DAG may be another."""
        return self._environment("missing")

    def _environment(self, source: str) -> list[str]:
        found = (each for each in self._reads if (each.kind, each.source) == ("environment", source))
        return sorted(each.name for each in found if not _is_of_the_machine(each))

    def unanswered(self, *, has_failed: bool = False) -> Iterator[str]:
        """A default is what Airflow would use only if the export shows that it lacks the name too."""
        exports = self._source.exports
        exported = {"Variable": self._source.has_all_variables or exports.variables, "connection": exports.connections}
        for each in self._reads:
            if each.kind == "database":
                yield "it queries Airflow's database while it loads, and there is none"
            elif each.kind in _OPTIONS and each.source == "missing" and (has_failed or not exported[each.kind]):
                cure = f"{'add it to' if exported[each.kind] else 'give'} {_OPTIONS[each.kind]} FILE"
                yield f"it reads the {each.kind} {each.name} while it loads; {cure}"

    def to_provide(self) -> Iterator[str]:
        for each in self._reads:
            if each.kind in _OPTIONS and each.source == "environment":
                yield f"the {each.kind} {each.name}, which came from this machine's environment"
            elif each.kind in _OPTIONS and each.source == "missing" and not any(self.unanswered()):
                yield f"the {each.kind} {each.name}, unless Airflow lacks it too; the file loaded without it"

    def stored_names(self) -> list[str]:
        return [f"the {each.kind} {each.name}" for each in self._reads if each.kind in _OPTIONS and each.value]


def _is_private(read: Read) -> bool:
    return read.kind != "environment" or bool(_SECRET_NAME.search(read.name) or _SECRET_VALUE.search(read.value or ""))


def _is_unset_secret(read: Read) -> bool:
    return (read.kind, read.source) == ("environment", "missing") and _is_private(read)


def _is_of_the_machine(read: Read) -> bool:
    return read.kind == "environment" and bool(_OF_THE_MACHINE.fullmatch(read.name))

"""Telling Tidemill's objects from the other documents of a file."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Literal, NamedTuple

from tidemill.api.crds import DEFINITIONS
from tidemill.api.names import API_VERSION, GROUP
from tidemill.engine.common.problems import Problem
from tidemill.engine.common.suggest import did_you_mean
from tidemill.manifests import loader
from tidemill.text import one_line


class Finding(NamedTuple):
    file: str
    line: int
    place: str
    message: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        parts = (f"{self.file}:{self.line}", self.severity == "warning" and "warning", self.place, self.message)
        return one_line(": ".join(part for part in parts if part))


class Manifest(NamedTuple):
    """An object of one of Tidemill's kinds, not yet checked."""

    file: str
    document: loader.Document
    programs: Mapping[int, str] = {}
    """By its position, the `python` that each `@task` has once the workflow has the project's code."""
    needs_code: Finding | None = None
    """Why the workflow cannot do without that code."""

    @property
    def kind(self) -> str:
        return str(self.document.body["kind"])

    def metadata(self, field: str) -> str:
        metadata = self.document.body.get("metadata")
        return str(metadata.get(field) or "") if isinstance(metadata, dict) else ""

    def finding(self, problem: Problem, severity: Literal["error", "warning"] = "error") -> Finding:
        return Finding(self.file, self.document.line_of(problem.path), problem.place, problem.message, severity)


def recognise(file: str, loaded: loader.Loaded) -> tuple[list[Manifest], list[Finding]]:
    """Tidemill's objects among a file's documents, and what is wrong with those that only look like one."""
    documents, remarks = loaded
    manifests, findings = [], [Finding(file, line, "", message, "warning") for line, message in remarks]
    for document in documents:
        if not _meant_as_ours(document.body):
            continue
        manifest = Manifest(file, document)
        if problems := list(_type_problems(document.body)):
            findings += map(manifest.finding, problems)
        else:
            manifests.append(manifest)
    return manifests, findings


def _meant_as_ours(body: object) -> bool:
    if not isinstance(body, dict):
        return False
    fields = {key.lower(): value for key, value in body.items()}
    version = str(fields.get("apiversion") or "")
    if version == API_VERSION or ("/" not in version and str(fields.get("kind")) in DEFINITIONS):
        return True
    # Other projects have a Workflow too, so only the group's first word tells a typo from a stranger.
    word = version.lower().replace("/", ".").partition(".")[0]
    return bool(get_close_matches(word, [GROUP.partition(".")[0]], cutoff=0.8))


def _type_problems(body: dict[str, object]) -> Iterator[Problem]:
    if body.get("apiVersion") != API_VERSION:
        yield Problem(("apiVersion",), f"should be {API_VERSION}" if "apiVersion" in body else "is required")
    if "kind" not in body:
        yield Problem(("kind",), "is required")
    elif (kind := str(body["kind"])) not in DEFINITIONS:
        cure = did_you_mean(kind, DEFINITIONS) or f" The kinds are {', '.join(DEFINITIONS)}."
        yield Problem(("kind",), f'Tidemill has no kind "{kind[:60]}".{cure}')

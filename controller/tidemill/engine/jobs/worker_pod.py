"""Splits an attempt's Job into the pod that it can share with other attempts, and the grant that is its own."""

import re
from collections.abc import Container
from math import ceil
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.limits import MAX_OUTPUT_BYTES
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.reasons import Reason
from tidemill.engine.cluster.observed import Exit
from tidemill.engine.cluster.pod_secrets import LEFT_OUT, entries, has_secrets, is_helper
from tidemill.engine.common.status import without
from tidemill.engine.jobs.command import OUTPUT_FILE, PYTHON
from tidemill.engine.jobs.masking import has_valid_argv
from tidemill.engine.template import escape
from tidemill.protocol import AIRFLOW_VARIABLE, DOWNLOAD_CONTAINER, TERMINATION_LOG, UPLOAD_CONTAINER, is_supervised
from tidemill.runner.masking import SECRETS_VARIABLE
from tidemill.runner.sources import python_source, script_source
from tidemill.runner.transfer import GRANT_VARIABLE
from tidemill.runner.worker_protocol import SECRET_VARIABLE, Grant, GrantId, OnFailure, Result, Word

# A worker that has no task and hears nothing for this long ends by itself.
ABANDONED_SECONDS = 600
_REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")
_SERVICE_LINK = re.compile(r"[A-Z0-9_]+_(SERVICE_HOST|PORT)[A-Z0-9_]*")
# A shell cannot export the other names, or gives them a meaning of its own.
_EXPORTABLE = re.compile(r"(?!(UID|EUID|PPID|OPTIND|SHELLOPTS|BASH\w*|RANDOM|SECONDS|LINENO|_)$)[A-Za-z_]\w*", re.ASCII)
_OF_ONE_PROCESS = ("lifecycle", "livenessProbe", "startupProbe", "stdin", "tty")


class NeedsOwnPod(Exception):
    """The attempt cannot run on a worker. The message says why, and completes "it gets a Job of its own, as …"."""


class Split(NamedTuple):
    spec: Json
    """The pod's spec without a command. Attempts whose specs are equal can share a worker."""
    grant: Grant


def split_job(job: Json, id: GrantId, timeout: float = 0) -> Split:
    """Raises `NeedsOwnPod`."""
    spec = job["spec"]["template"]["spec"]
    main = next(each for each in spec["containers"] if each["name"] == MAIN_CONTAINER)
    if cause := _why_own_pod(main, spec):
        raise NeedsOwnPod(cause)
    expansion = _Expansion(main)
    command, args = main["command"], main.get("args") or []
    words = args if is_supervised(command) else [*command, *args]
    own = {name: (f"{name}=", *value) for name, value in expansion.values.items()}
    own[GRANT_VARIABLE] = (f"{GRANT_VARIABLE}={id}",)
    unusual = [word for name, word in own.items() if not _EXPORTABLE.fullmatch(name)]
    grant = Grant(
        id,
        tuple(word for word in own.values() if word not in unusual),
        (*([("env",), *unusual] if unusual else ()), *map(expansion.word, words)),
        ceil(timeout),
        _on_failure(main, spec),
        is_python=is_supervised(command) and _ends_in_runner(words, own) and not unusual,
    )
    shared = without(main, ("command", "args", "env", "terminationMessagePolicy")) | {"env": expansion.of_pod()}
    return Split(spec | {"containers": [shared]}, grant)


def worker_spec(shared: Json, secret: str) -> Json:
    """The spec of a worker's pod, from a `Split`'s. The secret is letters and digits that no task is given."""
    (main,) = shared["containers"]
    limits = (shared.get("terminationGracePeriodSeconds", 30), ABANDONED_SECONDS, MAX_OUTPUT_BYTES)
    warm = escape(python_source("worker/imports", "worker/warm"))
    program = {
        "command": ["/bin/sh", "-c", _program("init"), TERMINATION_LOG],
        "args": [OUTPUT_FILE, *map(str, limits), _program("requests", "task", "runner"), warm],
        "env": [*main["env"], {"name": SECRET_VARIABLE, "value": secret}],
        "stdin": True,
        # The log's end is some task's, and may hold a Secret's value.
        "terminationMessagePolicy": "File",
    }
    return shared | {"containers": [main | program]}


def _program(*scripts: str) -> str:
    return escape("\n".join(script_source(f"worker/{name}.sh") for name in ("common", *scripts)))


def secret_of(spec: Json) -> str | None:
    """The secret of the worker whose pod has this spec."""
    variables = (each for container in entries(spec, "containers") for each in entries(container, "env"))
    return next((str(each.get("value")) for each in variables if each.get("name") == SECRET_VARIABLE), None)


def exit_of(result: Result) -> Exit:
    """The exit that the task's own container would have had. `read_output` needs no log for it."""
    reason = Reason.OOM_KILLED if result.out_of_memory else Reason.ERROR if result.code else "Completed"
    return Exit(result.code, reason, LEFT_OUT if result.withheld else result.message, result.finished_at, result.cut)


def _why_own_pod(main: Json, spec: Json) -> str | None:
    others = [each["name"] for each in spec["containers"] if each is not main]
    if UPLOAD_CONTAINER in others or any(
        each["name"] == DOWNLOAD_CONTAINER for each in entries(spec, "initContainers")
    ):
        return "other containers move its code or files, since its image may have no Python"
    if others:
        return f"its pod has the container {others[0]} beside the task's"
    if not main.get("command") or not has_valid_argv(main):
        return "it runs its image's entrypoint, which only the container runtime knows"
    if is_helper(main):
        return "it is a built-in check"
    for owner, fields in (
        (spec, ("hostPID", "shareProcessNamespace", "activeDeadlineSeconds")),
        (main, _OF_ONE_PROCESS),
    ):
        if field := next((each for each in fields if owner.get(each)), None):
            return f"its pod sets {field}"
    if main.get("terminationMessagePath", TERMINATION_LOG) != TERMINATION_LOG:
        return "its pod sets terminationMessagePath"
    texts = [*main["command"], *(main.get("args") or ()), *(each.get("value", "") for each in entries(main, "env"))]
    if not all(isinstance(text, str) and "\0" not in text for text in texts):
        return "its command or one of its variables is not text that a process can be given"
    return None


def _ends_in_runner(words: list[str], variables: Container[str]) -> bool:
    """Whether the program within any wrappers is Tidemill's own. A script with packages has such a wrapper too."""
    if AIRFLOW_VARIABLE in variables:
        return words[-4:-1] == PYTHON
    return words[-7:-4] == PYTHON and words[-3] in ("python", "call")


def _on_failure(main: Json, spec: Json) -> OnFailure:
    """As `reportable` decides for a container."""
    from_log = main.get("terminationMessagePolicy") == "FallbackToLogsOnError"
    if not has_secrets(main, spec):
        return "log" if from_log else "message"
    if any(each.get("name") == SECRETS_VARIABLE for each in entries(main, "env")):
        return "log" if from_log else "masked"
    return "withheld"


class _Expansion:
    """Expands `$(NAME)` as the kubelet would. What only the kubelet knows, it expands in the worker's variables."""

    def __init__(self, container: Json) -> None:
        self.values: dict[str, Word] = {}
        self._from_cluster: dict[str, Json] = {}
        self._prefixes = tuple(str(each.get("prefix") or "") for each in entries(container, "envFrom"))
        self._references: dict[str, int] = {}
        for each in entries(container, "env"):
            name = str(each.get("name"))
            if each.get("valueFrom"):
                self._from_cluster[name] = each
                self.values.pop(name, None)
            else:
                self.values[name] = self.word(each.get("value", ""))

    def word(self, text: str) -> Word:
        if "$" not in text:
            return (text,)
        pieces: list[str | int] = []
        at = 0
        for match in _REFERENCE.finditer(text):
            pieces += text[at : match.start()], *(("$",) if match[1] is None else self._value(match[1]))
            at = match.end()
        return _joined([*pieces, text[at:]])

    def of_pod(self) -> list[Json]:
        copies = ({"name": f"TIDEMILL_REFERENCE_{at}", "value": f"$({name})"} for name, at in self._references.items())
        return [*self._from_cluster.values(), *copies]

    def _value(self, name: str) -> Word:
        if name in self.values:
            return self.values[name]
        may_be_set = name in self._from_cluster or name.startswith(self._prefixes) or _SERVICE_LINK.fullmatch(name)
        if may_be_set and re.fullmatch(r"[-.\w]+", name):
            return (self._references.setdefault(name, len(self._references)),)
        return (f"$({name})",)


def _joined(pieces: list[str | int]) -> Word:
    runs: list[list[str] | int] = []
    for piece in pieces:
        if isinstance(piece, int):
            runs.append(piece)
        elif runs and isinstance(runs[-1], list):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return tuple(each if isinstance(each, int) else "".join(each) for each in runs)

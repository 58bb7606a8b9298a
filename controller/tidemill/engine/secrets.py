"""Keeps what a pod has from Secrets out of its termination message, and so out of statuses and notifications."""

from tidemill.api.base import Json
from tidemill.engine import template
from tidemill.engine.launch import HELPER, OUTPUT_FILE, PYTHON, TERMINATION_LOG, is_supervised, supervised
from tidemill.engine.template.commands import SHELLS, program
from tidemill.runner.masking import COPY_PREFIX, SECRETS_VARIABLE
from tidemill.runner.sources import python_source, script_source

LEFT_OUT = "(the log's last lines are left out, as they may hold a Secret's value; tidemill logs shows them)"


def with_masking(container: Json, spec: Json) -> Json:
    """The main container, told what to mask. One that has no Secret stays as it is."""
    # A pod template may hold anything, and it is for the API server to refuse it.
    words = [container.get(field) or [] for field in ("command", "args")]
    is_valid = all(isinstance(each, list) and all(isinstance(word, str) for word in each) for each in words)
    if not is_valid or not _has_secrets(container, spec):
        return container
    container = _supervised_if_shell(container)
    command, args = container.get("command") or [], container.get("args") or []
    if _is_helper(container):
        changes = {}
    elif not is_supervised(command):
        return container | {"terminationMessagePolicy": "File"}
    elif args[: len(PYTHON)] == PYTHON:
        masker = template.escape(python_source("masking", "masked_log"))
        changes = {"args": ["python3", "-S", "-c", masker, TERMINATION_LOG, *args]}
    else:
        script, masker = (template.escape(script_source(name)) for name in ("masked_tail.sh", "masking.awk"))
        changes = {"args": [command[0], "-c", script, TERMINATION_LOG, masker, *args]}
        container = container | {"terminationMessagePolicy": "File"}
    listed = "\n".join([*_variables(container), *_paths(container, spec)])
    changes["env"] = [*_entries(container, "env"), {"name": SECRETS_VARIABLE, "value": template.escape(listed)}]
    if copies := [
        source | {"prefix": f"{COPY_PREFIX}{number}_{source.get('prefix') or ''}"}
        for number, source in enumerate(_sources(container))
    ]:
        changes["envFrom"] = [*container["envFrom"], *copies]
    return container | changes


def without_masking(args: list[str]) -> list[str]:
    """The task's own words, of those that a supervised container has."""
    return args[5:] if TERMINATION_LOG in args[3:5] else args


def reportable(message: str, name: str, spec: Json) -> str:
    """What may be told of the container of that name, which failed with this termination message."""
    containers = (*spec["containers"], *spec.get("initContainers", ()))
    container: Json = next((each for each in containers if each["name"] == name), {})
    if not _has_secrets(container, spec) or _is_helper(container):
        return message
    if any(each.get("name") == SECRETS_VARIABLE for each in _entries(container, "env")):
        return message or (LEFT_OUT if container.get("terminationMessagePolicy") == "File" else "")
    return LEFT_OUT


def _supervised_if_shell(container: Json) -> Json:
    """A bare command that starts a shell proves that the image has one, and so can be masked like a script."""
    command = container.get("command") or [""]
    if is_supervised(command) or program(command[0]) not in SHELLS:
        return container
    supervisor = supervised([], {})
    shell = command[0] if program(command[0]) == "sh" else supervisor.command[0]
    direct = {"name": "TIDEMILL_OUTPUT", "value": TERMINATION_LOG}
    return container | {
        "command": [shell, *supervisor.command[1:]],
        "args": [*command, *(container.get("args") or ())],
        "env": [each | {"value": OUTPUT_FILE} if each == direct else each for each in _entries(container, "env")],
    }


def _is_helper(container: Json) -> bool:
    """Tidemill's own code, which masks its messages itself."""
    return bool((container.get("command") or [])[: len(HELPER)] == HELPER)


def _has_secrets(container: Json, spec: Json) -> bool:
    return bool(_variables(container) or _sources(container) or _paths(container, spec))


def _variables(container: Json) -> list[str]:
    return [str(each.get("name")) for each in _entries(container, "env") if _has(each.get("valueFrom"), "secretKeyRef")]


def _sources(container: Json) -> list[Json]:
    return [each for each in _entries(container, "envFrom") if each.get("secretRef")]


def _paths(container: Json, spec: Json) -> list[str]:
    volumes = [
        each.get("name")
        for each in _entries(spec, "volumes")
        if each.get("secret") or any(source.get("secret") for source in _entries(each.get("projected"), "sources"))
    ]
    return [str(each.get("mountPath")) for each in _entries(container, "volumeMounts") if each.get("name") in volumes]


def _has(owner: object, field: str) -> bool:
    return isinstance(owner, dict) and bool(owner.get(field))


def _entries(owner: object, field: str) -> list[Json]:
    listed = owner.get(field) if isinstance(owner, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []

"""Keeps what a pod has from Secrets out of its termination message, and so out of statuses and notifications."""

from tidemill.api.base import Json
from tidemill.engine import template
from tidemill.engine.cluster.pod_secrets import (
    entries,
    has_secrets,
    is_helper,
    secret_paths,
    secret_sources,
    secret_variables,
)
from tidemill.engine.jobs.command import OUTPUT_FILE, PYTHON, PYTHON_3, supervised
from tidemill.engine.template.shell.commands import SHELLS, program
from tidemill.protocol import TERMINATION_LOG, is_supervised
from tidemill.runner.masking import COPY_PREFIX, SECRETS_VARIABLE
from tidemill.runner.sources import python_source, script_source


def with_masking(container: Json, spec: Json) -> Json:
    """The main container, told what to mask. One that has no Secret stays as it is."""
    if not has_valid_argv(container) or not has_secrets(container, spec):
        return container
    container = _supervised_if_shell(container)
    command, args = container.get("command") or [], container.get("args") or []
    if is_helper(container):
        changes = {}
    elif command and PYTHON_3.fullmatch(program(command[0])):
        changes = {"command": _masked_log(command[0]), "args": [*command, *args]}
    elif not is_supervised(command):
        return container | {"terminationMessagePolicy": "File"}
    elif args[: len(PYTHON)] == PYTHON:
        changes = {"args": [*_masked_log(PYTHON[0]), *args]}
    else:
        script, masker = (template.escape(script_source(name)) for name in ("masked_tail.sh", "masking.awk"))
        changes = {"args": [command[0], "-c", script, TERMINATION_LOG, masker, *args]}
        container = container | {"terminationMessagePolicy": "File"}
    listed = "\n".join([*secret_variables(container), *secret_paths(container, spec)])
    changes["env"] = [*entries(container, "env"), {"name": SECRETS_VARIABLE, "value": template.escape(listed)}]
    if copies := [
        source | {"prefix": f"{COPY_PREFIX}{number}_{source.get('prefix') or ''}"}
        for number, source in enumerate(secret_sources(container))
    ]:
        changes["envFrom"] = [*container["envFrom"], *copies]
    return container | changes


def has_valid_argv(container: Json) -> bool:
    """A pod template may hold anything as `command` and `args`, and it is for the API server to refuse it."""
    lists = (container.get(field) or [] for field in ("command", "args"))
    return all(isinstance(words, list) and all(isinstance(word, str) for word in words) for words in lists)


def without_masking(words: list[str]) -> list[str]:
    """The task's own words, of a bare command's or of those after the supervisor."""
    return words[5:] if "-c" in words[1:3] and TERMINATION_LOG in words[3:5] else words


def _masked_log(python: str) -> list[str]:
    return [python, "-S", "-c", template.escape(python_source("masking", "masked_log")), TERMINATION_LOG]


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
        "env": [each | {"value": OUTPUT_FILE} if each == direct else each for each in entries(container, "env")],
    }

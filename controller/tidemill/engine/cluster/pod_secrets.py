"""Which Secrets a pod gives a container, and so how much of its termination message may go into a status."""

import re

from tidemill.api.base import Json
from tidemill.protocol import HELPER
from tidemill.runner.masking import SECRETS_VARIABLE
from tidemill.runner.worker_protocol import SECRET_VARIABLE, UNFIT

LEFT_OUT = "(the log's last lines are left out, as they may hold a Secret's value; tidemill logs shows them)"
_QUOTED_VARIABLE = re.compile(r'(environment variable[^"]*"[^"=]*=).*', re.DOTALL)


def reportable(message: str, name: str, spec: Json) -> str:
    """What may be told of the container of that name, which failed with this termination message."""
    containers = (*spec["containers"], *spec.get("initContainers", ()))
    container: Json = next((each for each in containers if each["name"] == name), {})
    if not has_secrets(container, spec) or is_helper(container):
        return message
    variables = [each.get("name") for each in entries(container, "env")]
    if SECRET_VARIABLE in variables and UNFIT.fullmatch(message):
        return message
    if SECRETS_VARIABLE in variables:
        return message or (LEFT_OUT if container.get("terminationMessagePolicy") == "File" else "")
    return LEFT_OUT


def without_values(message: str) -> str:
    """A container runtime quotes the variable that it cannot set, such as a Secret's binary key."""
    return _QUOTED_VARIABLE.sub(r'\1***"', message)


def reportable_start_error(message: str, container: Json, spec: Json) -> str:
    """A runtime also quotes the program that it cannot start, with each `$(NAME)` expanded."""
    program = (container.get("command") or container.get("args") or [""])[0]
    if "$(" in program and has_secrets(container, spec):
        return f"cannot start {program} (the runtime's message is left out, as it may hold a Secret's value)"
    return without_values(message)


def is_helper(container: Json) -> bool:
    """Tidemill's own code, which masks its messages itself."""
    return bool((container.get("command") or [])[: len(HELPER)] == HELPER)


def has_secrets(container: Json, spec: Json) -> bool:
    return bool(secret_variables(container) or secret_sources(container) or secret_paths(container, spec))


def secret_variables(container: Json) -> list[str]:
    return [str(each.get("name")) for each in entries(container, "env") if _has(each.get("valueFrom"), "secretKeyRef")]


def secret_sources(container: Json) -> list[Json]:
    return [each for each in entries(container, "envFrom") if each.get("secretRef")]


def secret_paths(container: Json, spec: Json) -> list[str]:
    volumes = [
        each.get("name")
        for each in entries(spec, "volumes")
        if each.get("secret") or any(source.get("secret") for source in entries(each.get("projected"), "sources"))
    ]
    return [str(each.get("mountPath")) for each in entries(container, "volumeMounts") if each.get("name") in volumes]


def _has(owner: object, field: str) -> bool:
    return isinstance(owner, dict) and bool(owner.get(field))


def entries(owner: object, field: str) -> list[Json]:
    listed = owner.get(field) if isinstance(owner, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []

"""Which archives a definition pins."""

import re

from tidemill.api.base import Json

_SHA256 = re.compile(r"[0-9a-f]{64}")


def pins_of(spec: object) -> set[str]:
    """The keys of a Workflow's code and environments. The spec need not be valid."""
    code = spec.get("code") if isinstance(spec, dict) else None
    named = [("code", code.get("archive"))] if isinstance(code, dict) else []
    # A task inherits from defaults, templates and groups.
    waiting = [spec]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            waiting += value.values()
            named.append(("environments", value.get("environment")))
        elif isinstance(value, list):
            waiting += value
    return {f"{kind}/{name}" for kind, name in named if isinstance(name, str) and _SHA256.fullmatch(name)}


def pins_of_revision(revision: Json) -> set[str]:
    data = revision.get("data")
    return pins_of(data.get("spec")) if isinstance(data, dict) else set()

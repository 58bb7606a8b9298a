"""A boolean that a script takes for the word true or false, though it prints as True or False."""

import re
from collections.abc import Iterator

from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering

_VALUE = r"""["']?\{\{-? *(?P<name>is_latest|(?:params|vars)(?:\.\w+|\[["'][\w-]+["']\])) *-?\}\}["']?"""
_WORD = r"""(?<![\w-])["']?(?:true|false)\b["']?"""
_EQUALS = r" +(?:==?|!=) +"
_MISREADINGS = (
    re.compile(_VALUE + _EQUALS + _WORD),
    re.compile(_WORD + _EQUALS + _VALUE),
    re.compile(rf"\b(?:if|elif|while|until) +(?:! +)?{_VALUE} *(?:;|\n|&&|\|\|)"),
    re.compile(rf"\bcase +{_VALUE} +in\s+\(?{_WORD}\)"),
)


def boolean_warnings(script: str, spec: WorkflowSpec) -> Iterator[str]:
    if "{{" not in script:
        return
    metering.charge(len(script) // 4)
    names = (found["name"] for pattern in _MISREADINGS for found in pattern.finditer(script))
    for name in dict.fromkeys(names):
        if _is_boolean(name, spec):
            yield (
                f"{name} prints as True or False, and the script expects true or false."
                f" Write {{{{ {name} | lower }}}}, or use {{% if {name} %}}"
            )


def _is_boolean(name: str, spec: WorkflowSpec) -> bool:
    match re.findall(r"[\w-]+", name):
        case ["params", key]:
            param = (spec.params or {}).get(key)
            return param is not None and (param.type == "boolean" or isinstance(param.default, bool))
        case ["vars", key]:
            return isinstance((spec.vars or {}).get(key), bool)
    return name == "is_latest"

"""A run's parameters, validated against the workflow's declarations."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import re2

from tidemill.api.base import Json
from tidemill.api.limits import MAX_MATCH_WORK, MAX_PARAMS_BYTES, MAX_PATTERN_BYTES, MAX_PROBLEMS
from tidemill.api.reencoding import reencoded
from tidemill.api.workflow import Param, ParamType, WorkflowSpec
from tidemill.engine.common import metering, written
from tidemill.engine.common.problems import Invalid, Problem
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.common.value_fields import read_value

_TYPES: dict[ParamType, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = MAX_PATTERN_BYTES


def accepted(spec: WorkflowSpec, given: Collection[str]) -> Mapping[str, Param]:
    """The parameters of a run that gives these. Like a DAG's `conf`, a workflow with `airflow` takes any name."""
    declared = spec.params or {}
    return dict.fromkeys(given, Param(optional=True)) | declared if spec.airflow else declared


def with_defaults(declared: Mapping[str, Param], given: Mapping[str, Any]) -> Json:
    return {name: given.get(name, param.default) for name, param in declared.items()}


def for_child(declared: Mapping[str, Param], rendered: Json) -> tuple[Json, dict[str, str]]:
    """A child run's `params`, and the text of those that come from outputs."""
    values, texts = Json(), {}
    for name, value in rendered.items():
        if isinstance(value, written.Written) and not written.is_null(value) and _takes_text(declared.get(name), value):
            value = value.text
        values[name] = reencoded(written.plain(value))
        if written.holds_written(value) and not written.is_null(value):
            texts[name] = written.source_of(value)
    return values, texts


def _takes_text(param: Param | None, value: written.Written) -> bool:
    return param is not None and (param.type == "string" or bool(param.pattern) or value.text in (param.enum or ()))


def given_to(run_spec: Json) -> Json:
    """A run's own parameters, each as it was written if that is known."""
    given = dict(run_spec.get("params") or {})
    for name, text in run_spec.get("origin", {}).get("paramsText", {}).items():
        # A run that was copied and edited may still have the text of the old value.
        if name in given and reencoded(written.plain(value := read_value(text))) == given[name]:
            given[name] = value
    return given


def require_valid(spec: WorkflowSpec, given: Mapping[str, Any] | None) -> None:
    """Raises `Invalid`, unless a run of the workflow may give these parameters."""
    resolve(accepted(spec, given or ()), given or {})


def resolve(declared: Mapping[str, Param], given: Mapping[str, Any]) -> Json:
    """Every parameter's value for one run. Raises `Invalid`."""
    values = with_defaults(declared, given)
    if (size := len(as_json(values).encode())) > MAX_PARAMS_BYTES:
        raise Invalid.at(("spec", "params"), f"are {size:,} bytes in all; the limit is {MAX_PARAMS_BYTES:,}")
    faults = {
        name: f"the workflow has no such parameter.{did_you_mean(name, declared)}"
        for name in [name for name in given if name not in declared][:MAX_PROBLEMS]
    }
    for name, param in declared.items():
        if fault := "is required" if param.required and name not in given else _fault(param, values[name]):
            faults[name] = fault
    if faults:
        raise Invalid(Problem(("spec", "params", name), fault) for name, fault in faults.items())
    return values


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def declaration_problems(declared: Mapping[str, Param]) -> Iterator[Problem]:
    for name, param in declared.items():
        try:
            _compiled(param.pattern or "")
        except re2.error as error:
            metering.charge(MAX_PATTERN_BYTES // 4)
            yield Problem(("spec", "params", name, "pattern"), f"is not an RE2 expression: {error.args[0].decode()}")
            continue
        if not param.required and (fault := _fault(param, param.default)):
            yield Problem(("spec", "params", name, "default"), fault)


def _compiled(pattern: str) -> Any:
    compiled = re2.compile(pattern, _OPTIONS)
    # Every run checks its parameters, so patterns get only a small share of what a workflow may take.
    metering.charge(10 * compiled.programsize)
    return compiled


def _matches(pattern: str, text: str) -> bool | None:
    """Whether the pattern is found in the text, or None if the search could take too long."""
    compiled = _compiled(pattern)
    if (effort := compiled.programsize * len(text.encode())) > MAX_MATCH_WORK:
        return None
    metering.charge(effort // 100)
    return bool(compiled.search(text))


def _fault(param: Param, value: Any) -> str | None:
    if value is None and param.default is None and not param.required:
        return None
    if param.type and type(value) not in _TYPES[param.type]:
        return f"should be of type {param.type}, not {as_json(value)[:60]}"
    if param.enum and not any(
        value == each and isinstance(value, bool) == isinstance(each, bool) for each in param.enum
    ):
        return f"should be one of {as_json(param.enum)[:200]}, not {as_json(value)[:60]}"
    if not param.pattern:
        return None
    matches = isinstance(value, str) and _matches(param.pattern, value)
    if matches is None:
        return "is over the limit of length for so large a pattern; give the pattern fewer counted repeats"
    if not matches:
        return f"should be text that matches {param.pattern[:200]}, not {as_json(value)[:60]}"
    return None

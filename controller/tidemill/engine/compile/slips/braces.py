"""Braces that look like a template, and reach the task as they are."""

import re
from collections.abc import Iterator
from functools import partial

from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine import template
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.jobs.probe_command import text_sites
from tidemill.engine.template.slips import foreign_names, single_braces, templates_in

_POD_FIELDS = {"mounts", "pod_template", "secret_env"}
_CURES = {
    "python": 'Set env: {NAME: "…"} and read os.environ["NAME"], or pass it as an argument to a @task function',
    "mounts": "Mount the folder above it, and put the template in the command",
    "podTemplate": "Put it in env, command or args, and refer to a variable there as $(NAME)",
}
_USE_INPUTS = "Put it in defaults.inputs, where it is one, and read it as inputs.NAME"
# In Python these are as likely to be the program's own, in an f-string or a template of its own.
_COMMON_WORDS = re.compile(r"\W*(item|index|events|attempt|trigger|task|var|conn)\b")


def spec_brace_warnings(spec: WorkflowSpec) -> Iterator[Problem]:
    for name, param in (spec.params or {}).items():
        cure = (
            f"Make the default null, and write {{{{ params.{name} | default(…) }}}} in the task or in defaults.inputs"
        )
        yield from _untemplated(("spec", "params", name, "default"), param.default, "a parameter's default", cure)
    yield from _untemplated(("spec", "vars"), spec.vars, "a value of vars", _USE_INPUTS)
    for position, rule in enumerate(spec.notify or ()):
        yield from _untemplated(("spec", "notify", position, "to"), rule.to, "a recipient", "Write it out")


def given_brace_warnings(params: object) -> Iterator[Problem]:
    """For the `params` of a WorkflowRun or a Backfill."""
    return _untemplated(("spec", "params"), params, "a parameter's value", "Write the value itself")


def task_brace_warnings(task: Task) -> Iterator[Problem]:
    """With paths from the task."""
    if task.python:
        for found in metering.meter().once((_in_python, task.python), partial(_in_python, task.python)):
            yield Problem(("python",), _message(found, "python", _CURES["python"]))
    shapes_pod = task.mounts or task.pod_template or task.secret_env
    for field, value in task.model_dump(include=_POD_FIELDS, exclude_none=True).items() if shapes_pod else ():
        yield from _untemplated((field,), value, field, _CURES.get(field, "Write it out"))
    if task.call:
        yield from _untemplated(("call", "function"), task.call.function, "a function's name", "Write it out")
    keyed: dict[Path, object] = {
        ("inputs",): task.inputs,
        ("call", "kwargs"): task.call and task.call.kwargs,
        ("run", "params"): task.run and task.run.params,
    }
    for path, value in keyed.items():
        for found in (found for key in _keys(value) for found in templates_in(key)) if value else ():
            yield Problem(path, _message(found, "a key", "Build the map in one expression, such as {{ {ds: 1} }}"))
    if isinstance(task.for_each, list) and "{" in str(task.for_each):
        for path, text, _ in text_sites(("forEach",), task.for_each):
            if not template.is_own_template(text):
                yield from (Problem(path, message) for message in (*foreign_names(text), *single_braces(text, "text")))


def _in_python(source: str) -> list[str]:
    metering.charge(len(source) // metering.CHARACTERS_PER_STEP)
    return [each for each in templates_in(source) if not _COMMON_WORDS.match(each)][:1]


def _untemplated(at: Path, value: object, what: str, cure: str) -> Iterator[Problem]:
    for path, text, _ in text_sites(at, value):
        metering.charge(len(text) // metering.CHARACTERS_PER_STEP)
        if found := next(templates_in(text), None):
            yield Problem(path, _message(found, what, cure))


def _message(found: str, what: str, cure: str) -> str:
    return f"{found[:80]} stays as it is, because {what} is not a template. {cure}"


def _keys(value: object) -> Iterator[str]:
    metering.charge(1)
    if isinstance(value, dict):
        yield from value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _keys(member)

"""Braces that look like a template, and reach the task as they are."""

import re
from collections.abc import Iterator
from functools import partial

from jinja2 import nodes

from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.nesting import parts, strings_in
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.compile.actions import rendered_values
from tidemill.engine.template.airflow_names import REPLACEMENTS, unknown_name
from tidemill.engine.template.analysis import SourceKind, try_analyse
from tidemill.engine.template.dates import DATE_NAMES
from tidemill.engine.template.quoted import OWN_NAMES, RUN_NAMES, is_own_template, quoted_texts
from tidemill.engine.template.syntax import is_template

# Tidemill's names, Airflow's and Argo's. What follows one tells it from Go's {{ index .Values "key" }}.
_NAMES = "|".join(
    sorted({*RUN_NAMES, *DATE_NAMES, *REPLACEMENTS, "inputs", "item", "index", "macros", "workflow", "steps"})
)
_DOUBLE = rf"\{{\{{-?\s*\(?(?:{_NAMES})(?:[.\[]|\s*(?:[-+~=*|]|(?=\}})))[^{{}}]{{0,200}}\}}\}}"
_TAG = rf"\{{%-?\s*(?:if|for)\s[^{{}}]{{0,100}}?\b(?:{_NAMES})\b[^{{}}]{{0,100}}%\}}"
_READ = (
    rf"(?:(?:{'|'.join(sorted(DATE_NAMES))}|run_id|item|attempt)\b|(?:params|vars|inputs|tasks|macros)(?=[.\[]))"
    r"(?:[.\[][^{}:\n]{1,200}?| ?[-+~|] [^{}:\n]{1,200}?|\|\w[^{}:\n]{0,200}?)?"
)
_SINGLE = re.compile(rf"(?<![{{$%@])\{{(?P<space> ?){_READ}(?P=space)\}}")
_TEMPLATE = re.compile(rf"{_DOUBLE}|{_TAG}|(?<![{{$])\{{ {_READ} \}}")
# Python's own placeholders, and jq's and JavaScript's maps.
_FORMATS_ITSELF = re.compile(r"""\bf["']|\.format(_map)?\(|\b(jq|yq|node|awk|xargs|parallel)\b""")
_POD_FIELDS = {"mounts", "pod_template", "secret_env"}
_CURES = {
    "python": 'Set env: {NAME: "…"} and read os.environ["NAME"], or pass it as an argument to a @task function',
    "mounts": "Mount the folder above it, and put the template in the command",
    "podTemplate": "Put it in env, command or args, and refer to a variable there as $(NAME)",
}
_USE_INPUTS = "Put it in defaults.inputs, where it is one, and read it as inputs.NAME"
# In Python source these names are as likely to be the program's own, in an f-string or a template of its own.
_COMMON_WORDS = re.compile(r"\W*(item|index|events|attempt|trigger|task|var|conn)\b")


def spec_brace_warnings(spec: WorkflowSpec) -> Iterator[Problem]:
    for name, param in (spec.params or {}).items():
        cure = (
            f"Make the default null, and write {{{{ params.{name} | default(…) }}}} in the task or in defaults.inputs"
        )
        yield from _untemplated(("spec", "params", name, "default"), param.default, "a parameter's default", cure)
    yield from _untemplated(("spec", "vars"), spec.vars, "a value of vars", _USE_INPUTS)
    for index, rule in enumerate(spec.notify or ()):
        yield from _untemplated(("spec", "notify", index, "to"), rule.to, "a recipient", "Write it out")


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
    for path, value in rendered_values(task).items():
        keys = [key for part in parts(value) if isinstance(part, dict) for key in part]
        metering.charge(len(keys))
        for found in (found for key in keys if "{" in key for found in _TEMPLATE.findall(key)):
            yield Problem(path, _message(found, "a key", "Build the map in one expression, such as {{ {ds: 1} }}"))
    if isinstance(task.for_each, list) and "{" in str(task.for_each):
        for path, text in strings_in(("forEach",), task.for_each):
            if not is_own_template(text):
                yield from (Problem(path, message) for message in (*_foreign_names(text), *single_brace_warnings(text)))


def single_brace_warnings(source: str) -> Iterator[str]:
    """Python's f-strings and `format` halve the braces of a template."""
    formats_itself = "{" in source and _FORMATS_ITSELF.search(source)
    for found in _SINGLE.finditer(source):
        inside = found[0][1:-1].strip()
        if not formats_itself or (found["space"] and not re.match(r"(item|ts|attempt)\b", inside)):
            yield (
                f"{found[0][:80]} stays as it is, because a template has two braces. Write {{{{ {inside[:80]} }}}},"
                f" which in a Python f-string is {{{{{{{{ {inside[:80]} }}}}}}}}"
            )
            return


def quoted_brace_warnings(tree: nodes.Template, kind: SourceKind) -> Iterator[str]:
    for text in quoted_texts(tree, printed=False):
        foreign = list(_foreign_names(text)) if kind == "expression" else []
        cure = "inside an expression, braces in quotes are text. Write the name bare, and join text to it with ~"
        yield from foreign or [f"{found[:80]} stays as it is: {cure}" for found in _TEMPLATE.findall(text)][:1]


def _foreign_names(text: str) -> Iterator[str]:
    """For a text that would be rendered if it read only Tidemill's names."""
    if is_template(text) and (analysis := try_analyse(text)):
        names = [read.path[0] for read in analysis.reads if read.path[0] not in OWN_NAMES]
        for cause in [*(unknown_name(name, OWN_NAMES) for name in names[:1]), *analysis.problems][:1]:
            yield f"{text[:80]} stays as it is. {cause} If the braces are meant, put {{% raw %}} around them"


def _in_python(source: str) -> list[str]:
    metering.charge(len(source) // metering.CHARACTERS_PER_STEP)
    return [each for each in _TEMPLATE.findall(source) if not _COMMON_WORDS.match(each)][:1]


def _untemplated(at: Path, value: object, what: str, cure: str) -> Iterator[Problem]:
    for path, text in strings_in(at, value):
        metering.charge(len(text) // metering.CHARACTERS_PER_STEP)
        if found := _TEMPLATE.search(text):
            yield Problem(path, _message(found[0], what, cure))


def _message(found: str, what: str, cure: str) -> str:
    return f"{found[:80]} stays as it is, because {what} is not a template. {cure}"

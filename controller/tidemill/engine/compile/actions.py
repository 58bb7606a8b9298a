"""All that validation knows about the kinds of task: which fields each renders, and what can be wrong with each."""

import re
from collections.abc import Iterator

from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.sensor import IN_OPERATOR
from tidemill.api.task import ONE_ACTION, Task
from tidemill.api.times import parse_user_time
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.nesting import strings_in
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.common.quantities import amount_of
from tidemill.engine.jobs.check_command import check_problems, check_templates
from tidemill.engine.template.analysis import SourceKind
from tidemill.engine.template.lint import kinds_of_argv
from tidemill.engine.template.syntax import is_template

_VARIABLE = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]*")

Source = tuple[Path, str, SourceKind]
"""A text that is rendered, with its path from the task."""


def runs_own_image(task: Task) -> bool:
    """The pod of a built-in check runs the operator's image, and ignores the task's `image` and `resources`."""
    return task.wait.shell is not None if task.wait else task.kind == "container"


def rendered_values(task: Task) -> dict[Path, object]:
    """The fields in which each string is a template, by their paths from the task."""
    values: dict[Path, object] = {
        ("inputs",): task.inputs,
        ("image",): task.image,
        ("env",): task.env,
        ("call", "kwargs"): task.call and task.call.kwargs,
        ("run", "params"): task.run and task.run.params,
    }
    return {path: value for path, value in values.items() if value}


def sources_of(task: Task) -> Iterator[Source]:
    """Every text that a task renders, but for the items of a `forEach` list."""
    for field, script in (("shell", task.shell), ("bash", task.bash)):
        if script:
            yield (field,), script, "script"
    for field, expression in (("when", task.when), ("forEach", task.for_each)):
        if isinstance(expression, str):
            yield (field,), expression, "expression"
    for path, value in rendered_values(task).items():
        yield from ((*each, "text") for each in strings_in(path, value))
    if task.wait:
        yield from ((("wait", *path), source, kind) for path, source, kind in check_templates(task.wait))
        if (condition := task.wait.condition) in IN_OPERATOR:
            settings = task.wait.manifest().get(condition)
            yield from ((*each, "text") for each in strings_in(("wait", condition), settings))
    if words := [*(task.command or ()), *(task.args or ())]:
        yield from zip(argv_paths(task.command or [], task.args or []), words, kinds_of_argv(words), strict=True)


def argv_paths(command: list[str], args: list[str]) -> list[Path]:
    return [(field, index) for field, words in (("command", command), ("args", args)) for index in range(len(words))]


def action_problems(task: Task, spec: WorkflowSpec) -> Iterator[Problem]:
    """With paths from the task."""
    if len(actions := task.actions()) != 1:
        if not task.use or task.use in (spec.templates or ()):
            yield Problem((), f"{ONE_ACTION}; it has {' and '.join(actions) or 'none'}")
        return
    if task.has_pod:
        metering.may_pause()
        yield from _pod_problems(task)
        if task.on_out_of_memory and not amount_of(task.on_out_of_memory.up_to):
            yield Problem(("onOutOfMemory", "upTo"), "should be an amount of memory, such as 8Gi")
    if not task.wait:
        return
    yield from (Problem(("wait", *path), message) for path, message in check_problems(task.wait))
    for field in ("users", "groups"):
        for index, name in enumerate(getattr(task.wait.approval, field, None) or ()):
            if is_template(name) or not name.isprintable():
                message = "must be a plain name and no template, or a run's starter could choose its approvers"
                yield Problem(("wait", "approval", field, index), message)
    dataset, workflow = task.wait.dataset, task.wait.workflow
    if workflow and workflow.logical_date and workflow.offset is not None:
        yield Problem(("wait", "workflow"), "has offset or logicalDate, not both")
    times = {
        ("until",): task.wait.until,
        ("dataset", "logicalDate"): dataset.logical_date if dataset else None,
        ("workflow", "logicalDate"): workflow.logical_date if workflow else None,
    }
    for path, text in times.items():
        if text is not None and not is_template(text):
            try:
                parse_user_time(text)
            except ValueError as error:
                yield Problem(("wait", *path), str(error))


def _pod_problems(task: Task) -> Iterator[Problem]:
    """What would make a task's Job invalid, with paths from the task."""
    spec = task.pod_spec
    containers = spec.get("containers", [])
    if not isinstance(containers, list) or not all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in containers
    ):
        yield Problem(("podTemplate", "spec", "containers"), "each container needs a name; the task's own is main")
    elif (
        runs_own_image(task)
        and not task.image
        and not any(each["name"] == MAIN_CONTAINER and each.get("image") for each in containers)
    ):
        yield Problem((), "there is no image; set one here or in spec.defaults")
    if spec.get("restartPolicy", "Never") != "Never":
        yield Problem(("podTemplate", "spec", "restartPolicy"), "a task's pod is never restarted; use retries")
    for where, variables in (("env", task.env), ("secretEnv", task.secret_env)):
        for name in variables or ():
            if not _VARIABLE.fullmatch(name):
                yield Problem((where, name), "this is not a valid name for an environment variable")
    for name in (task.env or {}).keys() & (task.secret_env or {}).keys():
        yield Problem(("secretEnv", name), "this variable is also set in env; keep one")

"""Whether a task may begin: its trigger rule, its setups, its `when`, and the items of its `forEach`."""

from typing import Any

from tidemill.api.limits import MAX_FOR_EACH_ITEMS, MAX_REVISION_BYTES, MAX_VALUE_DEPTH
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.engine import template
from tidemill.engine.common import metering, written
from tidemill.engine.common.nesting import is_shallow
from tidemill.engine.common.status import size_of
from tidemill.engine.common.value_fields import items_fields
from tidemill.engine.compile.templates import item_templates
from tidemill.engine.task import trigger_rules
from tidemill.engine.task.for_each import results_of
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.state import is_pending
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.template_context import task_budget
from tidemill.engine.task.upstream import Ending, Readiness, UpstreamResults


class Preconditions:
    def __init__(self, run_pass: RunPass, upstream: UpstreamResults) -> None:
        self._run_pass, self._upstream = run_pass, upstream

    def when(self, instance: TaskInstance, attempt: int) -> Readiness:
        when = instance.task.when
        try:
            value = True if when is None else self._evaluate(when, instance, attempt)
        except template.TemplateError as error:
            return Ending("Failed", Reason.TEMPLATE_ERROR, f"when: {error}")
        # Python prints False in a spelling that is not JSON, so such an output arrives as text.
        is_false = not value or (isinstance(value, str) and value.lower() == "false")
        return Ending("Skipped", Reason.WHEN, f"when is false: {when}") if is_false else "run"

    def _evaluate(self, source: str | list[Any], instance: TaskInstance, attempt: int) -> Any:
        names = self._run_pass.context.names(instance, attempt)
        with task_budget():
            if isinstance(source, str):
                return template.evaluate(source, names)
            return template.render_value(source, names, template.is_own_template)

    def stored_items(self, name: str) -> list[Any] | Readiness:
        try:
            return self._run_pass.values.items(name, self._run_pass.tasks[name])
        except template.TemplateError as error:
            return Ending("Failed", Reason.TEMPLATE_ERROR, str(error))

    def items(self, task: Task, earlier: list[Any] | Readiness) -> list[Any] | Readiness:
        """The items of a pending task, or why it gets none. `earlier` are those that it had before a rerun."""
        if reason := self._run_pass.stop_reason(task):
            return earlier if isinstance(earlier, list) else Ending("Cancelled", reason)
        must_pause = self._run_pass.effects.must_pause
        if task.depends_on_each is None:
            if (readiness := self._upstream.rule(task)) == "wait" or must_pause():
                return "wait"
            if readiness == "run" and not is_per_item(task):
                readiness = self.when(TaskInstance(task), 1)
            return self._evaluate_items(task) if readiness == "run" else readiness
        if is_pending(source := self._run_pass.tasks[task.depends_on_each]) or must_pause():
            return "wait"
        if "count" in source:
            return self.stored_items(task.depends_on_each)
        readiness, empty = self._upstream.rule(task, results_of(source)), f"{task.depends_on_each} has no items"
        return Ending("Skipped", Reason.EMPTY_LIST, empty) if readiness == "run" else readiness

    def _evaluate_items(self, task: Task) -> list[Any] | Readiness:
        if isinstance(task.for_each, str):
            paths = _references(task.for_each)
        else:
            with metering.metering():
                texts = [source for _, source in item_templates(task)]
                paths = frozenset(path for source in texts for path in template.references(source, "text"))
            if not texts:
                return list(task.for_each)
        read = sorted(path[1] for path in paths if path[0] == "tasks" and path[1:])
        sources = {name: self._upstream.results[name] for name in read if name in self._upstream.results}
        if any(results & trigger_rules.UNFINISHED for results in sources.values()):
            return "wait"
        try:
            items = self._evaluate(task.for_each, TaskInstance(task), 1)
        except template.TemplateError as error:
            return _no_list(sources, Ending("Failed", Reason.TEMPLATE_ERROR, f"forEach: {error}"))
        if not isinstance(items, list):
            hint = "; write a JSON list, or use .splitlines()" if isinstance(items, str) else ""
            message = f"forEach gave {written.source_of(items)[:80]}, not a list{hint}"
            message = f"forEach: {items.refusal}" if isinstance(items, written.WrittenFile) else message
            return _no_list(sources, Ending("Failed", Reason.NOT_A_LIST, message))
        if len(items) > MAX_FOR_EACH_ITEMS:
            message = f"forEach gave {len(items):,} items, and the limit is {MAX_FOR_EACH_ITEMS:,}"
            return Ending("Failed", Reason.TOO_MANY_ITEMS, message)
        if not is_shallow(items):
            message = f"forEach gave an item over the limit of {MAX_VALUE_DEPTH} levels"
            return Ending("Failed", Reason.INVALID_ITEMS, message)
        fields = items_fields(items)
        # Items that are stored as text have their quotes escaped, for which their object has half as much room again.
        if (size := max(size_of(fields["items"]), size_of(fields.get("itemsText")) * 2 // 3)) > MAX_REVISION_BYTES:
            message = f"forEach gave {size:,} bytes of items, and the limit is {MAX_REVISION_BYTES:,}"
            return Ending("Failed", Reason.TOO_MANY_ITEMS, message)
        return items


def _no_list(sources: dict[str, int], fault: Ending) -> Ending:
    """A task that did not succeed has no output, and that is not the fault of the one that maps over it."""
    for name, results in sources.items():
        if results & trigger_rules.ANY_FAILURE:
            return Ending("UpstreamFailed", Reason.TRIGGER_RULE, f"{name}, which gives its items, failed")
        if results == trigger_rules.SKIPPED:
            return Ending("Skipped", Reason.TRIGGER_RULE, f"{name}, which gives its items, was skipped")
    return fault


def _references(expression: str) -> frozenset[tuple[str, ...]]:
    # Every pass repeats this, so it is not charged to the pass. Compiling has already bounded its cost.
    with metering.metering():
        return template.references(expression, "expression")


def is_per_item(task: Task) -> bool:
    """Whether a `forEach` task's `when` is asked for each item rather than once."""
    read = _references(task.when) if task.when else ()
    return bool(task.depends_on_each) or any(path[0] in ("item", "index", "inputs") for path in read)

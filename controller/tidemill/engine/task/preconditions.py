"""Whether a task may begin: its trigger rule, its setups, and its `when`."""

from typing import Any, Literal, NamedTuple

from tidemill.api.reasons import Reason
from tidemill.api.task import MAX_ITEMS, Task
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.engine import template
from tidemill.engine.common import metering, written
from tidemill.engine.common.status import size_of
from tidemill.engine.common.value_fields import MAX_DEPTH, is_shallow, items_fields
from tidemill.engine.compile.templates import item_templates
from tidemill.engine.task import trigger_rules
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.template_context import TaskInstance, task_budget

_MOST_BYTES_OF_ITEMS = 900_000
_FALSE_STARTS = ("StartTimeout", "InvalidJob", "TemplateError")


class Ending(NamedTuple):
    """The task ends without running."""

    phase: TaskPhase
    reason: Reason
    message: str


Passage = Literal["run", "wait"] | Ending


class Preconditions:
    """Tell it each node's results in the order of the graph."""

    def __init__(self, run_pass: RunPass) -> None:
        self._run_pass, self._plan = run_pass, run_pass.plan
        self._results: dict[str, int] = {}
        self._upstream: dict[str, int] = {}
        # The nodes that are unfinished or come after one that is. Only clean-up asks.
        self._busy: set[str] | None = set() if any(task.cleanup for task in self._plan.tasks.values()) else None

    def note(self, name: str, results: int) -> None:
        self._results[name] = results
        task = self._plan.tasks.get(name)
        if self._busy is not None and (
            results & trigger_rules.UNFINISHED
            or not self._busy.isdisjoint((*self._plan.upstream[name], task and task.depends_on_each))
        ):
            self._busy.add(name)

    def upstream(self, name: str) -> int:
        if name not in self._upstream:
            results = 0
            for other in self._plan.upstream[name]:
                results |= self._results[other]
            self._upstream[name] = results
        return self._upstream[name]

    def rule(self, task: Task, counterpart: int = 0) -> Passage:
        """`counterpart` is the result of the instance that this one follows through `dependsOnEach`."""
        if task.cleanup:
            return self._cleanup_rule(task, counterpart)
        for setup, _ in self._plan.setups.get(task.name, ()):
            if self._results[setup] & trigger_rules.UNFINISHED:
                return "wait"
            if self._results[setup] & trigger_rules.ANY_FAILURE:
                return Ending("UpstreamFailed", Reason.TRIGGER_RULE, f"its setup, {setup}, failed")
        ruling = trigger_rules.rule_on(task.trigger_rule, self.upstream(task.name) | counterpart)
        if ruling == "run" or ruling == "wait":
            return ruling
        culprits, fate = (
            (trigger_rules.SKIPPED, "was skipped") if ruling == "Skipped" else (trigger_rules.ANY_FAILURE, "failed")
        )
        named = (name for name in self._plan.upstream[task.name] if self._results[name] & culprits)
        culprit = next(named, task.depends_on_each if counterpart & culprits else None)
        rule = task.trigger_rule
        return Ending(
            ruling,
            Reason.TRIGGER_RULE,
            f"{culprit} {fate}, and the rule is {rule}" if culprit else f"the rule {rule} can no longer be met",
        )

    def _cleanup_rule(self, task: Task, counterpart: int) -> Passage:
        assert task.cleanup and self._busy is not None
        # Its own upstream may have failed early, while a task before that still uses what is to be removed.
        if counterpart & trigger_rules.UNFINISHED or not self._busy.isdisjoint(self._plan.upstream[task.name]):
            return "wait"
        setups = [self._run_pass.status["tasks"][name] for name in task.cleanup.of or ()]
        if setups and not any(map(_may_have_started, setups)):
            return Ending("Skipped", Reason.NO_SETUP, "its setup never started")
        return "run"

    def condition(self, instance: TaskInstance, attempt: int) -> Passage:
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

    def items(self, task: Task) -> list[Any] | Passage:
        if isinstance(task.for_each, str):
            paths = _references(task.for_each)
        else:
            with metering.metering():
                texts = [source for _, source in item_templates(task)]
                paths = frozenset(path for source in texts for path in template.references(source, "text"))
            if not texts:
                return list(task.for_each)
        read = sorted(path[1] for path in paths if path[0] == "tasks" and path[1:])
        sources = {name: self._results[name] for name in read if name in self._results}
        if any(results & trigger_rules.UNFINISHED for results in sources.values()):
            return "wait"
        try:
            items = self._evaluate(task.for_each, TaskInstance(task), 1)
        except template.TemplateError as error:
            return _no_list(sources, Ending("Failed", Reason.TEMPLATE_ERROR, f"forEach: {error}"))
        if not isinstance(items, list):
            hint = "; write a JSON list, or use .splitlines()" if isinstance(items, str) else ""
            return _no_list(
                sources,
                Ending("Failed", Reason.NOT_A_LIST, f"forEach gave {written.source_of(items)[:80]}, not a list{hint}"),
            )
        if len(items) > MAX_ITEMS:
            return Ending(
                "Failed", Reason.TOO_MANY_ITEMS, f"forEach gave {len(items):,} items, and the limit is {MAX_ITEMS:,}"
            )
        if not is_shallow(items):
            return Ending("Failed", Reason.INVALID_ITEMS, f"forEach gave an item over the limit of {MAX_DEPTH} levels")
        fields = items_fields(items)
        # Items that are stored as text have their quotes escaped, for which their object has half as much room again.
        if (size := max(size_of(fields["items"]), size_of(fields.get("itemsText")) * 2 // 3)) > _MOST_BYTES_OF_ITEMS:
            message = f"forEach gave {size:,} bytes of items, and the limit is {_MOST_BYTES_OF_ITEMS:,}"
            return Ending("Failed", Reason.TOO_MANY_ITEMS, message)
        return items


def _may_have_started(state: TaskStatus) -> bool:
    """A state tells only of the last attempt, and in doubt it is better to clean up."""
    if state["phase"] == "Succeeded" or any(map(_may_have_started, state.get("instances", {}).values())):
        return True
    return state.get("attempt", 0) > (1 if state.get("reason") in _FALSE_STARTS else 0)


def _no_list(sources: dict[str, int], fault: Ending) -> Ending:
    """A task that did not succeed has no output, and that is not the fault of the one that maps over it."""
    for name, results in sources.items():
        if results & trigger_rules.ANY_FAILURE:
            return Ending("UpstreamFailed", Reason.TRIGGER_RULE, f"{name}, which gives its items, failed")
        if results == trigger_rules.SKIPPED:
            return Ending("Skipped", Reason.TRIGGER_RULE, f"{name}, which gives its items, was skipped")
    return fault


def _references(expression: str) -> frozenset[tuple[str, ...]]:
    # Every pass asks, so this must not use up the allowance for new work. Compiling has bounded it.
    with metering.metering():
        return template.references(expression, "expression")


def is_per_item(task: Task) -> bool:
    """Whether a fan's `when` is asked for each item rather than once."""
    read = _references(task.when) if task.when else ()
    return bool(task.depends_on_each) or any(path[0] in ("item", "index", "inputs") for path in read)

"""What the results before a task mean for it: its trigger rule, its setups, and the rule of a clean-up."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.engine.common.status import Cause
from tidemill.engine.jobs.verdict import in_phase
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task import trigger_rules
from tidemill.engine.task.for_each import with_instances

_FALSE_STARTS = (Reason.START_TIMEOUT, Reason.INVALID_JOB, Reason.TEMPLATE_ERROR)


class Ending(NamedTuple):
    """The task ends without running."""

    phase: TaskPhase
    reason: Reason
    message: str = ""

    def applied_to(self, status: TaskStatus) -> TaskStatus:
        return in_phase(status, self.phase, Cause(self.reason, self.message))


Readiness = Literal["run", "wait"] | Ending


class UpstreamResults:
    def __init__(self, plan: Plan, statuses: Mapping[str, TaskStatus]) -> None:
        self._plan, self._statuses = plan, statuses
        self.results: dict[str, int] = {}
        """Of each task and group. Those before a task must be final by the time that it is asked about."""
        self._before: dict[str, int] = {}
        self._all_finished: set[str] = set()
        """The tasks and groups that are known to be finished, with all that comes before them."""

    def before(self, name: str) -> int:
        """The results of all that a task or group depends on directly."""
        if name not in self._before:
            self._before[name] = reduce(or_, set(map(self.results.__getitem__, self._plan.upstream[name])), 0)
        return self._before[name]

    def rule(self, task: Task, counterpart: int = 0) -> Readiness:
        """`counterpart` is the result of the instance that this one follows through `dependsOnEach`."""
        if task.cleanup:
            return self._cleanup_rule(task, counterpart)
        for setup, _ in self._plan.setups.get(task.name, ()):
            if self.results[setup] & trigger_rules.UNFINISHED:
                return "wait"
            if self.results[setup] & trigger_rules.ANY_FAILURE:
                return Ending("UpstreamFailed", Reason.TRIGGER_RULE, f"its setup, {setup}, failed")
        ruling = trigger_rules.rule_on(task.trigger_rule, self.before(task.name) | counterpart)
        if ruling == "run" or ruling == "wait":
            return ruling
        culprits = trigger_rules.SKIPPED if ruling == "Skipped" else trigger_rules.ANY_FAILURE
        named = (name for name in self._plan.upstream[task.name] if self.results[name] & culprits)
        culprit = next(named, task.depends_on_each if counterpart & culprits else None)
        rule, fate = task.trigger_rule, "was skipped" if ruling == "Skipped" else "failed"
        message = f"{culprit} {fate}, and the rule is {rule}" if culprit else f"the rule {rule} can no longer be met"
        return Ending(ruling, Reason.TRIGGER_RULE, message)

    def _cleanup_rule(self, task: Task, counterpart: int) -> Readiness:
        assert task.cleanup
        # The clean-up's upstream may have failed early, while an earlier task still uses what is to be removed.
        if counterpart & trigger_rules.UNFINISHED or self._follows_unfinished(task.name):
            return "wait"
        setups = [self._statuses.get(name, {}) for name in task.cleanup.of or ()]
        if setups and not any(map(_may_have_started, setups)):
            return Ending("Skipped", Reason.NO_SETUP, "its setup never started")
        return "run"

    def _follows_unfinished(self, name: str) -> bool:
        if self.before(name) & trigger_rules.UNFINISHED:
            return True
        seen, stack = set[str](), list(self._plan.upstream[name])
        while stack:
            if (other := stack.pop()) in seen or other in self._all_finished:
                continue
            if self.results[other] & trigger_rules.UNFINISHED:
                return True
            seen.add(other)
            stack += self._plan.upstream[other]
            if (task := self._plan.tasks.get(other)) and task.depends_on_each:
                stack.append(task.depends_on_each)
        self._all_finished |= seen
        return False


def _may_have_started(status: TaskStatus) -> bool:
    """A status tells only of the last attempt, and in doubt it is better to clean up."""
    return any(
        each["phase"] == "Succeeded" or each.get("attempt", 0) > (1 if each.get("reason") in _FALSE_STARTS else 0)
        for each in with_instances(status)
    )

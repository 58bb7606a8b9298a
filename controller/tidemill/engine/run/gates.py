"""Keeping requests from getting round an approval that names its approvers.

A gate is such an approval, or a task that waits for a workflow which has one. Each rule here concerns only the gates
that the request's signer may not open.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from tidemill.api.acts import Signature
from tidemill.api.limits import MAX_CHILD_RUN_DEPTH
from tidemill.api.sensor import ApprovalSensor
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.cluster.workflow_lookup import current_plan
from tidemill.engine.common import metering
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run.selection import Refused, Selection, narrowed
from tidemill.engine.task import for_each
from tidemill.engine.task.approvers import NAMES_UNCHECKED, approvers_in_words, may_give
from tidemill.engine.task.state import is_pending
from tidemill.engine.task.table import TaskTable

Barred = Mapping[str, ApprovalSensor]
"""Gates by name, each with an approval that the signer may not give."""
_Found = tuple[str, ApprovalSensor]
_PASSED = ("Succeeded", "Skipped")


@dataclass
class Gates:
    """Each `check_` raises `Refused`."""

    workflow: str
    signature: Signature
    tasks: TaskTable
    view: ClusterView
    _in_workflow: dict[str, ApprovalSensor | None] = field(default_factory=dict, init=False)

    @property
    def checked_user(self) -> str:
        return self.signature.user if self.view.installation.names_checked else ""

    def check_start(self) -> None:
        """A workflow that others start only behind their gates must not be started by hand in their place."""
        if found := self._in_front_of(self.workflow, {}):
            gate, approval = found
            raise self._refusal(f"run {self.workflow} by hand, since it lies behind {gate}", approval)

    def check_answer(self, waiting: Selection, plan: Plan) -> None:
        for name in waiting:
            if approval := self._own(plan.tasks[name]):
                raise self._refusal(f"answer {name}", approval)

    def check_mark(self, marked: Selection, revived: Selection, plan: Plan) -> None:
        """A mark before a gate counts too, since it takes away an output that may decide whether the gate asks."""
        if barred := self.barred(plan):
            self._refuse(marked, {name: name for name in barred}, barred, "mark {task}")
            self._refuse(marked, _before(barred, plan), barred, "mark {task}, which comes before {gate}")
            unpassed = _after(self._with(barred, {}, lambda each: each.get("phase") not in _PASSED), plan)
            self._refuse(marked, unpassed, barred, "mark {task} until {gate} has succeeded")
            self._refuse(revived, unpassed, barred, "have {task} decided again until {gate} has succeeded")
            skipped = _after(self._with(barred, {}, lambda each: each.get("phase") == "Skipped"), plan)
            kept_out = narrowed(marked, _was_not_let_run, self.tasks)
            self._refuse(kept_out, skipped, barred, "mark {task}, which has not run, since {gate} was skipped")
        self._check_newer_gates(marked | revived, plan)

    def check_rerun(self, chosen: Selection, plan: Plan, *, downstream: bool, moves: bool) -> None:
        """`moves` says that the run takes `plan` in place of the one under which its gates were passed."""
        reached = narrowed(chosen, _is_reached, self.tasks)
        if barred := self.barred(plan):
            if not downstream:
                up_to_gates = _before(barred, plan) | {name: name for name in barred}
                self._refuse(chosen, up_to_gates, barred, "rerun {task} without what follows it")
            if moves:
                left = self._with(barred, chosen, lambda each: True)
                behind = _after(left, plan) | {name: name for name in left}
                everything = narrowed(dict.fromkeys(plan.tasks), _is_reached, self.tasks)
                self._refuse(everything, behind, barred, "change the run's definition without rerunning {gate} too")
            unpassed = _after(self._with(barred, chosen, lambda each: each.get("phase") not in _PASSED), plan)
            self._refuse(reached, unpassed, barred, "rerun {task} without {gate}, which has not succeeded")
        if not moves:
            self._check_newer_gates(reached, plan)

    def _check_newer_gates(self, chosen: Selection, plan: Plan) -> None:
        """A run from before a gate was added must not serve to repeat what now lies behind it."""
        today = current_plan(self.workflow, self.view)
        if today is None or today is plan:
            return
        if barred := self.barred(today):
            newer = barred.keys() - replace(self, signature=Signature("")).barred(plan).keys()
            what = "repeat or mark {task} by this run's definition, since today's has {gate} before it"
            self._refuse(chosen, _after(newer, today), barred, what)

    def _in_front_of(self, workflow: str, known: dict[str, _Found | None], depth: int = 0) -> _Found | None:
        """A gate, if every way to the workflow but a start by hand leads through one."""
        if workflow in known:
            return known[workflow]
        known[workflow] = found = None
        callers = [each.name for each, _ in self.view.linked("starts", workflow) if each.name != workflow]
        if not callers or depth > MAX_CHILD_RUN_DEPTH:
            return None
        if (own := current_plan(workflow, self.view)) and own.spec.schedule:
            return None
        for caller in callers:
            if plan := current_plan(caller, self.view):
                barred = self.barred(plan)
                behind = _after(barred, plan)
                for name in (name for name, task in plan.tasks.items() if task.run and task.run.workflow == workflow):
                    if gate := behind.get(name):
                        found = f"{gate} of {caller}", barred[gate]
                    elif not (found := self._in_front_of(caller, known, depth + 1)):
                        return None
        known[workflow] = found
        return found

    def barred(self, plan: Plan) -> Barred:
        metering.charge(len(plan.tasks) // 4)
        found = ((name, self._own(task) or self._awaited(task)) for name, task in plan.tasks.items())
        return {name: approval for name, approval in found if approval}

    def _own(self, task: Task) -> ApprovalSensor | None:
        approval = task.wait.approval if task.wait else None
        return None if not approval or may_give(approval, self.signature, self.view.installation) else approval

    def _awaited(self, task: Task) -> ApprovalSensor | None:
        if (name := _awaited_workflow(task)) is None:
            return None
        if name not in self._in_workflow:
            self._in_workflow[name] = next(filter(None, map(self._own, self._tasks_from(name))), None)
        return self._in_workflow[name]

    def _tasks_from(self, workflow: str) -> Iterator[Task]:
        """Those of the workflow, and of all that it waits for in turn."""
        queue, seen = [workflow], {workflow}
        for name in queue:
            plan = current_plan(name, self.view)
            for task in plan.tasks.values() if plan else ():
                yield task
                if (other := _awaited_workflow(task)) and other not in seen:
                    seen.add(other)
                    queue.append(other)

    def _with(self, gates: Iterable[str], chosen: Selection, test: Callable[[TaskStatus], bool]) -> list[str]:
        """The gates that meet the test in some instance which is not chosen."""

        def left(name: str) -> list[TaskStatus]:
            status, indexes = self.tasks[name], chosen.get(name, frozenset())
            if indexes is None:
                return []
            instances = for_each.unpack(status) if status.get("count") else [status]
            return [each for at, each in enumerate(instances) if at not in indexes]

        return [name for name in gates if any(map(test, left(name)))]

    def _refuse(self, chosen: Selection, gate_of: Mapping[str, str], barred: Barred, what: str) -> None:
        for task in chosen:
            if gate := gate_of.get(task):
                raise self._refusal(what.format(task=task, gate=gate), barred[gate])

    def _refusal(self, what: str, approval: ApprovalSensor) -> Refused:
        if not self.view.installation.names_checked:
            return Refused(f"only named approvers may {what}, and {NAMES_UNCHECKED}")
        who = f"not {self.signature.user}" if self.signature.user else "and the request is not signed"
        return Refused(f"only {approvers_in_words(approval)} may {what}, {who}")


def _awaited_workflow(task: Task) -> str | None:
    if task.run and task.run.wait:
        return task.run.workflow
    return task.wait.workflow.name if task.wait and task.wait.workflow else None


def _is_reached(status: TaskStatus) -> bool:
    return not is_pending(status)


def _was_not_let_run(status: TaskStatus) -> bool:
    return is_pending(status) or status["phase"] in ("Skipped", "UpstreamFailed", "Cancelled")


def _parents(name: str, plan: Plan) -> list[str]:
    metering.charge(2 + len(plan.upstream[name]) // 8)
    source = plan.tasks[name].depends_on_each if name in plan.tasks else None
    return [*plan.upstream[name], *filter(None, [source])]


def _after(gates: Collection[str], plan: Plan) -> dict[str, str]:
    """All that follows any of the gates, each with one gate that it follows."""
    found: dict[str, str] = {}
    own = set(gates)
    for name in plan.upstream if gates else ():
        if gate := next(
            filter(None, (each if each in own else found.get(each) for each in _parents(name, plan))), None
        ):
            found[name] = gate
    return found


def _before(gates: Collection[str], plan: Plan) -> dict[str, str]:
    """All that precedes any of the gates, each with one gate that it precedes."""
    found: dict[str, str] = {}
    for name in reversed(list(plan.upstream)):
        if gate := name if name in gates else found.get(name):
            found |= dict.fromkeys(_parents(name, plan), gate)
    return found

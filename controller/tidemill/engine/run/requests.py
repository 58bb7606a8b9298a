"""What users ask of a run through `spec.requests`. Each is handled once, and its answer kept."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from tidemill.api.acts import Signature
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, Request, RunStatus
from tidemill.api.task_status import TaskPhase, TaskStatus
from tidemill.api.times import format_time
from tidemill.engine.cluster.request_order import in_order
from tidemill.engine.cluster.signatures import unrecorded
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.cluster.workflow_lookup import ready_workflow
from tidemill.engine.common.problems import Invalid, parse
from tidemill.engine.common.status import Cause, clip, set_reason
from tidemill.engine.history.acts import record
from tidemill.engine.jobs.verdict import in_phase
from tidemill.engine.plan import params
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run import reach, selection
from tidemill.engine.run.gates import Gates
from tidemill.engine.run.selection import Refused, Selection
from tidemill.engine.task import for_each
from tidemill.engine.task.advance_one import on_request
from tidemill.engine.task.state import is_under_way, reset
from tidemill.engine.task.table import TaskTable
from tidemill.text import some

# So that Reject and Cancel win: the first answer to an approval counts, and a Cancel undoes the reruns before it.
_RANK_IF_UNORDERED = {"Reject": 0, "Cancel": 2, "Approve": 3}


def handle_requests(this: Pass[RunStatus], tasks: TaskTable, plan: Plan | None) -> None:
    """Apply the unanswered requests to the run, in the order in which they were made."""
    run, status, view, effects = this
    handler = _RequestHandler(run, status, tasks, plan, view, effects.now)
    requests = {name: run.spec["requests"][name] for name in run.request_arrivals}
    signatures = unrecorded(run) if requests else {}
    for group in in_order(requests, run.request_arrivals) if requests else ():
        handler.rejected.clear()
        for name in sorted(group, key=lambda name: (_RANK_IF_UNORDERED.get(requests[name].get("action"), 1), name)):
            if effects.must_pause():
                return
            try:
                request = parse(Request, requests[name])
                if handler.must_wait(request):
                    continue
                signature = signatures.get(name)
                if not signature or signature.action != request.action:
                    signature = Signature(request.action)
                handler.handle(request, Gates(run.spec["workflow"], signature, tasks, view))
                record(this, signature, clip(name, 63), tasks=clip(some(request.tasks or (), 5), 300))
                answer = "Done"
            except (Refused, Invalid) as refusal:
                answer = clip(f"Refused: {refusal}", 400)
            status["requests"] = status.get("requests", {}) | {name: answer}


def fit_tasks(status: RunStatus, tasks: TaskTable, plan: Plan) -> None:
    """Drop the tasks that a new definition lacks. One that comes back must not get its old Job, child run or log."""
    removed = dict(status.pop("removedTasks", {}))
    for name in sorted(tasks.statuses.keys() - plan.tasks.keys()):
        if attempt := for_each.attempts_of(tasks[name]).get("attempt"):
            removed[name] = attempt
        del tasks[name]
    for name in sorted(removed.keys() & plan.tasks.keys()):
        tasks[name] = reset({"attempt": removed.pop(name)})
    if removed:
        status["removedTasks"] = removed


@dataclass
class _RequestHandler:
    run: StoredRun
    status: RunStatus
    tasks: TaskTable
    plan: Plan | None
    view: ClusterView
    now: datetime
    rejected: set[str] = field(default_factory=set)
    """The tasks rejected by requests that may have been made after the current one."""
    _rerun_waits: bool = False

    def must_wait(self, request: Request) -> bool:
        """A rerun waits for a stopping run to end, and later requests behind it, but for those that help it end."""
        self._rerun_waits = self._rerun_waits or (request.action == "Rerun" and "stopping" in self.status)
        if not self._rerun_waits or request.action in ("Approve", "Reject"):
            return False
        cleanups = {name for name, task in self.plan.tasks.items() if task.cleanup} if self.plan else set()
        is_mark = request.action in ("MarkSucceeded", "MarkFailed")
        return not (is_mark and request.tasks and cleanups.issuperset(request.tasks))

    def handle(self, request: Request, gates: Gates) -> None:
        if request.action == "Cancel":
            self._cancel()
        elif request.action == "Rerun":
            self._rerun(request, gates)
        elif request.action in ("Approve", "Reject"):
            self._answer_approval(request, gates)
        else:
            self._mark(request, gates)

    def _started_plan(self) -> Plan:
        if self.plan is None:
            is_lost = "revision" in self.status
            raise Refused("the run's definition is gone; rerun with latest" if is_lost else "the run has not started")
        return self.plan

    def _cancel(self) -> None:
        if self.status["phase"] in FINISHED:
            raise Refused("the run has already finished")
        self.status.setdefault("stopping", Reason.CANCELLED)

    def _answer_approval(self, request: Request, gates: Gates) -> None:
        plan = self._started_plan()
        chosen = selection.named(request.tasks or plan.tasks, self.tasks, plan)
        if "stopping" in self.status:
            chosen = {name: at for name, at in chosen.items() if plan.tasks[name].cleanup}
            if not chosen:
                raise Refused("the run is being stopped")
        phase: TaskPhase = "Succeeded" if request.action == "Approve" else "Failed"
        gates.check_answer(selection.narrowed(chosen, reach.asks, self.tasks), plan)
        how = f"by {gates.checked_user}" if gates.checked_user else "on request"

        def answer(task_status: TaskStatus) -> TaskStatus:
            if not reach.asks(task_status):
                return task_status
            word = Reason.APPROVED if phase == "Succeeded" else Reason.REJECTED
            answered = in_phase(task_status, phase, Cause(word, f"{word.lower()} {how}"))
            return {**answered, "startedAt": answered.pop("waitingSince"), "finishedAt": format_time(self.now)}

        before = dict(self.tasks.statuses)
        selection.change(self.tasks, chosen, answer)
        if self.tasks.statuses == before:
            raise reach.none_asks(request)
        if request.action == "Reject":
            self.rejected.update(name for name in chosen if self.tasks[name] != before.get(name, {}))

    def _spare_rejected(self, chosen: Selection) -> None:
        if names := sorted(self.rejected & chosen.keys()):
            raise Refused(f"{names[0]} was rejected, and it is not known which request came first; make this one again")

    def _rerun(self, request: Request, gates: Gates) -> None:
        status = self.status
        if "origin" not in self.run.spec or request.latest:
            gates.check_start()
        if "startedAt" not in status:
            if status["phase"] not in FINISHED:
                raise Refused("the run has not started")
            self._reopen()
            return
        moves = request.latest or "revision" not in status
        plan = self._latest_plan() if moves else self._started_plan()
        chosen = reach.of_rerun(request, self.tasks, plan)
        gates.check_rerun(chosen, plan, downstream=request.downstream, moves=moves)
        chosen = selection.with_setups(chosen, plan)
        self._spare_rejected(chosen)
        self._repeat(chosen)
        if request.latest:
            # What unfinished tasks wait for was worked out from the old definition.
            self._repeat(selection.in_phases(reach.UNFINISHED, self.tasks, self.tasks.statuses))
            fit_tasks(status, self.tasks, plan)
            status.pop("revision", None)
            self.plan = plan
        if request.latest or status["phase"] in FINISHED:
            self._reopen()

    def _repeat(self, chosen: Selection) -> None:
        selection.change(self.tasks, chosen, partial(on_request, "Rerun", self.now), anew=True)

    def _latest_plan(self) -> Plan:
        if selection.matching(is_under_way, self.tasks, self.tasks.statuses):
            raise Refused("tasks are running by the old definition; wait for them, or cancel the run first")
        found = ready_workflow(self.run.spec["workflow"], self.view)
        if isinstance(found, Cause):
            raise Refused(found.message)
        params.require_valid(found[1].spec, self.run.spec.get("params"))
        return found[1]

    def _mark(self, request: Request, gates: Gates) -> None:
        plan, status = self._started_plan(), self.status
        chosen = reach.of_mark(request, self.tasks, plan)
        if request.action == "MarkSucceeded":
            self._spare_rejected(chosen)
        following = selection.with_downstream(chosen, plan) if request.downstream else {}
        gates.check_mark(chosen, selection.narrowed(following, reach.never_ran, self.tasks), plan)
        selection.change(self.tasks, chosen, partial(on_request, request.action, self.now))
        self._repeat(reach.revived_by(request, chosen, self.tasks, plan))
        if status["phase"] in FINISHED:
            self._reopen()

    def _reopen(self) -> None:
        self.status["phase"] = "Queued"
        self.status.pop("broughtBackAt", None)
        self.status["restartedAt"] = format_time(self.now)
        if (finished := self.status.pop("finishedAt", None)) and "startedAt" in self.status:
            self.status["previouslyFinishedAt"] = finished
        set_reason(self.status, None)

"""Which tasks and instances each request changes. The UI lists them from here before it makes one."""

from tidemill.api.reasons import Reason
from tidemill.api.run import Request
from tidemill.api.task_status import TaskStatus
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run import selection
from tidemill.engine.run.futile import refuse_if_futile
from tidemill.engine.run.selection import Refused, Selection
from tidemill.engine.task import for_each
from tidemill.engine.task.state import TaskState, classify, is_pending
from tidemill.engine.task.table import TaskTable

_WENT_WRONG = ("Failed", "UpstreamFailed", "Cancelled")
UNFINISHED = (None, *for_each.UNFINISHED_PHASES)


def of_request(request: Request, tasks: TaskTable, plan: Plan) -> Selection:
    """All that any request but a `Cancel` changes. Raises `Refused`."""
    if request.action == "Rerun":
        return selection.with_setups(of_rerun(request, tasks, plan), plan)
    if request.action in ("Approve", "Reject"):
        if asking := selection.narrowed(selection.named(request.tasks or plan.tasks, tasks, plan), asks, tasks):
            return asking
        raise none_asks(request)
    marked = of_mark(request, tasks, plan)
    return revived_by(request, marked, tasks, plan) | marked


def of_rerun(request: Request, tasks: TaskTable, plan: Plan) -> Selection:
    """Without the setups and clean-ups around them."""
    chosen, adds_tasks = _chosen(request, tasks, plan, _WENT_WRONG), plan.tasks.keys() - tasks.statuses.keys()
    if request.failed:
        chosen = selection.narrowed(chosen, lambda each: each.get("phase") in _WENT_WRONG, tasks)
    if not chosen and not (request.latest and adds_tasks):
        raise Refused("none of them has failed" if request.tasks else "no task has failed; name the tasks to run again")
    repeated = selection.with_downstream(chosen, plan) if request.downstream else chosen
    if request.tasks and not (request.latest and adds_tasks):
        refuse_if_futile(chosen, selection.with_setups(repeated, plan), tasks, plan)
    return repeated


def of_mark(request: Request, tasks: TaskTable, plan: Plan) -> Selection:
    chosen = _chosen(request, tasks, plan, ("Failed",) if request.action == "MarkSucceeded" else UNFINISHED)
    for name in () if request.tasks else list(chosen):
        # Marking all unfinished tasks as failed leaves the clean-up tasks to run.
        if plan.tasks[name].cleanup and is_pending(tasks[name]):
            del chosen[name]
    if not chosen:
        lacking = "has failed" if request.action == "MarkSucceeded" else "is unfinished"
        raise Refused(f"no task {lacking}; name the tasks to mark")
    return chosen


def revived_by(request: Request, marked: Selection, tasks: TaskTable, plan: Plan) -> Selection:
    """The tasks that are decided again after a mark, with the setups and clean-ups that they need once more."""
    following = selection.with_downstream(marked, plan) if request.downstream else {}
    revived = selection.narrowed(following, never_ran, tasks)
    if request.action == "MarkSucceeded":
        after = {name: at for name, at in selection.with_downstream(revived, plan).items() if plan.tasks[name].cleanup}
        around = after | selection.with_setups(revived, plan)
        revived |= {name: at for name, at in around.items() if name not in marked}
    return revived


def none_asks(request: Request) -> Refused:
    subject = f"{', '.join(request.tasks)} is not" if request.tasks else "no task is"
    return Refused(f"{subject} waiting for approval")


def asks(status: TaskStatus) -> bool:
    return classify(status) is TaskState.WAITING_FOR_APPROVAL


def never_ran(status: TaskStatus) -> bool:
    return status.get("reason") == Reason.TRIGGER_RULE or status.get("phase") == "Cancelled"


def _chosen(request: Request, tasks: TaskTable, plan: Plan, otherwise: tuple[str | None, ...]) -> Selection:
    if request.tasks:
        return selection.named(request.tasks, tasks, plan)
    return selection.in_phases(otherwise, tasks, plan.tasks)

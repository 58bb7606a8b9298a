"""Finding out that a rerun would only end its tasks as `UpstreamFailed` again."""

from tidemill.engine.common import metering
from tidemill.engine.plan.plan import Plan
from tidemill.engine.run import selection
from tidemill.engine.run.selection import Refused, Selection
from tidemill.engine.task import for_each
from tidemill.engine.task.table import TaskTable
from tidemill.engine.task.trigger_rules import ANY_FAILURE, FAILED, UNFINISHED, UPSTREAM_FAILED, result_of
from tidemill.engine.task.upstream import Ending, UpstreamResults


def refuse_if_futile(named: Selection, repeated: Selection, table: TaskTable, plan: Plan) -> None:
    """`repeated` is all that the rerun of the `named` tasks takes with it."""
    if not named or selection.narrowed(named, lambda each: each.get("phase") != "UpstreamFailed", table):
        return
    upstream = UpstreamResults(plan, table.statuses)
    for name in plan.upstream:
        metering.charge(2)
        if name not in plan.tasks:
            upstream.results[name] = upstream.before(name)
        elif name not in repeated:
            upstream.results[name] = for_each.results_of(table[name])
        else:
            source = plan.tasks[name].depends_on_each
            counterpart = _counterparts(source, repeated[name], repeated, table) if source else 0
            ruling = upstream.rule(plan.tasks[name], counterpart)
            is_blocked = isinstance(ruling, Ending) and ruling.phase == "UpstreamFailed"
            if name in named and not is_blocked:
                return
            upstream.results[name] = UPSTREAM_FAILED if is_blocked else UNFINISHED
    first = next(name for name in plan.tasks if name in named)
    culprit = _culprit(first, upstream, plan)
    fate = {"Cancelled": "was cancelled", "UpstreamFailed": "never ran"}.get(table[culprit].get("phase", ""), "failed")
    if culprit != first:
        raise Refused(f"{first} cannot run, since {culprit} {fate}; rerun that, or mark it succeeded")


def _counterparts(source: str, indexes: frozenset[int] | None, repeated: Selection, table: TaskTable) -> int:
    """A failure only if each of these instances follows one."""
    statuses = for_each.unpack(table[source])
    followed = [each for at, each in enumerate(statuses) if indexes is None or at in indexes] or [table[source]]
    has_failed = source not in repeated and all(result_of(each.get("phase")) & ANY_FAILURE for each in followed)
    return FAILED if has_failed else UNFINISHED


def _culprit(name: str, upstream: UpstreamResults, plan: Plan) -> str:
    """Where the failures before a task begin."""
    while True:
        task = plan.tasks.get(name)
        before = (*plan.upstream[name], task.depends_on_each if task else None)
        earlier = next((each for each in before if each and upstream.results[each] & ANY_FAILURE), None)
        if earlier is None:
            return name
        name = earlier
        if name in plan.tasks and upstream.results[name] & FAILED:
            return name

"""Trigger rules that let a task run although the approval before it was not given."""

from collections.abc import Iterator, Mapping

from tidemill.api.task import Task
from tidemill.engine.common.problems import Problem
from tidemill.engine.plan.graph import Upstream
from tidemill.engine.plan.inherit import Declared

# The rules for failures alone are left out: they are how a workflow reacts to a rejection.
_WHATEVER_HAPPENS = ("always", "all_done", "one_done", "none_skipped")
_ANOTHER_SERVES = ("one_success", "all_done_min_one_success")


def approval_warnings(declared: list[Declared], tasks: Mapping[str, Task], graph: Upstream) -> Iterator[Problem]:
    named = {
        name for name, task in tasks.items() if task.wait and task.wait.approval and task.wait.approval.names_approvers
    }
    for each in declared if named else ():
        rule, before = each.task.trigger_rule, graph[each.task.name]
        is_loose = rule in _WHATEVER_HAPPENS or (rule in _ANOTHER_SERVES and len(before) > 1)
        if is_loose and not each.task.cleanup and (approval := next(filter(named.__contains__, before), None)):
            yield each.problem(("triggerRule",), f"{rule} lets it run although nobody has given {approval}")

"""Moving the statuses of a large run's idle tasks into pages. `engine/cluster/task_pages.py` describes those."""

import orjson

from tidemill.api import names
from tidemill.api.limits import MAX_REVISION_BYTES
from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.task_pages import drop_pages, page_data, pages_named
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.parts import parts_of
from tidemill.engine.common.status import stored_size
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task.lines import is_in_line
from tidemill.engine.task.state import is_pending
from tidemill.engine.task.table import TaskTable


def seal_idle_tasks(this: Pass[RunStatus], tasks: TaskTable, plan: Plan) -> None:
    run, status, view, effects = this
    paging = view.installation.paging
    if not paging.is_large(plan) or len(idle := _idle(tasks)) < paging.page_size:
        return
    if len(pages_named(status)) >= paging.most_pages:
        tasks.unseal()
        drop_pages(status)
        idle = _idle(tasks)
    fitting = {name: each for name, each in idle.items() if stored_size({name: each}) < MAX_REVISION_BYTES}
    for part in parts_of(fitting, stored_size):
        text = orjson.dumps(part, option=orjson.OPT_SORT_KEYS)
        # Only the write that follows this version can name the page, so one that no status names can be deleted.
        name = f"{names.slug(run.name, 40)}-tasks-{names.digest(run.uid, run.resource_version, text)}"
        effects.pages[name] = page_data(part)
        status["stored"] = [*status.get("stored", ()), {"name": name, "bytes": len(text), "tasks": len(part)}]
        tasks.seal(part)


def _idle(tasks: TaskTable) -> dict[str, TaskStatus]:
    """The unsealed tasks that nothing is under way for, and whose turn does not come with time."""

    def is_idle(name: str, status: TaskStatus) -> bool:
        if status["phase"] in FINISHED or "count" in status:
            return status["phase"] in FINISHED
        # At the front of its line, a task's reason may change at every pass. That is not worth another page.
        return is_pending(status) or (is_in_line(status) and not is_in_line(tasks.sealed.get(name, {})))

    return {name: status for name, status in tasks.unsealed.items() if is_idle(name, status)}

"""The Job that a task would get, worked out from a Workflow's file with no run, for `tidemill render`."""

from collections.abc import Mapping
from datetime import datetime

from tidemill.api.base import Json
from tidemill.api.kinds import RUN
from tidemill.api.run import RunSpec, RunStatus
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import format_time
from tidemill.engine import template
from tidemill.engine.cluster.stored import Stored
from tidemill.engine.cluster.view import Installation
from tidemill.engine.common.problems import parse
from tidemill.engine.common.value_fields import output_fields
from tidemill.engine.compile.actions import sources_of
from tidemill.engine.compile.templates import item_templates
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import dates
from tidemill.engine.task.table import TaskInstance
from tidemill.engine.task.template_context import RunContext
from tidemill.engine.task.values import Values


def preview_job(plan: Plan, task: str, spec: Json, namespace: str, now: datetime, outputs: Mapping[str, str]) -> Json:
    """The first attempt's Job in a run with this spec, if all else succeeded. Raises `TemplateError`."""
    metadata = {
        "name": f"{spec['workflow']}-preview",
        "namespace": namespace,
        "uid": "preview",
        "resourceVersion": "0",
        "creationTimestamp": format_time(now),
    }
    status: RunStatus = dates(parse(RunSpec, spec), now, plan, now)
    succeeded = TaskStatus(phase="Succeeded")
    status["tasks"] = {
        name: {**succeeded, **output_fields(outputs.get(name, f"<output of {name}>"))} for name in plan.tasks
    }
    if plan.spec.vars_from:
        status["vars"] = {name: f"<vars.{name}>" for name in _variables_read(plan.tasks[task])}
    run = Stored.of(RUN, {"metadata": metadata, "spec": spec})
    installation = Installation(helper_image="<the operator's image>", server_url="<the server>")
    context = RunContext(run, status, plan, Values(status, {}), installation)
    instance = TaskInstance(plan.tasks[task])
    if instance.task.is_mapped:
        items = instance.task.for_each
        first = items[0] if isinstance(items, list) and items else "<item>"
        item = template.render_value(first, context.names(instance, 1), template.is_own_template)
        instance = TaskInstance(instance.task, 0, item)
    job = context.manifest(instance, JobKey(run, task, 1, instance.map_index), {})
    del job["metadata"]["ownerReferences"]
    return job


def _variables_read(task: Task) -> set[str]:
    """The keys of `vars` that a valid task's templates name."""
    paths = [path for _, source, kind in sources_of(task) for path in template.references(source, kind)]
    paths += (path for _, source in item_templates(task) for path in template.references(source, "text"))
    return {path[1] for path in paths if path[0] == "vars" and path[1:]}

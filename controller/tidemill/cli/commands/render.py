"""`tidemill render`."""

from dataclasses import replace
from datetime import UTC, datetime

import click

from tidemill.api.reencoding import reencoded
from tidemill.api.task import Task
from tidemill.cli import inputs, options, workflow_file
from tidemill.cli.output import print_data
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.common.value_fields import read_value
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.plan.params import as_json
from tidemill.engine.plan.plan import Plan
from tidemill.engine.template import TemplateError
from tidemill.manifests.preview import preview_job
from tidemill.text import one_line


@click.command("render")
@workflow_file.argument
@click.option("--task", metavar="NAME", required=True, help="The task to render.")
@workflow_file.option
@click.option("--item", metavar="VALUE", help="For a forEach task: its item. Default: the first, or a placeholder.")
@inputs.logical_date
@inputs.param
@click.option(
    "--output-of",
    "outputs",
    metavar="TASK=VALUE",
    multiple=True,
    callback=inputs.pairs,
    help="What an upstream task wrote to $TIDEMILL_OUTPUT. Default: a placeholder.",
)
@options.namespace
@options.unused_context
@options.output
@options.pass_settings
def command(
    settings: options.Settings,
    file: str,
    task: str,
    workflow: str | None,
    item: str | None,
    logical_date: str | None,
    texts: dict[str, str],
    outputs: dict[str, str],
) -> None:
    """Print the Job that a task's first attempt, or a sensor's check, would get, with no cluster."""
    manifest, plan = workflow_file.read_workflow(file, workflow)
    for name in (task, *outputs):
        if name not in plan.tasks:
            raise click.UsageError(one_line(f'there is no task "{name}".{did_you_mean(name, plan.tasks)}'))
    if not plan.tasks[task].has_pod:
        raise click.ClickException(one_line(f"{task} has no Job: {_podless(plan.tasks[task])}"))
    plan = _with_item(compile_workflow(reencoded(manifest.document.body["spec"])), task, item)
    spec = {
        "workflow": manifest.metadata("name") or "unnamed",
        "logicalDate": logical_date,
        "params": inputs.read_params(plan.spec, texts),
    }
    namespace = settings.namespace or manifest.metadata("namespace") or "default"
    try:
        job = preview_job(plan, task, reencoded(spec), namespace, datetime.now(UTC).replace(microsecond=0), outputs)
    except TemplateError as error:
        cure = ". If it needs a real output, give one with --output-of TASK=VALUE" if plan.outputs_read else ""
        cure += ". If it needs a real item, give one with --item" if plan.tasks[task].is_mapped and not item else ""
        raise click.ClickException(one_line(f"cannot render {task}: {str(error).rstrip('.')}{cure}")) from None
    print_data(job, settings.output or "yaml")


def _podless(task: Task) -> str:
    if task.run:
        return f"it starts a run of the workflow {task.run.workflow}; render that one's tasks"
    if task.wait:
        return f"the operator itself waits for {as_json(task.wait.manifest())}"
    return "it is a join, which succeeds as soon as its trigger rule is met"


def _with_item(plan: Plan, task: str, given: str | None) -> Plan:
    """The plan in which the first item of the task's list is the one that was asked for."""
    source = own = plan.tasks[task]
    while source.depends_on_each:
        source = plan.tasks[source.depends_on_each]
    if not own.is_mapped:
        if given is not None:
            raise click.UsageError(f"{task} has no forEach, so it has no items")
        return plan
    listed = source.for_each if isinstance(source.for_each, list) else []
    item = read_value(given) if given is not None else next(iter(listed), "<item>")
    return replace(plan, tasks={**plan.tasks, task: own.model_copy(update={"for_each": [item]})})

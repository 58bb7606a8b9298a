"""`tidemill test`."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tidemill.airflow_import.names import object_name
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.run import RequestAction
from tidemill.api.times import format_time, parse_user_time
from tidemill.cli import airflow_options, inputs, options
from tidemill.cli.output import print_data
from tidemill.cli.rehearsal import Narrator, Rehearsal
from tidemill.cli.trial import Trial
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.plan.plan import Plan
from tidemill.local import staging
from tidemill.local.cluster import LocalCluster
from tidemill.local.loop import SkippingLoop
from tidemill.local.machine import Machine
from tidemill.local.sources import CannotRun, Sources
from tidemill.manifests import loader
from tidemill.manifests.objects import Manifest
from tidemill.project.airflow.options import DagOptions
from tidemill.project.reading import is_python
from tidemill.text import one_line

_AMPLE_SLOTS = 1_000_000


def _mounts(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Path]:
    mounts = {}
    for each in given:
        path, _, folder = each.partition("=")
        if not path.startswith("/") or not path.strip("/") or not folder:
            raise click.BadParameter(f"{each!r} is not PATH=FOLDER, as in /data=./samples")
        if not (found := Path(folder).expanduser()).exists():
            raise click.BadParameter(f"there is no folder {folder!r}")
        mounts[path.rstrip("/")] = found.resolve()
    return mounts


@click.command("test")
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(exists=True))
@inputs.param
@inputs.logical_date
@click.option("--workflow", metavar="NAME", help="Start only this one, and those that its sensors wait for.")
@click.option("--task", metavar="NAME", help="Run only this task.")
@click.option(
    "--output-of",
    "outputs",
    metavar="TASK=VALUE",
    multiple=True,
    callback=inputs.pairs,
    help="With --task: the output of a task that it reads.",
)
@click.option(
    "--mount",
    "mounts",
    metavar="PATH=FOLDER",
    multiple=True,
    callback=_mounts,
    help="Use this folder where tasks name PATH. May be repeated.",
)
@click.option("--fast-forward", is_flag=True, help="Skip the time of waits and retry delays.")
@click.option("--approve/--reject", default=None, help="The answer to every approval. Default: ask.")
@airflow_options.for_this_machine
@options.unused_context
@options.unused_namespace
@options.output
@options.pass_settings
def command(
    settings: options.Settings,
    paths: tuple[str, ...],
    texts: dict[str, str],
    logical_date: str | None,
    workflow: str | None,
    task: str | None,
    outputs: dict[str, str],
    mounts: dict[str, Path],
    fast_forward: bool,
    approve: bool | None,
    dag_options: DagOptions,
) -> None:
    """Run the workflows of a file, a project or a folder of Airflow DAGs on this machine, with no cluster.

    The engine is the operator's, but each task is a local process: it runs as you, and not in its image.
    Datasets and sensors between the workflows work. Schedules do not tick, and notifications are only printed.
    Secrets and ConfigMaps come from the files, or from variables such as MY_DB_URL.
    """
    if sys.platform == "win32":
        raise click.ClickException("tasks need a Unix shell; run this in WSL")
    if outputs and not task:
        raise click.UsageError("--output-of goes with --task")
    trial = Trial.of(paths or (".",), replace(dag_options, claims=dict.fromkeys(mounts, "local")))
    found, files = trial.manifests, trial.files
    specs = {_name(each): each.document.body["spec"] for each in found if each.kind == kinds.WORKFLOW.name}
    plans = {name: compile_workflow(spec) for name, spec in specs.items()}
    workflow = _chosen(plans, workflow, task)
    answer: RequestAction | None = None if approve is None else "Approve" if approve else "Reject"
    loop = SkippingLoop(fast_forward=fast_forward)
    sources = Sources([*_secrets_and_config_maps(files), *trial.secrets], os.environ)
    with TemporaryDirectory(prefix="tidemill-") as scratch, asyncio.Runner(loop_factory=lambda: loop) as runner:
        try:
            if workflow and task:
                specs = {workflow: staging.only_task(specs[workflow], plans[workflow], task, outputs)} | {
                    name: spec for name, spec in specs.items() if name != workflow
                }
                plans[workflow] = compile_workflow(specs[workflow])
            narrator = Narrator(plans, err=settings.output is not None)
            now = loop.now().replace(microsecond=0)

            def date_of(name: str) -> datetime:
                return parse_user_time(logical_date, plans[name].zone) if logical_date else now

            alone = [(workflow, date_of(workflow))] if workflow and task else None
            runs = list(_runs(plans, alone or staging.first_runs(plans, workflow, date_of, now), texts, loop))
            narrator.say("Tasks run on this machine, as you, and not in their images.")
            objects = list(_surroundings(found, plans, sources, narrator))
        except CannotRun as error:
            raise click.ClickException(one_line(str(error))) from None
        for name, spec in specs.items():
            objects.append(
                (kinds.WORKFLOW, name, {"spec": staging.staged(spec, plans[name], plans, fast_forward=fast_forward)})
            )
        folders = list(dict.fromkeys(Path(file).resolve().parent for file in files))
        machine = Machine(
            Path(scratch), sources, mounts, folders, narrator.say, trial.code, trial.environments, trial.python
        )
        cluster = LocalCluster(loop, machine, narrator)

        async def play() -> int:
            for kind, name, body in objects:
                cluster.create(kind, {"metadata": {"name": name}, **body})
            for run in runs:
                cluster.create(kinds.RUN, {"metadata": {"generateName": f"{run['workflow']}-"}, "spec": run})
            return await Rehearsal(cluster, plans, narrator, answer, fast_forward=fast_forward).follow()

        code = runner.run(play())
    if settings.output:
        print_data({"apiVersion": "v1", "kind": "List", "items": list(cluster.runs.values())}, settings.output)
    raise click.exceptions.Exit(code or int(not trial.is_whole and not workflow))


def _name(manifest: Manifest) -> str:
    return manifest.metadata("name") or manifest.metadata("generateName").rstrip("-")


def _chosen(plans: Mapping[str, Plan], workflow: str | None, task: str | None) -> str | None:
    if not plans:
        raise click.ClickException("there is no Workflow to run")
    if workflow and workflow not in plans and object_name(workflow) in plans:
        workflow = object_name(workflow)
    if workflow and workflow not in plans:
        raise click.UsageError(one_line(f'there is no workflow "{workflow}".{did_you_mean(workflow, plans)}'))
    if not task:
        return workflow
    candidates = {name: plan for name, plan in plans.items() if workflow in (None, name)}
    owners = [name for name, plan in candidates.items() if task in plan.tasks]
    if not owners:
        known = [name for plan in candidates.values() for name in plan.tasks]
        raise click.UsageError(one_line(f'there is no task "{task}".{did_you_mean(task, known)}'))
    if len(owners) > 1:
        raise click.UsageError(f"choose a workflow with --workflow: {', '.join(owners)}")
    return owners[0]


def _runs(
    plans: Mapping[str, Plan],
    starts: list[staging.Start],
    texts: Mapping[str, str],
    loop: SkippingLoop,
) -> Iterator[Json]:
    """Their specs. Each workflow gets the parameters that it declares."""
    if not starts:
        raise click.UsageError(f"each workflow is started by another; choose one with --workflow: {', '.join(plans)}")
    declared = {key for name, _ in starts for key in plans[name].spec.params or ()}
    for name, moment in starts:
        known = plans[name].spec.params or {}
        own = {key: text for key, text in texts.items() if key in known or key not in declared}
        # A run would wait for a date that is still to come.
        loop.skip(max(moment - loop.now(), timedelta()).total_seconds())
        given = inputs.read_params(plans[name].spec, own)
        yield {"workflow": name, "params": given, "logicalDate": format_time(moment)}


def _surroundings(
    found: Sequence[Manifest], plans: Mapping[str, Plan], sources: Sources, narrator: Narrator
) -> Iterator[tuple[kinds.Kind, str, Json]]:
    """The Datasets, Pools and ConfigMaps that the workflows need. Those that the files lack are made up."""
    tasks = [task for plan in plans.values() for task in plan.tasks.values()]
    needed: dict[tuple[kinds.Kind, str], Json] = {
        **{(kinds.DATASET, name): {} for plan in plans.values() for name in plan.datasets},
        **{(kinds.POOL, task.pool): {"slots": _AMPLE_SLOTS} for task in tasks if task.pool},
    }
    given = {
        (kind, _name(each)): {
            key: value for key, value in (each.document.body.get("spec") or {}).items() if value is not None
        }
        for each in found
        for kind in (kinds.DATASET, kinds.POOL)
        if each.kind == kind.name
    }
    for (kind, name), spec in (needed | given).items():
        if (kind, name) not in given:
            narrator.say(f'The {kind.name} "{name}" is not in the files. A cluster would need it.')
        yield kind, name, {"spec": spec}
    for name in dict.fromkeys(name for plan in plans.values() for name in plan.spec.vars_from or ()):
        yield kinds.CONFIG_MAP, name, {"data": sources.data("ConfigMap", name)}
    for each in found:
        if each.kind in (kinds.RUN.name, kinds.BACKFILL.name):
            narrator.say(f'The {each.kind} "{_name(each)}" is passed over; use -p and --logical-date.')


def _secrets_and_config_maps(files: Sequence[str]) -> Iterator[Json]:
    for file in map(Path, files):
        if file.is_file() and not is_python(file.name):
            with file.open("rb") as source:
                bodies = [each.body for each in loader.load(source).documents if isinstance(each.body, dict)]
            for body in bodies:
                if body.get("kind") in ("Secret", "ConfigMap") and isinstance(body.get("metadata"), dict):
                    yield body

"""`tidemill deploy`."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from tidemill.airflow_import.exports import Exports
from tidemill.api.base import Json
from tidemill.api.kinds import WORKFLOW
from tidemill.cli import airflow_options, dags, inputs, options
from tidemill.cli.commands.build import print_manifests
from tidemill.cli.commands.run import start
from tidemill.cli.output import note, print_data
from tidemill.cli.session import connected, settings
from tidemill.cli.valid import exit_on_errors, nothing_found, read_project
from tidemill.client.cluster import Cluster
from tidemill.client.server import Server, ServerUnavailable, find_server, summon_server
from tidemill.engine.common.suggest import did_you_mean
from tidemill.manifests.lint import Plans, check
from tidemill.manifests.objects import Manifest
from tidemill.project import pinning
from tidemill.project.airflow.handover import Handover
from tidemill.project.airflow.options import DagOptions
from tidemill.project.airflow.reading import has_dags
from tidemill.project.airflow.secrets import SecretChange, Secrets
from tidemill.project.changes import KINDS, Change
from tidemill.project.code import Code, commit_of
from tidemill.project.definitions import Definitions
from tidemill.project.deployment import Deployment
from tidemill.project.errors import ProjectError
from tidemill.project.packages.pinning import PackageOptions, pin_environments
from tidemill.project.packages.requirements import requirements_of
from tidemill.project.project import Project, located
from tidemill.text import counted, one_line, printable, size_in_words, some

_COLOURS = {"added": "green", "changed": "yellow", "removed": "red", "+": "green", "-": "red", "@": "cyan"}


@dataclass(frozen=True)
class _Asked:
    path: str
    name: str | None
    dry_run: bool
    prune: bool
    take_over: bool
    only_print: bool
    to_run: str | None
    texts: dict[str, str]
    with_code: bool
    timeout: timedelta
    upgrade: bool
    reinstall: bool
    index_secret: str | None
    dag_options: DagOptions
    airflow_runs: tuple[Path, ...]
    airflow_paused_at: str | None
    resume: bool


@click.command("deploy")
@click.argument("path", default=".", type=click.Path(exists=True))
@click.option("--dry-run", is_flag=True, help="Show the diff, and write nothing.")
@click.option("--prune", is_flag=True, help="Remove what this project deployed earlier and no longer defines.")
@click.option("--print", "only_print", is_flag=True, help="Upload the code, and print manifests that pin it.")
@click.option("--run", "to_run", metavar="WORKFLOW", help="Then run this workflow, as `run --watch` does.")
@inputs.param
@click.option("--project", "name", metavar="NAME", help="Its name, if not that in pyproject.toml or of its folder.")
@click.option("--take-over", is_flag=True, help="Replace objects that this project did not deploy.")
@click.option("--no-code", "with_code", flag_value=False, default=True, help="Upload nothing: for self-contained work.")
@click.option("--upgrade", is_flag=True, help="Move the packages to the newest versions that fit.")
@click.option("--reinstall", is_flag=True, help="Install the same versions again, for an image that has changed.")
@click.option(
    "--index-secret", metavar="NAME", help="The Secret with a package index's login. Default: tidemill-index."
)
@airflow_options.for_project
@click.option(
    "--airflow-runs",
    metavar="FILE",
    multiple=True,
    type=airflow_options.FILE,
    help="Go on after the runs that `airflow dags list-runs -o json` printed.",
)
@inputs.time_option("--airflow-paused-at", help="Go on after all that was due in Airflow by this time.")
@click.option("--resume", is_flag=True, help="Start the schedules of DAGs, which are suspended when they are new.")
@inputs.timeout(timedelta(hours=1), help="How long to wait for the workflows to be ready.")
@options.note
@options.output
@options.context
@options.namespace
def command(**given: Any) -> None:
    """Lint a project, upload its code, apply its workflows, and wait until they are ready.

    PATH is the project's folder, or a folder or file in it. If anything is invalid, nothing is applied.

    PATH may also be a folder of Airflow DAGs. A DAG that cannot run here is named and left out, and the exit code is 1.
    """
    asked = _Asked(**given)
    if asked.only_print and (asked.prune or asked.take_over):
        raise click.UsageError("--print applies nothing, so it goes with neither --prune nor --take-over")
    if asked.to_run and (asked.only_print or asked.dry_run or settings().output):
        raise click.UsageError("--run goes with none of --print, --dry-run and -o")
    if asked.texts and not asked.to_run:
        raise click.UsageError("-p sets a parameter of the run that --run starts, so give --run too")
    # A file may run an event loop of its own as it is imported.
    found = read_project(Project.at(asked.path, asked.name))
    secrets = _secrets(found, asked.dag_options)
    found = dags.with_dags(found, asked.dag_options, secrets.exports, named=bool(asked.name))
    dags.report(found, in_full=asked.dry_run)
    plans: Plans = {}
    exit_on_errors([*found.findings, *check(found.manifests, plans)])
    handover = Handover(found, asked.resume)
    if asked.airflow_runs or asked.airflow_paused_at:
        for remark in list(handover.take_over(asked.airflow_runs, asked.airflow_paused_at, datetime.now(UTC))):
            note(remark)
    if asked.to_run:
        _check_run(asked.to_run, asked.texts, plans)
    if not found.manifests and not asked.prune:
        raise nothing_found([asked.path])
    asyncio.run(connected(lambda cluster: _deploy(_in_their_namespace(cluster, found), handover, secrets, asked)))


def _check_run(name: str, texts: dict[str, str], plans: Plans) -> None:
    """Before anything is applied."""
    by_name = {key: plan for (_, key), plan in plans.items()}
    if name not in by_name:
        raise click.UsageError(one_line(f'there is no workflow "{name}".{did_you_mean(name, list(by_name))}'))
    inputs.read_params(by_name[name].spec, texts)


def _secrets(found: Definitions, options: DagOptions) -> Secrets:
    """DAG files are loaded with the Variables and connections that their tasks will get."""
    given = airflow_options.exports_in(options)
    with airflow_options.explained():
        if given == Exports() and not has_dags(found, options) and not any(map(dags.runs_airflow, found.manifests)):
            return Secrets([], given)
        return asyncio.run(connected(lambda cluster: Secrets.read(_in_their_namespace(cluster, found), given)))


async def _deploy(cluster: Cluster, handover: Handover, secrets: Secrets, asked: _Asked) -> None:
    found, project = handover.found, handover.found.project
    assert project
    await secrets.write(cluster, dry_run=True)
    manifests = [each for each in found.manifests if _is_named(each)]
    server, with_code = await _server_for(cluster, project, manifests, asked)
    bodies: list[Json] = [each.document.body for each in manifests]
    code = pinning.code_of(project, found) if with_code else None
    if code:
        for remark in pinning.remarks(project, found, code):
            note(remark)
        commit = commit_of(project)
        bodies = [pinning.pinned(project, each, code, commit) for each in manifests]
        packages = PackageOptions(asked.upgrade, asked.reinstall, asked.index_secret, asked.dry_run)
        workflows = [body for body in bodies if body["kind"] == WORKFLOW.name]
        await pin_environments(cluster, server, project, code, workflows, packages, note)
    elif any(map(pinning.uses_code, manifests)) and project.whole and requirements_of(project).sources:
        note("Warning: without the project's code, tasks get none of its packages, and have only their images'.")
    deployment = Deployment(
        cluster, project, found, asked.take_over, trusts_name=bool(asked.name), amend=handover.amend
    )
    if not asked.only_print:
        sources = (project.name_of(located(each.file)) for each in manifests)
        await deployment.plan(list(zip(sources, bodies, strict=True)), prune=asked.prune)
        if not deployment.changes:
            raise nothing_found([asked.path])
    if server and code and not asked.dry_run:
        await _upload(server, project, manifests, code)
    if not asked.dry_run:
        await secrets.write(cluster, dry_run=False)
    for each in secrets.changes:
        _show(each, err=asked.only_print)
    if asked.only_print:
        for body in bodies if found.of_dags else ():
            handover.amend_printed(body, await cluster.find(KINDS[body["kind"]], body["metadata"]["name"]))
        print_manifests(bodies, settings().output)
        raise click.exceptions.Exit(int(bool(found.refused)))
    if asked.dry_run:
        for change in deployment.changes:
            _show_diff(change)
    else:
        await deployment.apply(_show)
    not_ready = {} if asked.dry_run else await deployment.not_ready(asked.timeout.total_seconds())
    _conclude(deployment, secrets, code, not_ready, asked)
    _tell_suspended(handover)
    if not_ready or (found.refused and not asked.to_run):
        raise click.exceptions.Exit(1)
    if asked.to_run:
        await start(cluster, asked.to_run, asked.texts, None, emit=True, watch=True)


def _in_their_namespace(cluster: Cluster, found: Definitions) -> Cluster:
    named = sorted({each.metadata("namespace") or cluster.namespace for each in found.manifests})
    if len(wanted := {*named, *filter(None, [settings().namespace])}) > 1:
        raise ProjectError(
            f"a deployment goes to one namespace, but -n, the context and the files name {' and '.join(sorted(wanted))}"
        )
    return replace(cluster, namespace=named[0]) if named else cluster


def _is_named(manifest: Manifest) -> bool:
    if not manifest.metadata("name"):
        place = f"{manifest.file}:{manifest.document.line}"
        note(f"{place}: the {manifest.kind} is passed over, since with a generateName each deployment would add one.")
    return bool(manifest.metadata("name"))


async def _server_for(
    cluster: Cluster, project: Project, manifests: list[Manifest], asked: _Asked
) -> tuple[Server | None, bool]:
    """The server, and whether the workflows get the code."""
    if not any(map(pinning.uses_code, manifests)):
        return None, False
    if asked.with_code and (server := await (find_server if asked.dry_run else summon_server)(cluster)):
        return server, True
    for manifest in manifests:
        surely = pinning.cannot_do_without_code(manifest)
        # A module of the project that a task imports may be in its image too, which --no-code says.
        if why := pinning.why_code_is_needed(project, manifest) if asked.with_code else surely:
            need = f"workflow {manifest.metadata('name')} needs the project's code, since {why}"
            if not asked.with_code:
                raise ProjectError(f"{need}. Leave out --no-code")
            if not asked.dry_run:
                cure = "Run `tidemill doctor`" + ("" if surely else ", or give --no-code if the image has that module")
                raise ProjectError(f"{need}, and no server keeps code for {cluster.namespace}. {cure}")
            # Only a write would tell whether a server is there.
            note(f"Warning: {need}, and no server has shown itself in namespace {cluster.namespace} yet.")
            return None, True
    return None, False


async def _upload(server: Server, project: Project, manifests: list[Manifest], code: Code) -> None:
    try:
        if not await server.has_archive("code", code.sha256):
            await server.put_code(code.sha256, code.data)
            note(f"Uploaded {counted(len(code.names), 'file')} ({size_in_words(len(code.data))}) of {project.root}.")
    except ServerUnavailable as error:
        if not any(pinning.why_code_is_needed(project, each) for each in manifests):
            error.add_note("These workflows are self-contained, so --no-code deploys them without it.")
        raise


def _show(change: Change | SecretChange, *, err: bool = False) -> None:
    if not settings().output:
        action = click.style(change.action.ljust(8), fg=_COLOURS.get(change.action))
        click.echo(f"{action} {one_line(f'{change}: {change.reason}' if change.reason else str(change))}", err=err)


def _show_diff(change: Change) -> None:
    if change.action not in ("unchanged", "kept") and not settings().output:
        _show(change)
        click.echo("\n".join(click.style(printable(line), fg=_COLOURS.get(line[0])) for line in change.diff()))


def _conclude(
    deployment: Deployment, secrets: Secrets, code: Code | None, not_ready: dict[str, str], asked: _Asked
) -> None:
    project, namespace = deployment.project.name, deployment.cluster.namespace
    changes: list[Change | SecretChange] = [*secrets.changes, *deployment.changes]
    if form := settings().output:
        objects = [
            {"kind": each.kind.name, "name": each.name, "action": each.action, "reason": each.reason or None}
            for each in changes
        ]
        refused = [
            {"file": each.file, "dag": each.place or None, "reason": each.message} for each in deployment.found.refused
        ]
        left_out = {"leftOut": refused} if refused else {}
        data = {"project": project, "namespace": namespace, "code": code and code.sha256, "dryRun": asked.dry_run}
        print_data(data | {"objects": objects, "notReady": not_ready} | left_out, form)
    else:
        for change in changes:
            if change.action == "kept":
                _show(change)
        counts = ", ".join(f"{count} {action}" for action, count in Counter(each.action for each in changes).items())
        verb = "Would deploy" if asked.dry_run else "Deployed"
        click.echo(f"{verb} {project} to namespace {namespace}: {counts}.")
    for name, cause in not_ready.items():
        note(f"{WORKFLOW.name} {name} is applied, but not ready: {cause}")


def _tell_suspended(handover: Handover) -> None:
    if forgotten := sorted(handover.not_listed & handover.suspended - handover.taken_over):
        note(
            f"Warning: Airflow's runs of {some(forgotten, 10)} were not listed, so these stay suspended."
            " `tidemill resume` starts one as if Airflow had never run it."
        )
    if ready := sorted(handover.suspended & handover.taken_over):
        note(f"Suspended, and ready to go on after Airflow: {some(ready)}. To start: --resume, or `tidemill resume`.")
    if others := sorted(handover.suspended - handover.not_listed - handover.taken_over):
        note(
            f"Suspended: {some(others)}. Pause the DAGs in Airflow, then deploy with --airflow-runs FILE --resume."
            " For a DAG that Airflow has never run, `tidemill resume` is enough."
        )

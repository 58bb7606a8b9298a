"""The `tidemill` program. It imports a command only to run it, so that it starts quickly."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from tidemill.api.version import VERSION
from tidemill.cli import options
from tidemill.kube.errors import KubeError
from tidemill.project.errors import ProjectError
from tidemill.text import error_text

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each name is a module of `tidemill.cli.commands` that defines `command`.
SECTIONS = {
    "On files, with no cluster": {
        "init": "Write a small project to start from.",
        "lint": "Check manifests, with file and line.",
        "schedule": "Show when runs start, and the ds of each.",
        "render": "Print the Job that a task would get.",
        "test": "Run a file's or a project's workflows on this machine.",
        "build": "Print the manifests that a Python file creates.",
        "import-airflow": "Print manifests for Airflow DAG files.",
    },
    "Look": {
        "list": "List workflows, runs, backfills, pools or datasets.",
        "status": "Show a run's tasks, and why each is held or failed.",
        "why": "Follow what holds a workflow, run or task to its root.",
        "logs": "Print the log of a run or of one task.",
        "output": "Print a task's output.",
        "packages": "Print the locked versions that tasks get.",
        "files": "List or download the files that a task left.",
        "graph": "Draw the tasks of a file, workflow or run.",
        "ui": "Serve the web UI on this machine.",
    },
    "Start and stop": {
        "deploy": "Upload a project's code, and apply its workflows.",
        "run": "Start a run of a workflow.",
        "backfill": "Run a workflow for past intervals.",
        "emit": "Report a dataset's update.",
        "suspend": "Start no more scheduled runs of a workflow.",
        "resume": "Let them start again.",
    },
    "Steer a run": {
        "cancel": "Stop a run.",
        "rerun": "Repeat failed or chosen tasks.",
        "mark": "Mark tasks as succeeded or failed.",
        "approve": "Approve tasks that wait for it.",
        "reject": "Reject them.",
    },
    "Set up": {
        "doctor": "Check an installation, and say how to mend it.",
        "operator": "Run the operator.",
        "server": "Copy runs and logs into the store, and serve them.",
        "backup": "Print a namespace's objects with their statuses.",
        "restore": "Put such a backup back.",
        "inherit": "Give a namespace an earlier one's stored runs and logs.",
        "completion": "Print the completion script for a shell.",
    },
}
INTERRUPTED = 130
COMPLETE_VARIABLE = "_TIDEMILL_COMPLETE"


class _Program(click.Group):
    def main(self, *args: Any, **extra: Any) -> Any:
        if sys.argv[0].removesuffix(".exe").endswith("kubectl-tidemill"):
            extra.setdefault("prog_name", "kubectl tidemill")
        extra.setdefault("complete_var", COMPLETE_VARIABLE)
        return super().main(*args, **extra)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        summaries = (each for section in SECTIONS.values() for each in section.items())
        commands = [CompletionItem(name, help=summary) for name, summary in summaries if name.startswith(incomplete)]
        return [*commands, *click.Command.shell_complete(self, ctx, incomplete)]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        # Modules stay for good, so no collection, then or at exit, needs to walk them.
        gc.disable()
        try:
            command: click.Command = import_module(f"tidemill.cli.commands.{cmd_name.replace('-', '_')}").command
        finally:
            gc.freeze()
            gc.enable()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.list_commands(ctx) and not ctx.resilient_parsing:
            from tidemill.engine.common.suggest import did_you_mean

            ctx.fail(f"No such command {args[0]!r}.{did_you_mean(args[0], self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        try:
            return super().invoke(ctx)
        except (KubeError, ProjectError) as error:
            raise click.ClickException(error_text(error)) from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@options.context
@options.namespace
@options.output
@click.version_option(VERSION, message="tidemill %(version)s")
def main() -> None:
    """Airflow's scheduling as a Kubernetes operator."""

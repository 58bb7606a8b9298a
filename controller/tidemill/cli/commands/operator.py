"""`tidemill operator`."""

import json
from typing import Any

import click

from tidemill.cli import daemon_options, options


def _pod_template(ctx: click.Context, option: click.Parameter, given: str) -> dict[str, Any]:
    from tidemill.api.pod import PodTemplate
    from tidemill.engine.common.problems import Invalid, parse

    try:
        return parse(PodTemplate, json.loads(given)).manifest()
    except (ValueError, Invalid) as error:
        raise click.BadParameter(str(error)) from None


@click.command("operator")
@daemon_options.namespaces
@daemon_options.metrics_address
@click.option(
    "--helper-image",
    metavar="IMAGE",
    default="",
    help="The image for built-in checks and notifications: the operator's own.",
)
@click.option(
    "--helper-pod",
    metavar="JSON",
    default="{}",
    callback=_pod_template,
    help="A pod template under those of such pods.",
)
@click.option(
    "--task-pod", metavar="JSON", default="{}", callback=_pod_template, help="A pod template under that of every pod."
)
@click.option(
    "--checks-per-second",
    type=click.FloatRange(min=0.1),
    default=2,
    show_default=True,
    help="The rate that all sensor checks with a Job of their own share.",
)
@click.option("--no-checkers", is_flag=True, help="Give each check of a built-in sensor a Job, and share no checker.")
@click.option(
    "--max-finished-jobs",
    type=click.IntRange(min=0),
    default=5000,
    show_default=True,
    help="Past this many, the oldest succeeded Jobs are deleted.",
)
@click.option(
    "--wait-for-store", is_flag=True, help="Prune a run or its Jobs only once `tidemill server` has stored them."
)
@click.option(
    "--server-url", metavar="URL", default="", help="Where task pods reach `tidemill server`, for code and files."
)
@click.option("--ui-url", metavar="URL", default="", help="Where people open the shared UI, for links.")
@click.option(
    "--names-checked", is_flag=True, help="The chart's admission policies cover its namespaces, so signatures are true."
)
@daemon_options.lease
@options.context
@options.pass_settings
def command(
    settings: options.Settings,
    /,
    namespaces: tuple[str, ...],
    helper_image: str,
    helper_pod: dict[str, Any],
    task_pod: dict[str, Any],
    wait_for_store: bool,
    server_url: str,
    no_checkers: bool,
    ui_url: str,
    names_checked: bool,
    **given: Any,
) -> None:
    """Run the operator, in or outside a cluster."""
    from tidemill.engine.cluster.view import Installation
    from tidemill.operator.main import run
    from tidemill.operator.options import Options

    run(
        Options(
            context=settings.context,
            namespaces=daemon_options.watched(settings, namespaces),
            installation=Installation(
                helper_image,
                helper_pod,
                task_pod,
                wait_for_store,
                server_url.rstrip("/"),
                ui_url.rstrip("/"),
                has_checkers=not no_checkers,
                names_checked=names_checked,
            ),
            **given,
        )
    )

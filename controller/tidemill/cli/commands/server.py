"""`tidemill server`."""

import re
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from tidemill.cli import daemon_options, options, shared_ui

if TYPE_CHECKING:
    from tidemill.api.store_key import ServiceAddress


def _retention(ctx: click.Context, option: click.Parameter, given: str) -> timedelta:
    # A deploy builds its environments between uploading code and applying what pins it.
    return daemon_options.duration_between(given, "1h" if option.name == "code_retention" else "10s", "36500d")


def _quota(ctx: click.Context, option: click.Parameter, given: str) -> int:
    from tidemill.engine.common.quantities import amount_of

    if not (amount := int(amount_of(given) or 0)):
        raise click.BadParameter(f"{given!r} is not a size, such as 500Mi or 20Gi")
    return amount


def _service(ctx: click.Context, option: click.Parameter, given: str | None) -> "ServiceAddress | None":
    from tidemill.api.store_key import ServiceAddress

    if given is None:
        return None
    if not (parts := re.fullmatch(r"([-a-z0-9]+)/([-a-z0-9]+):([-a-z0-9]+)", given)):
        raise click.BadParameter(f"{given!r} is not NAMESPACE/NAME:PORT, such as tidemill/tidemill-server:api")
    return ServiceAddress(namespace=parts[1], name=parts[2], port=parts[3])


@click.group("server", commands=[shared_ui.command], invoke_without_command=True)
@daemon_options.store()
@click.option(
    "--retention",
    metavar="DURATION",
    default="90d",
    show_default=True,
    callback=_retention,
    help="How long a run and its logs are kept after it has ended.",
)
@click.option(
    "--files-retention",
    metavar="DURATION",
    default="7d",
    show_default=True,
    callback=_retention,
    help="How long a task's files are kept.",
)
@click.option(
    "--code-retention",
    metavar="DURATION",
    default="7d",
    show_default=True,
    callback=_retention,
    help="How long code and environments are kept once no workflow or run names them.",
)
@click.option(
    "--quota",
    metavar="SIZE",
    default="5Gi",
    show_default=True,
    callback=_quota,
    help="How much code, environments and files each namespace may have.",
)
@daemon_options.namespaces
@click.option(
    "--address",
    metavar="HOST:PORT",
    default="127.0.0.1:8443",
    show_default=True,
    callback=daemon_options.address,
    help="Where to serve stored runs, logs, code and files.",
)
@click.option(
    "--service",
    metavar="NAMESPACE/NAME:PORT",
    callback=_service,
    help="The Service that leads to --address. Without it, the server stores, but no client finds it.",
)
@daemon_options.metrics_address
@daemon_options.lease
@options.context
@options.pass_settings
def command(settings: options.Settings, /, namespaces: tuple[str, ...], **given: Any) -> None:
    """Copy runs and logs into the store, and serve them."""
    if click.get_current_context().invoked_subcommand:
        return
    if given["store"] is None:
        raise click.MissingParameter(param_type="option", param_hint="'--store'")
    from tidemill.server.main import run
    from tidemill.server.options import Options

    run(Options(context=settings.context, namespaces=daemon_options.watched(settings, namespaces), **given))

"""The options of the commands that run in the chart's pods."""

from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

import click

from tidemill.cli import options

if TYPE_CHECKING:
    from tidemill.store.store import Store


def address(ctx: click.Context, option: click.Parameter, given: str) -> tuple[str, int]:
    host, colon, port = given.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter(f"{given!r} is not HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def place(ctx: click.Context, option: click.Parameter, given: str | None) -> tuple[str, str] | None:
    namespace, _, name = (given or "").partition("/")
    if given and not (namespace and name):
        raise click.BadParameter(f"{given!r} is not NAMESPACE/NAME")
    return (namespace, name) if given else None


def _store(ctx: click.Context, option: click.Parameter, given: str | None) -> "Store | None":
    from tidemill.store.errors import StoreError
    from tidemill.store.store import Store

    try:
        return None if given is None else Store.open(given)
    except (ValueError, StoreError) as error:
        raise click.BadParameter(str(error)) from None


def duration_between(given: str, shortest: str, longest: str) -> timedelta:
    from tidemill.api.times import parse_duration

    try:
        duration = parse_duration(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not parse_duration(shortest) <= duration <= parse_duration(longest):
        raise click.BadParameter(f"{given} is not between {shortest} and {longest}")
    return duration


def watched(settings: options.Settings, namespaces: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (settings.namespace, *namespaces))))


namespaces = click.option(
    "-n",
    "--namespace",
    "namespaces",
    type=options.NAMESPACE,
    multiple=True,
    help="Watch only this namespace. May be repeated. Default: all.",
)
metrics_address = click.option(
    "--metrics-address",
    metavar="HOST:PORT",
    default="127.0.0.1:8080",
    show_default=True,
    callback=address,
    help="Where to serve /metrics, /healthz and /readyz.",
)
lease = click.option(
    "--lease",
    metavar="NAMESPACE/NAME",
    callback=place,
    help="The Lease that replicas share. Default: one for each set of watched namespaces.",
)
store = partial(
    click.option,
    "--store",
    metavar="URL",
    callback=_store,
    help="A folder, or s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX.",
)

"""The options that say what a run is about: its parameters and its logical date."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import click

from tidemill.api.base import Json
from tidemill.api.times import format_duration, parse_duration, parse_user_time
from tidemill.api.workflow import WorkflowSpec
from tidemill.client.params import read_texts
from tidemill.engine.common.problems import Invalid
from tidemill.engine.plan import params
from tidemill.text import one_line

F = TypeVar("F", bound=Callable[..., Any])


def is_utf8(argument: str) -> bool:
    return argument.encode(errors="replace").decode() == argument


def pairs(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for each in given:
        name, equals, text = each.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"{each!r} is not NAME=VALUE")
        if name in texts:
            raise click.BadParameter(f"{name!r} is given twice")
        if not is_utf8(each):
            raise click.BadParameter(f"{each!r} is not UTF-8")
        texts[name] = text
    return texts


def _time(ctx: click.Context, option: click.Parameter, given: str | None) -> str | None:
    try:
        if given is not None:
            parse_user_time(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return given


param = click.option(
    "-p",
    "--param",
    "texts",
    metavar="NAME=VALUE",
    multiple=True,
    callback=pairs,
    help="Set a parameter. Arrays and objects are JSON. May be repeated.",
)
time_option = partial(click.option, metavar="TIME", callback=_time)
first_date = time_option("--from", "first", help="Only runs with this logical date or a later one.")
last_date = time_option("--to", "last", help="Only runs up to this logical date. A bare date covers its whole day.")
logical_date = time_option("--logical-date", help="The date that the run is about. Default: now.")
no_emit = click.option("--no-emit", "emit", flag_value=False, default=True, help="Give no dataset an event.")


def timeout(longest: timedelta, *, help: str) -> Callable[[F], F]:
    def read(ctx: click.Context, option: click.Parameter, given: str) -> timedelta:
        try:
            length = parse_duration(given)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
        if not timedelta(0) < length <= longest:
            raise click.BadParameter(f"should be more than 0s, and at most {format_duration(longest)}")
        return length

    return click.option("--timeout", metavar="DURATION", default="1m", show_default=True, callback=read, help=help)


def read_params(spec: WorkflowSpec, texts: Mapping[str, str]) -> Json:
    """The values that `-p` gave, each of its parameter's type, and checked as the operator will check them."""
    try:
        return read_texts(params.accepted(spec, texts), texts)
    except Invalid as invalid:
        lines = (" ".join(["-p", *map(str, each.path[2:])]) + f": {each.message}" for each in invalid.problems)
        raise click.UsageError("\n       ".join(map(one_line, lines))) from None

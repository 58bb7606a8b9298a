"""The options that mean the same before and after a command's name."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Literal

import click


@dataclass
class Settings:
    context: str | None = None
    namespace: str | None = None
    output: Literal["json", "yaml"] | None = None
    note: str = ""


pass_settings = click.make_pass_decorator(Settings, ensure=True)


def _remember(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    settings = ctx.ensure_object(Settings)
    if value is not None:
        setattr(settings, str(option.name), value)


def _remember_note(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    from tidemill.client.signing import clean_note

    try:
        _remember(ctx, option, value and clean_note(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


class _Namespace(click.ParamType[str]):
    name = "namespace"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", value):
            self.fail(f"{value!r} is not a namespace's name, which has lower-case letters, digits and -", param, ctx)
        return value


NAMESPACE = _Namespace()

_context = partial(click.option, "--context", metavar="NAME", expose_value=False, callback=_remember)
_namespace = partial(click.option, "-n", "--namespace", type=NAMESPACE, expose_value=False, callback=_remember)
context = _context(help="The kubeconfig context to use.")
namespace = _namespace(help="The namespace, if not the context's.")
# A command that needs no cluster takes them too, so that a script can give every command the same options.
unused_context, unused_namespace = _context(hidden=True), _namespace(hidden=True)
_output = partial(
    click.option,
    type=click.Choice(["json", "yaml"], case_sensitive=False),
    expose_value=False,
    callback=_remember,
    help="Print data for programs to read.",
)
output = _output("-o", "--output")
# For a command in which --output means a task's output.
short_output = _output("-o", "output")
note = click.option(
    "-m", "--note", metavar="TEXT", expose_value=False, callback=_remember_note, help="Say why, for the record."
)

"""Rendering a template, with a function for each kind of field. Each raises only `TemplateError`."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jinja2 import nodes

from tidemill.engine.common.nesting import map_scalars
from tidemill.engine.template.errors import only_template_errors
from tidemill.engine.template.interpreter import Interpreter
from tidemill.engine.template.quoted import with_quoted_templates
from tidemill.engine.template.shell.commands import find_script, passes_env_on
from tidemill.engine.template.shell.script import Script, assemble
from tidemill.engine.template.syntax import is_template, parse, sole_expression
from tidemill.engine.template.values import Context, Piece, require_sendable, to_json

_DOLLARS = re.compile(r"\$\$?")


class Launch(NamedTuple):
    """How a container starts. Every text is escaped for Kubernetes' own `$(VAR)` expansion."""

    command: list[str]
    args: list[str]
    env: dict[str, str]


@only_template_errors()
def render_text(source: str, context: Context) -> str:
    """Plain text, with nothing quoted: for a field that no shell or kubelet expands."""
    return _joined(_pieces(source, context))


@only_template_errors()
def render_pieces(source: str, context: Context, *, binds_values: bool = False) -> list[Piece]:
    """The author's text and the values, kept apart for a caller that quotes or binds the values."""
    interpreter = Interpreter(context, binds_values=binds_values)
    return [piece for piece in _pieces(source, context, interpreter) if piece.text or piece.is_value]


@only_template_errors()
def render_value(value: Any, context: Context, is_rendered: Callable[[str], bool] = is_template) -> Any:
    """Render the strings in a JSON value. One that is a single expression keeps that expression's type."""
    interpreter = Interpreter(context)

    def render(part: Any) -> Any:
        return _typed(parse(part), interpreter) if isinstance(part, str) and is_rendered(part) else part

    return map_scalars(render, value)


@only_template_errors()
def evaluate(expression: str, context: Context) -> Any:
    """The JSON value of a bare expression."""
    return _typed(with_quoted_templates(expression), Interpreter(context))


@only_template_errors()
def render_script(source: str, context: Context) -> Script:
    """A script, and the variables that carry its values. Neither is escaped for Kubernetes."""
    source = source.replace("\r\n", "\n")
    return assemble(_pieces(source, context), source, any_language=True)


@only_template_errors()
def render_container_text(source: str, context: Context) -> str:
    """An argument or env value for a Pod. The author's $(NAME) expands there, and nothing in a value does."""
    return _container_text(_pieces(source, context))


@only_template_errors()
def render_argv(command: list[str], args: list[str], context: Context) -> Launch:
    """A container's command and args, and the env they need, all ready for the Pod."""
    interpreter = Interpreter(context)
    rendered = [_pieces(source, context, interpreter) for source in (*command, *args)]
    plain = [_joined(pieces) for pieces in rendered]
    argv = [_container_text(pieces) for pieces in rendered]
    env = {}
    if found := find_script(plain):
        shell, index = found
        script = assemble(rendered[index], [*command, *args][index], inherits_env=passes_env_on(plain[:shell]))
        argv[index] = escape(script.text)
        env = {name: escape(text) for name, text in script.env.items()}
    return Launch(argv[: len(command)], argv[len(command) :], env)


def _pieces(source: str, context: Context, interpreter: Interpreter | None = None) -> list[Piece]:
    if not is_template(source):
        return [Piece(require_sendable(source), False)]
    return (interpreter or Interpreter(context)).render(parse(source))


def _joined(pieces: list[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _typed(tree: nodes.Template, interpreter: Interpreter) -> Any:
    expression = sole_expression(tree)
    if expression is None:
        return _joined(interpreter.render(tree))
    value = to_json(interpreter.budget, interpreter.value(expression))
    require_sendable(json.dumps(value, ensure_ascii=False, default=str))
    return value


def escape(text: str) -> str:
    """`text`, written so that Kubernetes hands it to the container unchanged."""
    return text.replace("$", "$$")


def _container_text(pieces: Sequence[Piece]) -> str:
    """In a Pod's command, args and env, Kubernetes expands $(NAME) and turns $$ into $."""
    parts: list[str] = []
    authored: list[str] = []
    for piece in pieces:
        if piece.is_value:
            # After the last ")" no reference is complete, and the value must not complete one.
            closed, parenthesis, rest = "".join(authored).rpartition(")")
            parts += closed, parenthesis, _DOLLARS.sub("$$", rest), escape(piece.text)
            authored = []
        else:
            authored.append(piece.text)
    return "".join(parts + authored)

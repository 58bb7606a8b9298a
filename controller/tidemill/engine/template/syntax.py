"""Source text to Jinja's syntax tree."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

from tidemill.engine.common import metering
from tidemill.engine.template.errors import TemplateError

MAX_SOURCE = 256 * 1024
_SHORT_SOURCE = 512
_STEPS_PER_TOKEN = 12
TAG = re.compile(r"\{[{%].*?(?:[}%]\}|\Z)", re.DOTALL)
_NAME_PART = re.compile(r"[\w-]+", re.ASCII)
_TOKEN = re.compile(r"\w+|\S")

_Token = tuple[int, str, str]

# No source may hold a NUL, so these delimiters turn comments off.
_DIALECT = Environment(comment_start_string="\0#", comment_end_string="#\0")


def is_template(source: str) -> bool:
    return "{{" in source or "{%" in source


def parse(source: str) -> nodes.Template:
    """The tree is shared between callers, who must not change it."""
    return _tree(source, False)


def parse_expression(source: str) -> nodes.Template:
    """A bare expression, with or without {{ }} around it, as a template of that expression alone."""
    source = source.strip()
    if not source:
        raise TemplateError("The expression is empty. Write one, such as params.full, or remove the field.")
    if not source.startswith("{{"):
        return _tree(source, True)
    tree = parse(source)
    if sole_expression(tree) is None:
        raise TemplateError("This must be one expression. Write it without {{ }}, such as params.limit > 3.")
    return tree


def sole_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None


def unsupported(node: nodes.Node) -> str:
    tag = {"CallBlock": "call", "FromImport": "from", "Scope": "autoescape", "For": "for … recursive"}.get(
        type(node).__name__, type(node).__name__.lower()
    )
    return f"{{% {tag} %}} is not available. Templates have if, for, set, with, macro, filter and raw."


def _tree(source: str, bare: bool) -> nodes.Template:
    return metering.meter().once((source, bare), lambda: _charged_parse(source, bare))


def _charged_parse(source: str, bare: bool) -> nodes.Template:
    code = source if bare else "".join(TAG.findall(source))
    # A tag may seem to end early, inside a string, so the rest is not free.
    metering.charge(_STEPS_PER_TOKEN * len(_TOKEN.findall(code)) + len(source))
    return (_parse_short if len(source) <= _SHORT_SOURCE else _parse_long)(source, bare)


def _parse(source: str, bare: bool) -> nodes.Template:
    if len(source) > MAX_SOURCE:
        raise TemplateError(f"The template is longer than {MAX_SOURCE:,} characters. Move the script into the image.")
    if "\0" in source:
        raise TemplateError("The template holds a NUL character. Remove it.")
    try:
        parser = Parser(_DIALECT, "")
        tokens = _DIALECT.lexer.tokeniter(source, None, state="variable" if bare else None)
        parser.stream = TokenStream(_DIALECT.lexer.wrap(_whole_task_names(tokens)), None, None)
        if not bare:
            return parser.parse()
        expression = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected {parser.stream.current.value!r} after the expression")
        return nodes.Template([nodes.Output([expression], lineno=1)])
    except TemplateSyntaxError as error:
        cure = (
            "Write one Jinja expression, such as params.limit > 3 and not params.full."
            if bare
            else "If the braces are not meant for Tidemill, put them between {% raw %} and {% endraw %}."
        )
        raise TemplateError(f"Syntax error on line {error.lineno}: {str(error.message).rstrip('.')}. {cure}") from None


def _whole_task_names(tokens: Iterable[_Token]) -> Iterator[_Token]:
    """Read `tasks.load-eu.output` as `tasks["load-eu"].output`, where Jinja would see a subtraction."""
    before, held = ("", ""), list[_Token]()
    for token in tokens:
        line, kind, text = token
        if held and _NAME_PART.fullmatch(text):
            held.append(token)
            continue
        name = "".join(part for _, _, part in held[1:])
        if name and not name.isidentifier() and text in (".", "["):
            held = [(line, "operator", "["), (line, "string", f"'{name}'"), (line, "operator", "]")]
        yield from held
        held = [token] if (kind, text, before[1]) == ("operator", ".", "tasks") and before[0] != "." else []
        if not held:
            yield token
        before = (before[1], text)
    yield from held


# Two caches bound the memory held, not just the number of trees.
_parse_short = lru_cache(maxsize=8192)(_parse)
_parse_long = lru_cache(maxsize=64)(_parse)

"""What a template may do, though its author can hardly have meant it."""

import re
from collections.abc import Callable, Iterable, Iterator

from jinja2 import nodes

from tidemill.engine.common import metering
from tidemill.engine.template.airflow_names import REPLACEMENTS, unknown_name
from tidemill.engine.template.dates import DATE_NAMES
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.lint import Kind, tree_of
from tidemill.engine.template.quoted import OWN_NAMES, RUN_NAMES, analysed, quoted_texts
from tidemill.engine.template.syntax import is_template

Rule = Callable[[str, Kind], Iterable[str]]
"""From a valid source, with or without braces, to warnings that each end with the cure."""

# Tidemill's names, Airflow's and Argo's. What follows one tells it from Go's {{ index .Values "key" }}.
_NAMES = "|".join(
    sorted({*RUN_NAMES, *DATE_NAMES, *REPLACEMENTS, "inputs", "item", "index", "macros", "workflow", "steps"})
)
_DOUBLE = rf"\{{\{{-?\s*\(?(?:{_NAMES})(?:[.\[]|\s*(?:[-+~=*|]|(?=\}})))[^{{}}]{{0,200}}\}}\}}"
_TAG = rf"\{{%-?\s*(?:if|for)\s[^{{}}]{{0,100}}?\b(?:{_NAMES})\b[^{{}}]{{0,100}}%\}}"
_READ = (
    rf"(?:(?:{'|'.join(sorted(DATE_NAMES))}|run_id|item|attempt)\b|(?:params|vars|inputs|tasks|macros)(?=[.\[]))"
    r"(?:[.\[][^{}:\n]{1,200}?| ?[-+~|] [^{}:\n]{1,200}?|\|\w[^{}:\n]{0,200}?)?"
)
_SINGLE = re.compile(rf"(?<![{{$%@])\{{(?P<space> ?){_READ}(?P=space)\}}")
_TEMPLATE = re.compile(rf"{_DOUBLE}|{_TAG}|(?<![{{$])\{{ {_READ} \}}")
# Python's own placeholders, and jq's and JavaScript's maps.
_FORMATS_ITSELF = re.compile(r"""\bf["']|\.format(_map)?\(|\b(jq|yq|node|awk|xargs|parallel)\b""")
_UNREAD_NAME = re.compile(r"\$[({]?[A-Za-z_][\w.]*[)}]?|(params|vars|inputs|tasks)\.[\w.-]+")


def templates_in(text: str) -> Iterator[str]:
    """What looks like a template in a text that is not rendered."""
    return (found[0] for found in _TEMPLATE.finditer(text))


def foreign_names(text: str) -> Iterator[str]:
    """For a text that would be rendered if it read only Tidemill's names."""
    try:
        analysis = analysed(text) if is_template(text) else None
    except TemplateError:
        return
    if analysis:
        names = [read.path[0] for read in analysis.reads if read.path[0] not in OWN_NAMES]
        for cause in [*(unknown_name(name, OWN_NAMES) for name in names[:1]), *analysis.problems][:1]:
            yield f"{text[:80]} stays as it is. {cause} If the braces are meant, put {{% raw %}} around them"


def single_braces(source: str, kind: Kind) -> Iterator[str]:
    """Python's f-strings and `format` halve the braces of a template."""
    formats_itself = "{" in source and _FORMATS_ITSELF.search(source)
    for found in _SINGLE.finditer(source):
        inside = found[0][1:-1].strip()
        if not formats_itself or (found["space"] and not re.match(r"(item|ts|attempt)\b", inside)):
            yield (
                f"{found[0][:80]} stays as it is, because a template has two braces. Write {{{{ {inside[:80]} }}}},"
                f" which in a Python f-string is {{{{{{{{ {inside[:80]} }}}}}}}}"
            )
            return


def _quoted_braces(source: str, kind: Kind) -> Iterator[str]:
    tree = tree_of(source, kind) if "'" in source or '"' in source else None
    for text in quoted_texts(tree, printed=False) if tree else ():
        foreign = list(foreign_names(text)) if kind == "expression" else []
        cure = "inside an expression, braces in quotes are text. Write the name bare, and join text to it with ~"
        yield from foreign or [f"{found[:80]} stays as it is: {cure}" for found in templates_in(text)][:1]


def _fixed_answers(source: str, kind: Kind) -> Iterator[str]:
    tree = tree_of(source, kind) if "'" in source or '"' in source or kind == "expression" else None
    for node in tree.find_all((nodes.Or, nodes.Compare, nodes.Output)) if tree else ():
        metering.charge(4)
        match node:
            case nodes.Or(
                left=nodes.Compare(ops=[nodes.Operand(op="eq" | "ne")]), right=nodes.Const(value=str(text))
            ) if text:
                yield f"`or {text!r:.60}` is always true. To compare with several values, write NAME in ['a', 'b']"
            case nodes.Compare(
                expr=nodes.Const(value=str(text)), ops=[nodes.Operand(expr=nodes.Const() | nodes.List())]
            ) if _UNREAD_NAME.fullmatch(text):
                yield f"{text!r:.60} is plain text, so the answer never changes. Write a name bare, as in params.mode"
            case nodes.Output(nodes=[nodes.Getattr(attr="phase", node=task)]) if kind == "expression" and _is_task(
                task
            ):
                yield "every phase counts as true. Compare it, as in tasks.NAME.phase == 'Succeeded'"


def _is_task(node: nodes.Node) -> bool:
    return isinstance(node, (nodes.Getattr, nodes.Getitem)) and node.node == nodes.Name("tasks", "load")


_RULES: tuple[Rule, ...] = (single_braces, _quoted_braces, _fixed_answers)


def warnings(source: str, kind: Kind) -> list[str]:
    metering.charge(len(_RULES) + len(source) // metering.CHARACTERS_PER_STEP)
    return list(dict.fromkeys(message for rule in _RULES for message in rule(source, kind)))

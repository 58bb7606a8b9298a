"""Warnings of a condition, in a template or a script, whose answer is not what it seems to be."""

import re
from collections.abc import Iterator

from jinja2 import nodes

from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.compile.warnings.comparisons import declared_kind, subject_of
from tidemill.engine.template.analysis import SourceKind

_UNREAD_NAME = re.compile(r"\$[({]?[A-Za-z_][\w.]*[)}]?|(params|vars|inputs|tasks)\.[\w.-]+")
_ANSWERS = frozenset({"true", "false", "yes", "no", "on", "off"})
_BARE_PARAM = re.compile(r"[\s{]*params(\.\w+|\[[^]]+\])[\s}]*")
_VALUE = r"""["']?\{\{-? *(?P<name>is_latest|(?:params|vars)(?:\.\w+|\[["'][\w-]+["']\])) *-?\}\}["']?"""
_WORD = r"""(?<![\w-])["']?(?:true|false)\b["']?"""
_EQUALS = r" +(?:==?|!=) +"
_MISREADINGS = (
    re.compile(_VALUE + _EQUALS + _WORD),
    re.compile(_WORD + _EQUALS + _VALUE),
    re.compile(rf"\b(?:if|elif|while|until) +(?:! +)?{_VALUE} *(?:;|\n|&&|\|\|)"),
    re.compile(rf"\bcase +{_VALUE} +in\s+\(?{_WORD}\)"),
)


def boolean_warnings(script: str, spec: WorkflowSpec) -> Iterator[str]:
    """A script takes a boolean for the word true or false, though it prints as True or False."""
    metering.charge(len(script) // 4)
    names = (found["name"] for pattern in _MISREADINGS for found in pattern.finditer(script))
    for name in dict.fromkeys(names):
        if declared_kind(re.findall(r"[\w-]+", name), spec) == "a boolean":
            yield (
                f"{name} prints as True or False, and the script expects true or false."
                f" Write {{{{ {name} | lower }}}}, or use {{% if {name} %}}"
            )


def fixed_answer_warnings(tree: nodes.Template, kind: SourceKind) -> Iterator[str]:
    for node in tree.find_all((nodes.Or, nodes.Compare, nodes.Output)):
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
            case nodes.Output(nodes=[nodes.Getattr(attr="phase", node=nodes.Getattr() | nodes.Getitem() as task)]):
                if kind == "expression" and task.node == nodes.Name("tasks", "load"):
                    yield "every phase counts as true. Compare it, as in tasks.NAME.phase == 'Succeeded'"


def text_as_truth_warnings(tree: nodes.Template, source: str, kind: SourceKind, spec: WorkflowSpec) -> Iterator[str]:
    for path, _ in map(subject_of, _tested(tree, kind == "expression")):
        param = (spec.params or {}).get(path[1]) if len(path) == 2 and path[0] == "params" else None
        word = param.default.lower() if param and isinstance(param.default, str) else ""
        # A `when` takes the text false for false, but only if that is its whole value.
        if word in _ANSWERS and not (word in ("true", "false") and _BARE_PARAM.fullmatch(source)):
            yield (
                f'{".".join(path)} is text, and all text but "" counts as true, even "no" and "false". Give it the'
                " default true or false, without quotes"
            )


def _tested(node: nodes.Node, is_tested: bool) -> Iterator[nodes.Node]:
    """The lookups whose values are taken for true or false."""
    if is_tested and isinstance(node, (nodes.Getattr, nodes.Getitem)):
        yield node
    passes_on = is_tested and isinstance(node, (nodes.Template, nodes.Output, nodes.And, nodes.Or))
    for child in node.iter_child_nodes():
        is_test = isinstance(node, (nodes.If, nodes.CondExpr)) and child is node.test
        yield from _tested(child, passes_on or is_test or isinstance(node, nodes.Not))

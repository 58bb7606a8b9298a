"""Templates where an expression or a list has text: `when: "'{{ ds }}' > …"` and `forEach: ["/in/{{ ds }}"]`."""

from collections.abc import Iterator
from copy import deepcopy

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from tidemill.engine.common import metering
from tidemill.engine.template.access import GLOBALS
from tidemill.engine.template.analysis import try_analyse
from tidemill.engine.template.dates import DATE_NAMES
from tidemill.engine.template.syntax import is_template, parse, parse_expression

RUN_NAMES = frozenset({"run_id", "trigger", "params", "tasks", "attempt", "is_latest", "events", "vars"})
OWN_NAMES = frozenset({*RUN_NAMES, *DATE_NAMES, *GLOBALS, "inputs", "item", "index"})


def is_own_template(text: str) -> bool:
    """Whether `text` is a template that reads only Tidemill's names. Other braces are meant for another program."""
    found = try_analyse(text) if is_template(text) else None
    return found is not None and not found.problems and all(read.path[0] in OWN_NAMES for read in found.reads)


def with_quoted_templates(expression: str) -> nodes.Template:
    """The tree of an expression, in which each quoted template joins its parts as `~` would."""
    tree = parse_expression(expression)
    if not is_template(expression.strip()[1:]):
        return tree
    metering.charge(len(expression))
    expanded: nodes.Template = _Expansion().visit(deepcopy(tree, {id(tree.environment): tree.environment}))
    return expanded


def quoted_templates(expression: str) -> list[str]:
    """The templates in quotes that a valid expression renders."""
    if not is_template(expression.strip()[1:]):
        return []
    return list(filter(is_own_template, quoted_texts(parse_expression(expression), printed=True)))


def quoted_texts(node: nodes.Node, *, printed: bool) -> Iterator[str]:
    """The strings with braces in a tree. `printed` includes those that are a whole `{{ }}`, which escapes them."""
    for child in node.iter_child_nodes():
        metering.charge(1)
        if not isinstance(child, nodes.Const):
            yield from quoted_texts(child, printed=printed)
        elif isinstance(node, nodes.Output) and not printed:
            continue
        elif is_template(str(child.value)) and not _is_replaced(child, node):
            yield child.value


def _is_replaced(text: nodes.Node, parent: nodes.Node) -> bool:
    """In `params.file | replace('{{ ds }}', ds)`, the braces are meant as text."""
    match parent:
        case nodes.Filter(name="replace") | nodes.Call(node=nodes.Getattr(attr="replace")):
            return any(text is each for each in parent.args[:1])
    return False


class _Expansion(NodeTransformer):
    def generic_visit(self, node: nodes.Node, parent: nodes.Node | None = None) -> nodes.Node:
        if not isinstance(node, nodes.Const):
            return super().generic_visit(node, node)
        if isinstance(node.value, str) and parent and not _is_replaced(node, parent) and is_own_template(node.value):
            match parse(node.value).body:
                case [nodes.Output(nodes=parts)]:
                    texts = [nodes.Const(each.data) if isinstance(each, nodes.TemplateData) else each for each in parts]
                    return nodes.Concat(texts, lineno=node.lineno)
        return node

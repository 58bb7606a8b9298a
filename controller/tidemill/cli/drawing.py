"""A graph as text for a terminal, Mermaid or Graphviz. The schema keeps quotes and markup out of names."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from click import style

from tidemill.api.run import RunStatus
from tidemill.api.task import Task
from tidemill.cli.output import look
from tidemill.client.graph import Graph

_MOST_LANES = 24
_FILLS = {
    "green": "#bbf7d0",
    "red": "#fecaca",
    "yellow": "#fef08a",
    "cyan": "#a5f3fc",
    "blue": "#bfdbfe",
    "magenta": "#f5d0fe",
    "bright_black": "#e5e7eb",
}


class Node(NamedTuple):
    name: str
    kind: str
    """`task`, or `group`: the point at which all of a group's tasks have ended."""
    after: Sequence[str]
    group: str = ""
    notes: str = ""
    phase: str = ""


def nodes_of(graph: Graph, status: RunStatus | None) -> list[Node]:
    """Each after those that it depends on. A group is a node only if something depends on it."""
    awaited, nodes = {each for before in graph.upstream.values() for each in before}, []
    for name, before in graph.upstream.items():
        if name in graph.tasks:
            task, task_status = graph.task(name), (status or {}).get("tasks", {}).get(name, {})
            notes = ", ".join(filter(None, (*(_traits(task) if task else ()), task_status.get("progress"))))
            phase = "" if status is None else task_status.get("phase", "Pending")
            nodes.append(Node(name, "task", before, (task and task.group) or "", notes, phase))
        elif name in awaited:
            nodes.append(Node(name, "group", before, name, "the whole group"))
    return nodes


def _traits(task: Task) -> Iterator[str | None]:
    yield f"waits: {task.wait.condition}" if task.wait else None
    yield f"runs {task.run.workflow}" if task.run else None
    yield f"each of {task.depends_on_each}" if task.depends_on_each else "forEach" if task.is_mapped else None
    yield task.trigger_rule if task.trigger_rule != "all_success" else None
    yield task.when and "conditional"
    yield "cleanup" if task.cleanup else None
    yield f"updates {' '.join(task.outlets)}" if task.outlets else None


def text(nodes: list[Node]) -> Iterator[str]:
    """Lines that run from each task down to those after it. A graph too wide for that names them instead."""
    rails, width = _rails(nodes), max((len(node.name) for node in nodes), default=0)
    indent = max((len(row) for _, row in rails), default=0)
    for node, (gap, row) in zip(nodes, rails or [("", "●")] * len(nodes), strict=True):
        symbol, colour = look(node.phase) if node.phase else ("●" if node.kind == "task" else "◆", "cyan")
        group = f"in {node.group}" if node.group and node.kind == "task" else ""
        after = f"after {', '.join(node.after)}" if node.after and not rails else ""
        notes = " · ".join(each for each in (node.phase, group, node.notes, after) if each)
        if rails and node is not nodes[0]:
            yield gap
        start = f"{row:{indent}}".replace("●", style(symbol, fg=colour))
        yield f"{start}  {node.name:{width}}  {style(notes, dim=True)}" if notes else f"{start}  {node.name}"


def _rails(nodes: list[Node]) -> list[tuple[str, str]]:
    """For each node, the line above it and its own. A task keeps its lane until the last one that depends on it."""
    last_use = {before: node.name for node in nodes for before in node.after}
    lanes: list[str | None] = []
    rows = []
    for node in nodes:
        gap = " ".join("│" if each else " " for each in lanes).rstrip()
        parents = [at for at, each in enumerate(lanes) if each in node.after]
        ending = [at for at in parents if last_use[lanes[at] or ""] == node.name]
        own = ending[0] if ending else [*lanes, None].index(None)
        if own >= _MOST_LANES:
            return []
        lanes += [None] * (own + 1 - len(lanes))
        left, right, row = min([own, *parents]), max([own, *parents]), ""
        for at, each in enumerate(lanes):
            if at == own:
                row += "●"
            elif at in parents:
                row += ("╰┴╯" if at in ending else "├┼┤")[(at > left) + (at == right)]
            else:
                row += "│" if each else "─" if left < at < right else " "
            row += "─" if left <= at < right else " "
        for at in ending:
            lanes[at] = None
        lanes[own] = node.name if node.name in last_use else None
        rows.append((gap, row.rstrip()))
    return rows


def mermaid(nodes: list[Node]) -> Iterator[str]:
    # A name such as `end` is no valid id.
    ids = {node.name: f"n{number}" for number, node in enumerate(nodes)}

    def declare(node: Node) -> str:
        label = "<br>".join(filter(None, (node.name, node.notes, node.phase)))
        shape = f'["{label}"]' if node.kind == "task" else '((" "))'
        return ids[node.name] + shape + (f":::{node.phase}" if node.phase else "")

    yield "flowchart LR"
    yield from _nested(nodes, declare, lambda number, group: f'subgraph g{number}["{group}"]', "end")
    yield from (f"  {ids[before]} --> {ids[node.name]}" for node in nodes for before in node.after)
    for phase in dict.fromkeys(node.phase for node in nodes if node.phase):
        yield f"  classDef {phase} fill:{_FILLS[look(phase)[1]]},color:#000"


def dot(nodes: list[Node]) -> Iterator[str]:
    def declare(node: Node) -> str:
        label = r"\n".join(filter(None, (node.name, node.notes, node.phase)))
        looks = f'label="{label}", fillcolor="{_FILLS[look(node.phase)[1]]}"' if node.kind == "task" else "shape=point"
        return f'"{node.name}" [{looks}]'

    yield from ("digraph {", "  rankdir=LR", '  node [shape=box, style="rounded,filled"]')
    yield from _nested(nodes, declare, lambda number, group: f'subgraph cluster_{number} {{ label="{group}"', "}")
    yield from (f'  "{before}" -> "{node.name}"' for node in nodes for before in node.after)
    yield "}"


def _nested(
    nodes: list[Node], declare: Callable[[Node], str], opening: Callable[[int, str], str], closing: str
) -> Iterator[str]:
    inside: list[str] = []
    opened = 0
    for node in sorted(nodes, key=lambda node: node.group.split(".")):
        path = node.group.split(".") if node.group else []
        while inside != path[: len(inside)]:
            yield "  " * len(inside) + closing
            inside.pop()
        for part in path[len(inside) :]:
            inside.append(part)
            yield "  " * len(inside) + opening(opened := opened + 1, part)
        yield "  " * (len(inside) + 1) + declare(node)
    yield from ("  " * depth + closing for depth in range(len(inside), 0, -1))

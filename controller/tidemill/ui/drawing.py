"""A graph as the page draws it: groups folded, and everything placed."""

from collections.abc import Collection, Iterable, Sequence

from tidemill.api.base import Json
from tidemill.api.task import Task
from tidemill.client.graph import Graph
from tidemill.engine.plan.graph import enclosing
from tidemill.ui.boxes import with_boxes
from tidemill.ui.layout import NODE_HEIGHT, NODE_WIDTH, lay_out

_UNFOLDED_UP_TO = 40


def draw(nodes: Sequence[Json], edges: Iterable[tuple[str, str]]) -> Json:
    """Each node has an `id`, by which the edges name it, and may have a `group` in whose box it lies."""
    numbers = {node["id"]: at for at, node in enumerate(nodes)}
    pairs = tuple(dict.fromkeys((numbers[start], numbers[end]) for start, end in edges if start != end))
    layout, groups = lay_out(len(nodes), pairs), [node.get("group") or "" for node in nodes]
    layout, boxes = with_boxes(layout, pairs, groups) if any(groups) else (layout, {})
    return {
        "size": (layout.width, layout.height),
        "nodeSize": (NODE_WIDTH, NODE_HEIGHT),
        "nodes": [node | {"at": place} for node, place in zip(nodes, layout.places, strict=True)],
        "boxes": [{"id": name, "at": box[:2], "size": box[2:]} for name, box in boxes.items()],
        "edges": [(*pair, bends) for pair, bends in zip(pairs, layout.bends, strict=True)],
    }


def draw_tasks(graph: Graph, flipped: Collection[str]) -> Json:
    """Groups start folded in a large graph and open in a small one. `flipped` are the other way."""
    groups = [name for name in graph.upstream if name not in graph.tasks and graph.members(name)]
    folded = {name for name in groups if (len(graph.tasks) > _UNFOLDED_UP_TO) != (name in flipped)}

    def shown_as(name: str) -> str:
        task = graph.task(name)
        return [name, *(each for each in enclosing(task.group if task else name) if each in folded)][-1]

    # An open group is drawn only where something waits for all of it, which spares a square of edges.
    awaited = {each for name in graph.tasks for each in graph.upstream[name]}
    names = [*graph.tasks, *(name for name in groups if name in awaited)]
    shown = {name: shown_as(name) for name in names}
    nodes = [
        {"id": name, "kind": "task", **_about(graph.task(name))}
        if name in graph.tasks
        else {"id": name, "members": list(graph.members(name))}
        | ({"kind": "folded", "group": name.rpartition(".")[0]} if name in folded else {"kind": "open", "group": name})
        for name in dict.fromkeys(shown.values())
    ]
    edges = [(shown[before], shown[name]) for name in names for before in graph.upstream[name] if before in shown]
    reachable = [name for name in groups if shown_as(name) == name]
    return draw(nodes, edges) | {"groups": [{"name": name, "folded": name in folded} for name in reachable]}


def _about(task: Task | None) -> Json:
    if task is None:
        return {}
    action = f"wait: {task.wait.condition}" if task.wait else task.actions()[0]
    return {"action": action, "group": task.group, "fans": task.is_mapped}

"""Where the nodes and edges of a graph go, from left to right."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fast_sugiyama import from_edges

Edge = tuple[int, int]
Point = tuple[int, int]

NODE_WIDTH, NODE_HEIGHT = 176, 46
_COLUMN, ROW, MARGIN = NODE_WIDTH + 52, NODE_HEIGHT + 14, 24
# An edge bends in each column that it crosses. Past this many bends, the longest edges are drawn straight.
_MOST_BENDS = 10_000
_LONE_NODES_IN_A_ROW = 4


class Layout(NamedTuple):
    width: int
    height: int
    places: list[Point]
    """The top left corner of each node."""
    bends: list[list[Point]]
    """For each edge, the empty places that it passes through."""


@lru_cache(maxsize=64)
def lay_out(count: int, edges: tuple[Edge, ...]) -> Layout:
    """Nodes are numbered from 0. Cycles are allowed."""
    places: dict[int, Point] = {}
    bends: dict[Edge, list[Point]] = {}
    top, routed = MARGIN, _worth_routing(count, edges)
    linked = sorted({node for edge in routed for node in edge})
    # The library numbers its bends from the count of nodes on, so theirs must have no gaps.
    dense = {node: at for at, node in enumerate(linked)}
    given = [(dense[start], dense[end]) for start, end in routed]
    parts = from_edges(given, vertex_spacing=ROW, ranking_type="up", transpose=len(given) <= 200) if given else []
    for positions, _, _, segments in sorted(parts, key=lambda part: -len(part[0])):
        # The library draws downwards from the greatest y.
        first, least = max(y for _, (_, y) in positions), min(x for _, (x, _) in positions)
        points = {
            int(node): (MARGIN + round((first - y) / ROW) * _COLUMN, top + round(x - least))
            for node, (x, y) in positions
        }
        places |= {linked[node]: point for node, point in points.items() if node < len(linked)}
        bends |= _bends([(int(start), int(end)) for start, end in segments or ()], points, linked)
        top = max(y for _, y in points.values()) + ROW + MARGIN // 2
    for at, node in enumerate(node for node in range(count) if node not in dense):
        row, column = divmod(at, _LONE_NODES_IN_A_ROW)
        places[node] = MARGIN + column * _COLUMN, top + row * ROW
    everything = [*places.values(), *(point for points in bends.values() for point in points)]
    return Layout(
        max((x for x, _ in everything), default=0) + NODE_WIDTH + MARGIN,
        max((y for _, y in everything), default=0) + NODE_HEIGHT + MARGIN,
        [places[node] for node in range(count)],
        [bends.get(edge, []) for edge in edges],
    )


def _bends(segments: Sequence[Edge], points: dict[int, Point], nodes: Sequence[int]) -> dict[Edge, list[Point]]:
    onward, bends = {start: end for start, end in segments if start >= len(nodes)}, {}
    for start, end in segments:
        if start < len(nodes):
            passed = []
            while end >= len(nodes):
                passed.append(points[end])
                end = onward[end]
            bends[nodes[start], nodes[end]] = passed
    return bends


def _worth_routing(count: int, edges: Sequence[Edge]) -> list[Edge]:
    """The edges that lead forward, shortest first, while their bends stay few."""
    columns, routed, bends = _columns(count, edges), [], 0
    for length, edge in sorted((columns[end] - columns[start], (start, end)) for start, end in edges):
        bends += max(length - 1, 0)
        if length > 0 and bends <= _MOST_BENDS:
            routed.append(edge)
    return routed


def _columns(count: int, edges: Sequence[Edge]) -> list[int]:
    """The longest way to each node. A cycle is opened at its first node."""
    after: dict[int, list[int]] = defaultdict(list)
    for start, end in edges:
        after[start].append(end)
    awaited, columns, done = Counter(end for _, end in edges), [0] * count, set[int]()
    ready, rest = deque(node for node in range(count) if not awaited[node]), iter(range(count))
    while len(done) < count:
        node = ready.popleft() if ready else next(each for each in rest if each not in done)
        done.add(node)
        for following in after[node]:
            if following not in done:
                columns[following] = max(columns[following], columns[node] + 1)
                awaited[following] -= 1
                if not awaited[following]:
                    ready.append(following)
    return columns

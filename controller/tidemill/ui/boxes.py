"""Moves the nodes of a laid-out graph up and down, so that each open group has a box that holds only its own."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import mean

from tidemill.engine.plan.graph import enclosing
from tidemill.ui.layout import MARGIN, NODE_HEIGHT, NODE_WIDTH, ROW, Edge, Layout, Point

Box = tuple[int, int, int, int]
"""Left, top, width and height."""
_TITLE, _PADDING, _MOST_PADDING = 26, 8, 24
_GAP = ROW - NODE_HEIGHT


@dataclass
class _Block:
    """A node, a bend of an edge, or a group with all that is in it."""

    columns: tuple[int, int]
    level: float
    """How far down the layout had it."""
    height: int = NODE_HEIGHT
    group: str = ""
    depth: int = 0
    """How many boxes lie in one another here."""
    parts: list["_Block"] = field(default_factory=list)
    top: int = 0
    """Within its group at first, and on the sheet in the end."""


def with_boxes(layout: Layout, edges: Sequence[Edge], groups: Sequence[str]) -> tuple[Layout, dict[str, Box]]:
    """`groups` has the innermost group of each node, or an empty name. Outer boxes come first."""
    members: dict[str, list[_Block]] = defaultdict(list)

    def add(point: Point, group: str) -> _Block:
        members[group].append(block := _Block((point[0], point[0]), point[1]))
        return block

    nodes = [add(point, group) for point, group in zip(layout.places, groups, strict=True)]
    bends = [
        [add(point, _shared(groups[start], groups[end])) for point in points]
        for (start, end), points in zip(edges, layout.bends, strict=True)
    ]
    columns = sorted({block.columns[0] for blocks in members.values() for block in blocks})
    names = sorted({name for group in groups for name in enclosing(group)}, key=lambda name: (-len(name), name))
    for name in names:
        members[name.rpartition(".")[0]].append(_packed(name, members[name], columns))
    sheet, boxes = _packed("", members[""], columns), dict[str, Box]()
    sheet.top = MARGIN - _TITLE
    queue = [sheet]
    for block in queue:
        queue += block.parts
        for part in block.parts:
            part.top += block.top
        if block.group:
            (left, right), padding = block.columns, min(_PADDING * block.depth, _MOST_PADDING)
            boxes[block.group] = left - padding, block.top, right - left + NODE_WIDTH + 2 * padding, block.height

    def points(blocks: list[_Block]) -> list[Point]:
        return [(block.columns[0], block.top) for block in blocks]

    height = sheet.top + sheet.height + MARGIN - _PADDING
    return Layout(layout.width, height, points(nodes), list(map(points, bends))), boxes


def _shared(one: str, other: str) -> str:
    return next((name for name in enclosing(one) if name in enclosing(other)), "")


def _packed(group: str, parts: list[_Block], columns: list[int]) -> _Block:
    """Each part keeps its order and, where there is room, its place. Rows that none of them needs are closed."""
    parts.sort(key=lambda part: part.level)
    middles, floors = [0.0], dict[int, int]()
    for above, below in pairwise(parts):
        middles.append(middles[-1] + min(below.level - above.level, ROW))
    for part, middle in zip(parts, middles, strict=True):
        spanned = columns[bisect_left(columns, part.columns[0]) : bisect_right(columns, part.columns[1])]
        part.top = max([round(middle - part.height / 2), *(floors[each] for each in spanned if each in floors)])
        floors |= dict.fromkeys(spanned, part.top + part.height + _GAP)
    first = min(part.top for part in parts)
    for part in parts:
        part.top += _TITLE - first
    return _Block(
        (min(floors), max(floors)),
        mean(part.level for part in parts),
        max(part.top + part.height for part in parts) + _PADDING,
        group,
        1 + max(part.depth for part in parts),
        parts,
    )

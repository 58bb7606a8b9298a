"""The order of a Workflow's tasks, and which of them are upstream of which."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import compress

from tidemill.engine.common import metering

Upstream = Mapping[str, Sequence[str]]


class Ancestry:
    """All that is upstream of each name, as the bits of an integer, since a long chain has millions of such pairs."""

    def __init__(self, upstream: Upstream) -> None:
        """Raises `graphlib.CycleError`."""
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(upstream, ()))
        for name, before in upstream.items():
            sorter.add(name, *before)
        self._index = {name: index for index, name in enumerate(sorter.static_order())}
        self._before: dict[str, int] = {}
        for name in self._index:
            bits = 0
            for parent in upstream[name]:
                bits |= self._before[parent] | 1 << self._index[parent]
            self._before[name] = bits

    def __iter__(self) -> Iterator[str]:
        """Every name, each after all that it depends on."""
        return iter(self._index)

    def before(self, later: str) -> Iterator[str]:
        bits = f"{self._before[later]:b}"[::-1]
        metering.charge(len(bits) // 8)
        return compress(self._index, map("1".__eq__, bits))

    def precedes(self, earlier: str, later: str) -> bool:
        return earlier in self._index and bool(self._before[later] >> self._index[earlier] & 1)

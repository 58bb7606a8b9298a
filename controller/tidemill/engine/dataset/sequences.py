"""A set of sequence numbers, kept as ranges and stored as text such as `3,7-12`."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter


@dataclass(frozen=True, slots=True)
class Sequences:
    ranges: tuple[tuple[int, int], ...] = ()
    """Rising and apart, each with both of its ends."""

    @classmethod
    def of(cls, ranges: Iterable[tuple[int, int]]) -> "Sequences":
        merged: list[tuple[int, int]] = []
        for first, last in sorted(each for each in ranges if each[0] <= each[1]):
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = merged[-1][0], max(last, merged[-1][1])
            else:
                merged.append((first, last))
        return cls(tuple(merged))

    @classmethod
    def parse(cls, text: str) -> "Sequences":
        ends = (part.split("-") for part in text.split(",") if part)
        return cls(tuple((int(each[0]), int(each[-1])) for each in ends))

    def __str__(self) -> str:
        return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in self.ranges)

    def __len__(self) -> int:
        return sum(last - first + 1 for first, last in self.ranges)

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def __contains__(self, number: int) -> bool:
        return self.overlaps(number, number)

    def __iter__(self) -> Iterator[int]:
        return (number for first, last in self.ranges for number in range(first, last + 1))

    def __reversed__(self) -> Iterator[int]:
        return (number for first, last in reversed(self.ranges) for number in range(last, first - 1, -1))

    def __sub__(self, other: "Sequences") -> "Sequences":
        left: list[tuple[int, int]] = []
        kept_from = 0
        for first, last in other.ranges:
            left += self.between(kept_from, first - 1).ranges
            kept_from = last + 1
        return Sequences((*left, *self.between(kept_from, self.ranges[-1][1] if self else 0).ranges))

    def overlaps(self, first: int, last: int) -> bool:
        index = bisect_left(self.ranges, first, key=itemgetter(1))
        return first <= last and index < len(self.ranges) and self.ranges[index][0] <= last

    def between(self, first: int, last: int) -> "Sequences":
        if not self.overlaps(first, last):
            return Sequences()
        start = bisect_left(self.ranges, first, key=itemgetter(1))
        inside = list(self.ranges[start : bisect_left(self.ranges, last + 1, key=itemgetter(0))])
        inside[0] = max(first, inside[0][0]), inside[0][1]
        inside[-1] = inside[-1][0], min(last, inside[-1][1])
        return Sequences(tuple(inside))

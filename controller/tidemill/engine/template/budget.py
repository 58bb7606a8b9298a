"""Limits on the work and memory of one rendering. They count steps, not time, so every machine agrees."""

from collections.abc import Mapping
from typing import Any, TypeVar

from tidemill.api.limits import MAX_INTEGER_BITS, MAX_RENDER_BYTES, MAX_RENDER_DEPTH, MAX_RENDER_ITEMS, MAX_RENDER_STEPS
from tidemill.engine.common import metering
from tidemill.engine.common.written import Written
from tidemill.engine.template.errors import TemplateError

T = TypeVar("T")


_SIZE_PER_ITEM = 8
_CURE = "Do the heavy work in the task itself."


def too_much_work() -> TemplateError:
    return TemplateError(f"The template takes more than {MAX_RENDER_STEPS:,} steps. {_CURE}")


def require_size(size: int) -> None:
    if size > MAX_RENDER_BYTES:
        raise TemplateError(f"The template makes a value larger than {MAX_RENDER_BYTES // 2**20} MiB. {_CURE}")


def require_items(count: int) -> None:
    if count > MAX_RENDER_ITEMS:
        raise TemplateError(f"The template makes a list of more than {MAX_RENDER_ITEMS:,} items. {_CURE}")


def require_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise TemplateError(f"The template makes a number of more than {MAX_INTEGER_BITS:,} bits. {_CURE}")


class Budget:
    def __init__(self) -> None:
        self.steps = MAX_RENDER_STEPS
        self._charge = metering.meter().charge
        # By id: size, depth, and the container itself, so that its id is not reused.
        self._measured: dict[int, tuple[int, int, object]] = {}

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise too_much_work()
        self._charge(steps)

    def size(self, value: object) -> int:
        """Roughly the characters that `value` would print as. A part that it holds twice counts twice."""
        return self._measure(value)[0]

    def read(self, *values: object) -> None:
        """Pay for an operation that goes through all of `values`."""
        self.spend(sum(map(self.size, values)) // metering.CHARACTERS_PER_STEP)

    def made(self, value: T) -> T:
        """Pay for a new value, and refuse one that is too large."""
        if isinstance(value, int):
            require_bits(value.bit_length())
            return value
        if isinstance(value, (list, tuple)):
            require_items(len(value))
        size, depth = self._measure(value)
        require_size(size)
        if depth > MAX_RENDER_DEPTH:
            raise TemplateError(f"The template nests a value more than {MAX_RENDER_DEPTH} deep. {_CURE}")
        self.spend(size // metering.CHARACTERS_PER_STEP)
        return value

    def _measure(self, value: Any) -> tuple[int, int]:
        if not isinstance(value, Written):
            return self._measure_content(value)
        # A short number may have been written with any number of zeros.
        size, depth = self._measure_content(value)
        return max(size, len(value.source)), depth

    def _measure_content(self, value: Any) -> tuple[int, int]:
        if isinstance(value, str):
            return len(value), 0
        if isinstance(value, int):
            return value.bit_length() // 3, 0
        if not isinstance(value, (list, tuple, dict)):
            # The context's own mappings are lazy, so they are not opened.
            return _SIZE_PER_ITEM * (len(value) if isinstance(value, Mapping) else 1), 0
        if known := self._measured.get(id(value)):
            return known[:2]
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        self.spend(len(parts) // 2)
        size, depth = _SIZE_PER_ITEM * len(parts), 0
        for part_size, part_depth in map(self._measure, parts):
            size += part_size
            if part_depth > depth:
                depth = part_depth
        self._measured[id(value)] = size, depth + 1, value
        return size, depth + 1

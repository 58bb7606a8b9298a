"""What a template may do, though its author can hardly have meant it."""

from collections.abc import Callable, Iterable

from tidemill.engine import work
from tidemill.engine.template.checks import Kind

Rule = Callable[[str, Kind], Iterable[str]]
"""From a valid source, with or without braces, to warnings that each end with the cure."""

_RULES: tuple[Rule, ...] = ()


def warnings(source: str, kind: Kind) -> list[str]:
    def find() -> list[str]:
        work.charge(len(_RULES) + len(source) // work.CHARACTERS_PER_STEP)
        return list(dict.fromkeys(message for rule in _RULES for message in rule(source, kind)))

    return work.meter().once((warnings, source, kind), find)

"""Spelling help for error messages."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from itertools import islice, pairwise

from tidemill.engine.common import metering

# Comparing two names takes the square of their length, and one manifest may hold thousands of unknown ones.
_MOST_SUGGESTIONS = 20
_TIE = 0.02
_LONGEST_NAME, _MOST_KNOWN, _MOST_COMPARED = 100, 6000, 40


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about the unknown `name`, or "" if nothing is close."""
    meter = metering.meter()
    meter.suggestions += 1
    if meter.suggestions > _MOST_SUGGESTIONS or len(name) > _LONGEST_NAME:
        return ""
    by_folded = {each.casefold(): each for each in islice(known, _MOST_KNOWN) if len(each) <= _LONGEST_NAME}
    pairs = set(pairwise(name.casefold()))
    likely = nlargest(_MOST_COMPARED, by_folded, key=lambda each: -len(pairs.symmetric_difference(pairwise(each))))
    close = get_close_matches(name.casefold(), likely, n=3)
    if not close:
        return ""
    likeness = {each: SequenceMatcher(a=each, b=name.casefold()).ratio() for each in close}
    # Of those that are about as close and begin alike, the shortest: "retry" is "retries" sooner than "retryDelay".
    tied = (each for each in close if likeness[close[0]] - likeness[each] < _TIE and each[:4] == name[:4].casefold())
    best = min(tied, key=lambda each: abs(len(each) - len(name)), default=close[0])
    return f' Did you mean "{by_folded[best]}"?'

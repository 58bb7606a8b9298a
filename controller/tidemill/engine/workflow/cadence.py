"""Keeping a consumer's Datasets in step under `Each` and `Batch`, where their dates come at the same cadence."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, tzinfo
from itertools import pairwise
from statistics import median_low

from tidemill.api.dataset import DatasetEvent
from tidemill.api.times import format_time, parse_time
from tidemill.engine.dataset.event_dates import date_of

_DATES_REMEMBERED = 6
_DAY = timedelta(days=1)
# Clock changes and short months make periods differ a little.
_NEARLY = 0.9
_A_WHOLE_PERIOD = 0.95


def dates_after(dates: list[str], taken: Iterable[DatasetEvent], zone: tzinfo) -> list[str]:
    """The latest logical dates that a consumer has taken from one Dataset, once it has also taken these events."""
    known = {*map(parse_time, dates), *(date_of(event, zone) for event in taken if "undated" not in event)}
    return [format_time(date) for date in sorted(known)[-_DATES_REMEMBERED:]]


class _Input:
    def __init__(self, taken: list[str], events: list[DatasetEvent], zone: tzinfo) -> None:
        self.taken, self.offered = [*map(parse_time, taken)], {date_of(event, zone) for event in events}
        dates = sorted({*self.taken, *self.offered})
        gaps = [later - earlier for earlier, later in pairwise(dates[-_DATES_REMEMBERED:])]
        self.reached, self.period = dates[-1], median_low(gaps) if gaps else None
        self.new_dates = [date for date in self.offered if not self.taken or date > self.taken[-1]]


class Cadence:
    """Judges the events that one run would take, oldest first, by the dates that earlier runs took."""

    def __init__(self, events: list[DatasetEvent], taken: Mapping[str, list[str]], zone: tzinfo) -> None:
        self._events, self._zone = events, zone
        offers = {name: [event for event in events if event["dataset"] == name] for name in taken}
        self._inputs = {
            name: _Input(taken[name], offer, zone)
            for name, offer in offers.items()
            if offer and not any("undated" in event for event in offer)
        }

    def awaited(self, name: str) -> datetime | None:
        """The date that a Dataset must reach first, because all that it offers is late or repeated."""
        own, peers = self._inputs.get(name), self._peers(name)
        # A Dataset that always trails the others must not block the consumer for ever.
        if own is None or len(own.new_dates) > 1 or not self._is_late(own, peers):
            return None
        newest = self._events[-1]
        if own.new_dates:
            dates = {date_of(newest, self._zone)} if newest["dataset"] in peers else set()
        else:
            dates = {date for peer in peers.values() for date in peer.offered}
        return max((date for date in dates if not self._covers(own.reached, date, own.period)), default=None)

    def dating_event(self) -> DatasetEvent:
        """The newest event that is not ahead of another Dataset, and if possible neither late nor repeated."""
        peers = {name: self._peers(name) for name in self._inputs}

        def merit(event: DatasetEvent) -> tuple[bool, bool]:
            name, date = event["dataset"], date_of(event, self._zone)
            if not peers.get(name):
                return True, True
            ahead = any(
                peer.period and date - peer.reached >= peer.period * _A_WHOLE_PERIOD for peer in peers[name].values()
            )
            return not ahead, date in self._inputs[name].new_dates

        return max(self._events[::-1], key=merit)

    def _peers(self, name: str) -> dict[str, _Input]:
        own = self._inputs.get(name)
        return {other: each for other, each in self._inputs.items() if own and other != name and _in_step(own, each)}

    def _is_late(self, own: _Input, peers: Mapping[str, _Input]) -> bool:
        latest = max((date for each in (own, *peers.values()) for date in each.taken), default=None)
        return latest is not None and all(self._covers(latest, date, own.period) for date in own.offered)

    def _covers(self, reached: datetime, date: datetime, period: timedelta | None) -> bool:
        """Daily producers seldom tick at the same hour."""
        daily = period is None or _alike(period, _DAY)
        same_day = reached.astimezone(self._zone).date() == date.astimezone(self._zone).date()
        return date <= reached or (daily and same_day and date - reached < _DAY / 2)


def _in_step(one: _Input, other: _Input) -> bool:
    if one.period and other.period:
        return _alike(one.period, other.period)
    # A Dataset with a single date so far may never have another, so it is given one period to follow.
    period = one.period or other.period
    return period is not None and abs(one.reached - other.reached) * _NEARLY <= period


def _alike(one: timedelta, other: timedelta) -> bool:
    return min(one, other) >= max(one, other) * _NEARLY

"""The order in which a run's requests were made. `spec.requests` is a map, so Kubernetes does not keep it."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from typing import NamedTuple

from tidemill.api.base import Json

# Sorts after every timestamp.
_UNKNOWN_TIME = "~"


class Arrival(NamedTuple):
    """What is known of when a request was made."""

    resource_version: int
    """The run's resourceVersion at which the operator first saw it."""
    time: str = _UNKNOWN_TIME
    """The API server's time, in whole seconds, by which it had been made."""
    exact: bool = False
    """The request was made in that very second."""


def arrivals(body: Json) -> dict[str, Arrival]:
    """The arrivals of a run's unanswered requests. `managedFields` has the time of each client's last change."""
    answered, resource_version = body.get("status", {}).get("requests", ()), int(body["metadata"]["resourceVersion"])
    found = {name: Arrival(resource_version) for name in body["spec"].get("requests") or () if name not in answered}
    for entry in body["metadata"].get("managedFields") or () if found else ():
        fields = entry.get("fieldsV1", {})
        owned = [key.removeprefix("f:") for key in fields.get("f:spec", {}).get("f:requests", ())]
        names = [name for name in owned if name in found]
        # If the client has written anything else, its last change may have been to that.
        exact = len(names) == 1 and fields.keys() == {"f:spec"} and fields["f:spec"].keys() == {"f:requests"}
        for name in names if "time" in entry else ():
            found[name] = min(found[name], Arrival(resource_version, entry["time"], exact))
    return found


def in_order(requests: Mapping[str, Json], arrived: Mapping[str, Arrival]) -> Iterator[list[str]]:
    """The ids in groups, oldest first. Within a group the order is unknown."""
    ranks = _ranks(requests)

    def known_order(name: str) -> tuple[int, int]:
        return arrived[name].resource_version, ranks[name]

    for _, names in groupby(sorted(requests, key=known_order), known_order):
        yield from _by_time(list(names), arrived)


def _ranks(requests: Mapping[str, Json]) -> dict[str, int]:
    """A request with `after` follows those that it lists, and precedes the others that have no `after`."""
    listed = {
        name: [other for other in request["after"] if other in requests]
        for name, request in requests.items()
        if "after" in request
    }
    ranks: dict[str, int] = {}
    for name in _listed_first(listed):
        ranks[name] = max((2 * len(listed[name]) + 1, *(ranks.get(other, 0) + 2 for other in listed[name])))
    for name in sorted(listed, key=lambda name: ranks[name]):
        for other in listed[name]:
            ranks.setdefault(other, ranks[name] - 1)
    return dict.fromkeys(requests, max(ranks.values(), default=0) + 1) | ranks


def _listed_first(listed: Mapping[str, list[str]]) -> list[str]:
    try:
        return [name for name in TopologicalSorter(listed).static_order() if name in listed]
    except CycleError:
        # Only a hand can write requests that each come after the other.
        return list(listed)


def _by_time(names: Sequence[str], arrived: Mapping[str, Arrival]) -> Iterator[list[str]]:
    # A request with no exact time may have come before any that was made by then.
    unclear_until = max((arrived[name].time for name in names if not arrived[name].exact), default="")

    def time(name: str) -> str:
        return max(arrived[name].time, unclear_until)

    return (list(group) for _, group in groupby(sorted(names, key=time), time))

"""One person's `Backend`, with all that it has read for them. It lasts only as long as their rights stay the same."""

import asyncio
import re
from dataclasses import replace

from tidemill.api.kinds import WORKFLOW, Kind
from tidemill.client.cluster import Actor, Cluster
from tidemill.kube.client import Client
from tidemill.ui.backend import Backend
from tidemill.ui.cache import Cache
from tidemill.ui.log_link import LogLink
from tidemill.ui.rights import Rights, may_myself
from tidemill.ui.shared.access import Access, Question
from tidemill.ui.shared.person import Person
from tidemill.ui.shared.transport import CheckedTransport
from tidemill.ui.watches import KINDS, Watches

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Seat:
    def __init__(self, own: Cluster, watches: Watches, person: Person, log_link: LogLink | None) -> None:
        """`own` has the rights of the UI's account."""
        self._own, self._watches = own, watches
        self._seen: dict[str, frozenset[Kind]] = {}
        self.access = Access(own.api, person, cluster_wide=not watches.namespaces)
        transport, actor = CheckedTransport(own.transport, self.access), Actor(person.name, person.groups)
        cluster = replace(
            own, transport=transport, api=Client(transport), servers={}, actor=actor, follower=watches.follow
        )
        self.backend = Backend(cluster, Cache(watches, self._sees), log_link, Rights(self._may))
        self.requests = 0
        """How many are open."""

    async def look(self, named: str) -> None:
        """Find out what the person may see in the namespace `named`, and in those that have come into use."""
        self.access.keep_current()
        new = self._watches.in_use() - self._seen.keys()
        if named not in self._seen and self._watches.covers(named) and _NAMESPACE.fullmatch(named):
            new.add(named)
        if any(await asyncio.gather(*map(self._look_at, new))):
            self._watches.announce()

    async def _look_at(self, namespace: str) -> bool:
        async def may_follow(kind: Kind) -> bool:
            listing = Question.about("list", kind, namespace)
            return await self.access.allows(listing) and await self.access.allows(listing._replace(verb="watch"))

        # One question settles most namespaces.
        answers = await asyncio.gather(*map(may_follow, KINDS)) if await may_follow(WORKFLOW) else ()
        self._seen[namespace] = frozenset(kind for kind, allowed in zip(KINDS, answers, strict=False) if allowed)
        return any(answers)

    def _sees(self, kind: Kind, namespace: str) -> bool:
        return kind in self._seen.get(namespace, ()) and not self.access.is_spent

    async def _may(self, verb: str, kind: Kind, namespace: str) -> bool:
        """The account too may lack a right: with no admission policy, it may not patch Workflows."""
        allowed = await self.access.allows(Question.about(verb, kind, namespace))
        return allowed and await may_myself(self._own, verb, kind, namespace)


class Seats:
    def __init__(self, own: Cluster, watches: Watches, log_link: LogLink | None) -> None:
        self._own, self._watches, self._log_link = own, watches, log_link
        self._taken: dict[Person, Seat] = {}

    def of(self, person: Person) -> Seat:
        if person not in self._taken or self._taken[person].access.is_spent:
            self._taken[person] = Seat(self._own, self._watches, person, self._log_link)
        return self._taken[person]

    def forget_spent(self) -> None:
        self._taken = {person: seat for person, seat in self._taken.items() if not seat.access.is_spent}

"""What the user may do, as the cluster itself says. It only disables buttons: each action is still judged."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from tidemill.api.kinds import BACKFILL, RUN, WORKFLOW, Kind
from tidemill.api.names import GROUP
from tidemill.client.cluster import Cluster

_REVIEW = Kind("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")
_NEEDS = {
    "run": ("create", RUN),
    "steer": ("patch", RUN),
    "suspend": ("patch", WORKFLOW),
    "backfill": ("create", BACKFILL),
    "stopBackfill": ("patch", BACKFILL),
}
_KEPT_SECONDS = 60


async def may_myself(cluster: Cluster, verb: str, kind: Kind, namespace: str) -> bool:
    wanted = {"verb": verb, "group": GROUP, "resource": kind.plural, "namespace": namespace}
    review = await cluster.api.create(_REVIEW, "", {"spec": {"resourceAttributes": wanted}})
    return bool(review["status"]["allowed"])


class Rights:
    def __init__(self, may: Callable[[str, Kind, str], Awaitable[bool]]) -> None:
        """`may` is given a verb, a kind and a namespace."""
        self._may = may
        self._known: dict[str, tuple[float, dict[str, str]]] = {}

    async def sees_everywhere(self) -> bool:
        asked = (self._may(verb, kind, "") for kind in (WORKFLOW, RUN) for verb in ("list", "watch"))
        return all(await asyncio.gather(*asked))

    async def denials(self, namespace: str, *, may_ask: bool = True) -> dict[str, str]:
        """For each action that is not allowed there, why."""
        asked_at, denied = self._known.get(namespace, (None, {}))
        if may_ask and (asked_at is None or time.monotonic() > asked_at + _KEPT_SECONDS):
            answers = await asyncio.gather(*(self._may(verb, kind, namespace) for verb, kind in _NEEDS.values()))
            denied = {
                action: f"You may not {verb} {kind.plural} in {namespace}"
                for (action, (verb, kind)), allowed in zip(_NEEDS.items(), answers, strict=True)
                if not allowed
            }
            self._known[namespace] = time.monotonic(), denied
        return denied

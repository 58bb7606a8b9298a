"""What one person may do, as the API server's authorizer says."""

import asyncio
import logging
import math
import time
from typing import NamedTuple

from tidemill.api.kinds import Kind
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError
from tidemill.ui.shared.person import Person

log = logging.getLogger(__name__)

_API = "authorization.k8s.io/v1"
_ANYWHERE = Kind("SubjectAccessReview", _API, "subjectaccessreviews")
_IN_A_NAMESPACE = Kind("LocalSubjectAccessReview", _API, "localsubjectaccessreviews")
RECHECK_SECONDS, TRUSTED_SECONDS = 20, 40
_REVIEWS_AT_ONCE = 8
_MOST_ANSWERS = 20_000


class Question(NamedTuple):
    """The resource attributes of a review."""

    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    @classmethod
    def about(cls, verb: str, kind: Kind, namespace: str = "") -> "Question":
        return cls(verb, kind.api_version.rpartition("/")[0], kind.plural, namespace)

    def __str__(self) -> str:
        resource = "/".join(filter(None, (self.resource, self.subresource)))
        where = f"in namespace {self.namespace}" if self.namespace else "in all namespaces"
        return " ".join(filter(None, (self.verb, resource, self.name, where)))


class Access:
    """Its answers never change. Once the authorizer gives another, or cannot be asked, it is spent and allows nothing.

    So whatever was read or kept on the strength of an answer ends with the `Access` that gave it.
    """

    def __init__(self, api: Client, person: Person, *, cluster_wide: bool) -> None:
        """Unless it is `cluster_wide`, it needs only rights that a namespace's admin can grant."""
        self._api, self._cluster_wide = api, cluster_wide
        self._who = {"user": person.name, "groups": person.groups, "uid": person.uid, "extra": dict(person.extra)}
        self._answers: dict[Question, asyncio.Task[bool]] = {}
        self._turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._confirmed_at, self._rounds = time.monotonic(), 0
        self._rechecking: asyncio.Task[None] | None = None

    @property
    def is_spent(self) -> bool:
        return time.monotonic() > self._confirmed_at + TRUSTED_SECONDS or len(self._answers) > _MOST_ANSWERS

    def keep_current(self) -> None:
        is_due = time.monotonic() > self._confirmed_at + RECHECK_SECONDS
        if is_due and not self.is_spent and (self._rechecking is None or self._rechecking.done()):
            self._rechecking = asyncio.create_task(self._recheck())

    async def allows(self, question: Question) -> bool:
        """The wider questions come first, since one answer then serves for every name and namespace."""
        for each in dict.fromkeys((question._replace(namespace="", name=""), question._replace(name=""), question)):
            if (each.namespace or self._cluster_wide) and not self.is_spent and await self._answer(each):
                return True
        return False

    async def _answer(self, question: Question) -> bool:
        asking = self._answers.get(question)
        if asking is None or (asking.done() and asking.exception()):
            asking = self._answers[question] = asyncio.create_task(self._review(question))
        return await asyncio.shield(asking)

    async def _recheck(self) -> None:
        async def holds(question: Question, asking: asyncio.Task[bool]) -> None:
            if asking.done() and asking.exception():
                return
            # Most answers are refusals, for other teams' namespaces, and a new right is in less of a hurry.
            allowed = await asyncio.shield(asking)
            if (allowed or self._rounds % 2) and await self._review(question) != allowed:
                self._confirmed_at = -math.inf

        began = time.monotonic()
        failures = await asyncio.gather(*(holds(*each) for each in self._answers.items()), return_exceptions=True)
        if failure := next(filter(None, failures), None):
            log.warning("cannot check the rights of %s: %s", self._who["user"], failure)
        elif not self.is_spent:
            self._confirmed_at, self._rounds = began, self._rounds + 1

    async def _review(self, question: Question) -> bool:
        kind, namespace = (_ANYWHERE, "") if self._cluster_wide else (_IN_A_NAMESPACE, question.namespace)
        body = {"metadata": {"namespace": namespace}, "spec": self._who | {"resourceAttributes": question._asdict()}}
        try:
            async with self._turns:
                review = await self._api.create(kind, namespace, body)
        except ApiError as error:
            # The UI has no role in that namespace, which may have been deleted.
            if error.code == 403 and not self._cluster_wide:
                return False
            raise KubeError(f"cannot check your rights: {error}") from None
        return review["status"]["allowed"] is True

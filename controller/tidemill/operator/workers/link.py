"""Keeps one pod attached, over as many connections as it takes. What is said is a `Conversation`'s business."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Protocol

from tidemill.engine.cluster.observed import Refusal
from tidemill.kube.backoff import Backoff
from tidemill.kube.client import Client
from tidemill.kube.errors import ApiError, KubeError, Unreachable
from tidemill.operator.queue import Clock

if TYPE_CHECKING:
    from tidemill.kube.attach import Channel

# containerd passes stdin on a moment before it listens to stderr, so a prompt answer can be lost.
_ANSWER_WITHIN = 5
# A pod that floods its stderr is slowed down, and the operator is not.
_BYTES_PER_SECOND, _SMALL_CHUNK = 16 * 2**20, 4096


class StartOver(Exception):
    """The pod no longer follows this connection, so it needs a new one."""


class Terms:
    """Numbers the connections to one pod, which obeys only the highest. That fences an old leader's last bytes."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self.current, self._highest = clock, 0, 0

    def begin(self) -> int:
        self.current = self._highest = max(self._highest + 1, int(self._clock().timestamp() * 1000))
        return self.current

    def is_current(self, term: int) -> bool:
        """Raises `StartOver` for a higher one. Only the holder of the Lease can then send the next greeting."""
        if term > self.current:
            self._highest = term
            raise StartOver
        return term == self.current


def in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """An error in it, which is a bug, is logged at once."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda _: task.cancelled() or task.result())
    return task


class Conversation(Protocol):
    @property
    def is_answered(self) -> bool:
        """Whether the pod has answered this connection's greeting."""

    def greet(self) -> bytes:
        """The first words on a new connection. Nothing that was sent before is known to have arrived."""

    def hear(self, chunk: bytes) -> None:
        """May raise `StartOver`."""

    def take_unsent(self) -> bytes:
        """Asked only once the greeting is answered."""

    def refused(self, refusal: Refusal) -> None:
        """A connection failed before it was answered. The time is that of the first such failure in a row."""


def _code_of(error: KubeError) -> int:
    """403 for all who forbid attach. An admission policy answers 422 by default, and a webhook 400."""
    if not isinstance(error, ApiError):
        return 503
    return 403 if re.search("denied (the )?request", str(error)) else error.code


class Link:
    def __init__(self, client: Client, clock: Clock, namespace: str, pod: str, conversation: Conversation) -> None:
        self._client, self._clock, self._pod, self._conversation = client, clock, (namespace, pod), conversation
        self._has_news = asyncio.Event()
        self._refusal: Refusal | None = None
        self._was_answered = False

    def flush(self) -> None:
        """The conversation has more to say. This never waits, so a stalled pod holds up no pass."""
        self._has_news.set()

    async def hold(self, is_running: Callable[[], bool]) -> None:
        backoff = Backoff()
        while True:
            await backoff.before_attempt()
            if not is_running():
                return
            self._was_answered = False
            try:
                async with aclosing(await self._client.attach(*self._pod)) as channel, asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._speak(channel, self._conversation.greet()))
                    await self._listen(channel)
            except* StartOver:
                pass
            except* KubeError as errors:
                error = errors.exceptions[0]
                assert isinstance(error, KubeError)
                backoff.failed(error)
                self._note_failure(error)

    def _note_failure(self, error: KubeError) -> None:
        if not self._was_answered:
            since = self._refusal.at if self._refusal else self._clock()
            self._refusal = Refusal(_code_of(error), str(error), since)
            self._conversation.refused(self._refusal)

    async def _speak(self, channel: "Channel", greeting: bytes) -> None:
        await channel.send(greeting)
        while True:
            await self._has_news.wait()
            self._has_news.clear()
            if self._was_answered and (data := self._conversation.take_unsent()):
                await channel.send(data)

    async def _listen(self, channel: "Channel") -> None:
        while chunk := await self._receive(channel):
            self._conversation.hear(chunk)
            if self._conversation.is_answered and not self._was_answered:
                self._was_answered, self._refusal = True, None
                self.flush()
            if len(chunk) > _SMALL_CHUNK:
                await asyncio.sleep(len(chunk) / _BYTES_PER_SECOND)
        raise Unreachable("the connection to the pod ended")

    async def _receive(self, channel: "Channel") -> bytes:
        try:
            async with asyncio.timeout(None if self._was_answered else _ANSWER_WITHIN):
                return await channel.receive()
        except TimeoutError:
            raise Unreachable(f"the pod did not answer within {_ANSWER_WITHIN} s") from None

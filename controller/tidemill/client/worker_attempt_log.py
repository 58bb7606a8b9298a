"""The log of one attempt that ran on a worker. The store has its start, if the kubelet has rotated that away."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tidemill.api.base import Json
from tidemill.client.attempt_log import AttemptLog, Gap, gap_in, in_whole_lines, last_lines
from tidemill.client.cluster import Cluster
from tidemill.client.worker_logs import KeptLog
from tidemill.engine.task.table import TaskRef
from tidemill.store.records import StoredAttempt
from tidemill.store.worker_records import START_ROTATED


class WorkerAttemptLog:
    def __init__(
        self, cluster: Cluster, run: Json, ref: TaskRef, number: int, kept: KeptLog, stored: StoredAttempt | None
    ) -> None:
        self._cluster, self._run, self._ref, self._number = cluster, run, ref, number
        self._kept, self._stored, self._gaps = kept, stored, list[Gap]()

    async def read(self, *, follow: bool, tail: int | None) -> AsyncGenerator[bytes | Gap]:
        """In whole lines."""
        async with aclosing(in_whole_lines(self._blocks(follow, tail))) as blocks:
            async for block in blocks:
                yield block
        if why := self._kept.record.get("gap"):
            self._gaps.append(gap_in(self._ref, self._number, why))
        for gap in self._gaps:
            yield gap

    async def _blocks(self, follow: bool, tail: int | None) -> AsyncGenerator[bytes]:
        ending = b""
        async with aclosing(self._so_far(tail)) as blocks:
            async for block in blocks:
                if tail:
                    ending = last_lines(ending + block, tail)
                else:
                    yield block
        yield ending
        kept, shown = self._kept, len(self._kept.spans)
        async with aclosing(kept.worker.read(follow=True)) as changes:
            while follow and not kept.record["complete"]:
                await anext(changes, None)
                spans, shown = kept.spans[shown:], len(kept.spans)
                for block in kept.worker.blocks(spans):
                    yield block

    async def _so_far(self, tail: int | None) -> AsyncGenerator[bytes]:
        if self._kept.record.get("gap") == START_ROTATED and (stored := self._stored) and stored.position:
            rest = self._kept.worker.from_position(stored.position)
            await rest.catch_up()
            if kept := rest.attempts.get((self._ref, self._number)):
                self._kept, whole = kept, stored._replace(record=stored.record | {"complete": True})
                start = AttemptLog(self._cluster, self._run, self._ref, self._number, None, whole)
                async with aclosing(start.read(follow=False, tail=tail)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, Gap):
                            self._gaps.append(piece)
                        else:
                            yield piece
        for block in self._kept.worker.blocks(self._kept.spans):
            yield block

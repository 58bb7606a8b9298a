"""Copying a worker's log into those of the attempts that it ran."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from tidemill.runner.worker_log import Cutter, Section
from tidemill.server.copying.pod_copy import PodCopy
from tidemill.store.errors import StoreError
from tidemill.store.logs import LogWriter
from tidemill.store.objects import concurrently
from tidemill.store.records import Attempt, AttemptRecord
from tidemill.store.store import NamespaceStore
from tidemill.store.worker_records import record_of


class WorkerCopy(PodCopy):
    def _record(self) -> AttemptRecord:
        """A gap is in the batch that is being written, and says nothing of later attempts."""
        gap, self._place.gap = self._place.gap, ""
        return self.pod.record() | (AttemptRecord(gap=gap) if gap else AttemptRecord())


class WorkerLogWriter:
    """Stands in for the `LogWriter` of a worker's pod, whose own log stays empty and holds only how far it was read.

    That is written last. So after a crash some of a batch comes again, and each attempt takes only what it lacks.
    """

    def __init__(
        self, store: NamespaceStore, own: LogWriter, run_uid: str, secret: str, stored: Callable[[Attempt, str], None]
    ) -> None:
        """`stored` is told of each attempt whose log is complete, and why some of it is missing, if it is."""
        self._store, self._own, self._run_uid, self._secret, self._stored = store, own, run_uid, secret, stored
        self.size = 0

    @property
    def record(self) -> AttemptRecord:
        return self._own.record

    @property
    def position(self) -> str:
        return self._own.position.partition("\n")[0]

    async def append(self, data: bytes, record: AttemptRecord, position: str = "") -> None:
        is_same_pod = self.record.get("podUID") == record["podUID"]
        cutter = Cutter(self._secret, self._own.position.partition("\n")[2] if is_same_pod else "")
        sections = cutter.feed(data, is_last=record["complete"])
        position = f"{position}\n{cutter}"

        async def each() -> AsyncGenerator[Section]:
            for section in sections:
                yield section

        async def write(section: Section) -> None:
            # A file spans ten seconds, so one that is lost lies in an attempt that is longer than the batch.
            spans_batches = section is sections[0] or not section.ending
            await self._write(section, record, position, record.get("gap", "") if spans_batches else "")

        async with aclosing(concurrently(write, each())) as written:
            async for _ in written:
                pass
        await self._own.append(b"", record, position)

    replace = append

    async def _write(self, section: Section, worker: AttemptRecord, position: str, gap: str) -> None:
        attempt = Attempt(self._run_uid, section.id.task, section.id.map_index, section.id.attempt)
        try:
            writer = await self._store.open_log(attempt)
        except StoreError as error:
            if error.cause != "damaged":
                raise
            return
        earlier, record = writer.record, record_of(section, worker)
        if earlier.get("complete") or earlier.get("podUID", worker["podUID"]) != worker["podUID"]:
            return
        if gap := earlier.get("gap") or record.get("gap") or gap:
            record["gap"] = gap
        text = bytes(section.text[max(writer.size - section.offset, 0) :])
        if (text or record != earlier) and (record["complete"] or writer.size <= section.offset + len(section.text)):
            await writer.append(text, record, "" if record["complete"] else position)
        if record["complete"]:
            self._stored(attempt, gap)

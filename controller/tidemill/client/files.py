"""The files that a run's tasks have left, as the tasks after them see them."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from itertools import groupby
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.client.cluster import Cluster
from tidemill.client.server import Server, ServerUnavailable
from tidemill.client.stored import first_uid, server_of
from tidemill.client.tasks import describe_status, status_of
from tidemill.engine.task.files import attempts_with_files
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import NotFound
from tidemill.store.records import Attempt, StoredFile
from tidemill.text import some

# To read past this much costs less than another request.
_LARGEST_GAP = 2**20


class TaskFile(NamedTuple):
    path: str
    """Of a whole `forEach` task, it begins with the index."""
    attempt: Attempt
    stored: StoredFile


async def files_server(cluster: Cluster) -> Server:
    if not (server := await server_of(cluster)):
        raise NotFound(f"no server keeps code and files for the namespace {cluster.namespace}")
    return server


async def task_files(cluster: Cluster, run: Json, ref: TaskRef) -> AsyncGenerator[TaskFile]:
    """Those of the attempts that succeeded. Raises `NotFound` if there is none, or all have expired."""
    status, uid = run.get("status", {}), first_uid(run)
    succeeded = attempts_with_files(status_of(TaskRef(ref.task), status))
    wanted = {Attempt(uid, ref.task, *each) for each in succeeded if ref.map_index in (None, each[0])}
    if not wanted:
        raise NotFound(
            f"{ref} has no files, since no attempt succeeded: it is {describe_status(status_of(ref, status))}"
        )
    missing = set(wanted)
    async with aclosing((await files_server(cluster)).list_files(uid, *ref)) as listed:
        async for attempt, files in listed:
            missing.discard(attempt)
            folder = "" if attempt.map_index == ref.map_index else f"{attempt.map_index}/"
            for file in files if attempt in wanted else ():
                yield TaskFile(folder + file.name, attempt, file)
    if missing == wanted:
        raise NotFound(f"the files of {ref} have expired, or it keeps none")
    if missing:
        cluster.warn(f"the files of {some([str(TaskRef(*each[1:3])) for each in sorted(missing)])} have expired")


async def read_files(server: Server, files: Sequence[TaskFile]) -> AsyncGenerator[tuple[TaskFile, memoryview]]:
    """Each file with an empty piece, and then with each piece of its content. Neighbours share a request."""
    for neighbours in _neighbours(files):
        position, last, held = neighbours[0].stored.offset, neighbours[-1].stored, memoryview(b"")
        async with aclosing(server.read_files(neighbours[0].attempt, position, last.offset + last.size)) as chunks:
            for file in neighbours:
                yield file, held[:0]
                start, end = file.stored.offset, file.stored.offset + file.stored.size
                while position < end:
                    if not (held := held or memoryview(await anext(chunks, b""))):
                        raise ServerUnavailable(f"Tidemill's server sent only a part of {file.path}")
                    step = min(len(held), (start if position < start else end) - position)
                    if position >= start:
                        yield file, held[:step]
                    position, held = position + step, held[step:]


def _neighbours(files: Sequence[TaskFile]) -> Iterator[list[TaskFile]]:
    for _, of_attempt in groupby(files, lambda file: file.attempt):
        together, end = list[TaskFile](), 0
        for file in of_attempt:
            if together and not 0 <= file.stored.offset - end <= _LARGEST_GAP:
                yield together
                together = []
            together.append(file)
            end = file.stored.offset + file.stored.size
        yield together

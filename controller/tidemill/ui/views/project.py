"""What the store has of one task: its files, and its source in the code that the run pinned."""

from contextlib import aclosing
from dataclasses import replace

from tidemill.api.base import Json
from tidemill.client.files import files_server, task_files
from tidemill.client.source import Place, places_of
from tidemill.engine.task.table import TaskRef
from tidemill.kube.errors import NotFound
from tidemill.text import size_in_words
from tidemill.ui.backend import Backend, Query

_MOST_FILES, _LONGEST_SOURCE = 500, 300_000


async def files(backend: Backend, query: Query) -> Json:
    run, ref, warnings = await backend.run(query), TaskRef.parse(query.get("task", "")), list[str]()
    cluster, wanted = replace(backend.cluster_of(run), warn=warnings.append), query.get("find", "").casefold()
    shown, count, size = list[Json](), 0, 0
    try:
        async with aclosing(task_files(cluster, run, ref)) as found:
            async for file in found:
                if wanted in file.path.casefold():
                    count, size = count + 1, size + file.stored.size
                    if count <= _MOST_FILES:
                        shown.append({"path": file.path, "size": size_in_words(file.stored.size)})
    except NotFound as error:
        return {"absent": str(error)}
    return {"files": shown, "count": count, "size": size_in_words(size), "warning": next(iter(warnings), None)}


async def source(backend: Backend, query: Query) -> Json:
    run = await backend.run(query)
    graph, server = await backend.graph(run), await files_server(backend.cluster_of(run))
    task, code = graph.task(TaskRef.parse(query.get("task", "")).task), graph.plan and graph.plan.spec.code
    if not (task and code):
        raise NotFound("the task has no project")
    stored = {file.name: file for file in await server.list_archive("code", code.archive)}
    own, asked = places_of(task, stored), query.get("path")
    place = next((each for each in own if asked in (None, each.path)), Place(asked) if asked in stored else None)
    paths = [*dict.fromkeys([*(each.path for each in own), *stored])][:_MOST_FILES]
    if not place:
        return {"paths": paths}
    data = await server.read_stored_file("code", code.archive, stored[place.path], _LONGEST_SOURCE)
    text = None if b"\0" in data else data.decode(errors="replace").replace("\r\n", "\n")
    return {
        "paths": paths,
        "path": place.path,
        "text": text,
        "line": text and place.line_in(text),
        "isCut": len(data) < stored[place.path].size,
    }

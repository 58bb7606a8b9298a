"""From opening a page of the UI to seeing what it is for, beside reading the same from the API server."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from random import Random
from statistics import median

from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.stage import Stage, first
from dev.browser import open_browser, serve_ui
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.base import Json

_WORKFLOWS, _LAYERS, _WIDTH, _LOG_LINES = 1000, 20, 50, 500_000
# It looks in every frame, since Playwright's own waits look as seldom as twice a second.
PAINTED = """async ([selector, text]) => {
    const deadline = Date.now() + 60000;
    while (!document.querySelector(selector)?.textContent.includes(text)) {
        if (Date.now() > deadline) throw new Error(`${selector} never showed ${text}`);
        await new Promise(requestAnimationFrame);
    }
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


async def measure(session: Session) -> list[Row]:
    stage = await session.stage()
    runs = f"/runs/{stage.namespace}"
    try:
        graph = await _finished_run(stage, {"tasks": _layers()})
        rows = [await _row(session, "a graph of 1,000 tasks", f"{runs}/{graph}", (".node", "Succeeded"), None)]

        script = f"for n in range({_LOG_LINES}): print(f'{{n:099}}')\nprint('the end')"
        noisy = await _finished_run(stage, {"tasks": [{"name": "a", "image": "python:3.12-slim", "python": script}]})
        [pod] = await stage.objects(kinds.POD)

        def read_log() -> Awaitable[bytes]:
            return stage.transport.read(kinds.POD.path(stage.namespace, pod["metadata"]["name"], "log"))

        # A node that rotates logs serves less than was written.
        work = f"a log of {len(await read_log()) / 1e6:.0f} MB"
        rows.append(await _row(session, work, f"{runs}/{noisy}?task=a", (".log", "the end"), read_log))

        await stage.clear()
        for at in range(_WORKFLOWS):
            spec = {"tags": [f"team-{at % 20}"], "tasks": [{"name": "a", "join": True}]}
            await stage.create(kinds.WORKFLOW, {"metadata": {"name": f"many-{at}"}, "spec": spec})
        listed = (".more", "50 of 1,000")
        return [*rows, await _row(session, "1,000 workflows", "/", listed, lambda: stage.objects(kinds.WORKFLOW))]
    finally:
        await stage.clear()


def _layers() -> list[Json]:
    random = Random(0)
    return [
        {
            "name": f"t{layer}-{at}",
            "join": True,
            "dependsOn": [f"t{layer - 1}-{other}" for other in random.sample(range(_WIDTH), 2 if layer else 0)],
        }
        for layer in range(_LAYERS)
        for at in range(_WIDTH)
    ]


async def _finished_run(stage: Stage, spec: Json) -> str:
    workflow, changes = await stage.add_workflow(spec), await stage.changes(kinds.RUN)
    await stage.create(kinds.RUN, {"metadata": {"name": workflow}, "spec": {"workflow": workflow}})
    run = await first(changes, lambda run: "finishedAt" in run.get("status", ()))
    if run["status"]["phase"] != "Succeeded":
        raise DevError(f"the benchmark's run failed: {run['status'].get('message')}")
    return workflow


async def _row(
    session: Session, work: str, path: str, shown: tuple[str, str], floor: Callable[[], Awaitable[object]] | None
) -> Row:
    namespace, visits, reads = (await session.stage()).namespace, [], []
    for _ in range(session.repeat):
        visits.append(await asyncio.to_thread(_visit, namespace, path, shown))
        if floor:
            began = time.perf_counter()
            await floor()
            reads.append(time.perf_counter() - began)
    samples = {"tidemill": visits, "floor": reads}
    return Row(f"UI usable with {work}", "s", median(visits), median(reads) if reads else None, Target(plus=2), samples)


def _visit(namespace: str, path: str, shown: tuple[str, str]) -> float:
    """With a new server and a new browser, so that nothing is cached."""
    with open_browser() as browser:
        page = browser.new_page()
        with serve_ui("--namespace", namespace) as url:
            base, _, token = url.partition("/?")
            began = time.perf_counter()
            page.goto(f"{base}{path}{'&' if '?' in path else '?'}{token}", wait_until="commit")
            page.evaluate(PAINTED, list(shown))
            return time.perf_counter() - began

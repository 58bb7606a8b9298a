"""`tidemill test` as the user sees it: logs, the live view, and questions."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import cycle, islice

import click
from click import style

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import FINISHED, RequestAction, RunStatus
from tidemill.cli.progress import show_progress
from tidemill.client.approvals import pending_approvals
from tidemill.client.graph import Graph
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task.state import TaskState, classify
from tidemill.local.cluster import NAMESPACE, LocalCluster
from tidemill.protocol import OUTPUT_LINE
from tidemill.text import one_line, printable

MOST_RUNS, MOST_CHILD_RUNS = 1000, 20_000
_COLOURS = ("cyan", "magenta", "yellow", "blue", "green")
_WIDEST_NAME = 30
_SKIPPABLE = (Reason.DELAY, Reason.UNTIL, Reason.NOT_YET)


class Narrator:
    """Writes to whatever the standard stream is at that moment, since the live view swaps it to keep text above it."""

    def __init__(self, plans: Mapping[str, Plan], *, err: bool) -> None:
        self.err, self._several = err, len(plans) > 1
        self._coloured = (sys.stderr if err else sys.stdout).isatty() and click.get_current_context().color is not False
        widths = (
            len(task.name) + 3 * task.is_mapped + (len(name) + 1) * self._several
            for name, plan in plans.items()
            for task in plan.tasks.values()
            if task.has_pod
        )
        self._width, colours = min(max(widths, default=0), _WIDEST_NAME), cycle(_COLOURS)
        self._colour_of = cache(lambda task: next(colours))
        self.hint = cache(self.say)

    def say(self, message: str) -> None:
        self._write(style(one_line(message), dim=True))

    def log(self, labels: Json, lines: bytes) -> None:
        task = f"{labels[names.WORKFLOW_LABEL]}/" * self._several + labels[names.TASK_LABEL]
        index = f"[{labels[names.INDEX_LABEL]}]" if names.INDEX_LABEL in labels else ""
        self._quote(style(f"{task + index:{self._width}} │", fg=self._colour_of(task)), lines.decode(errors="replace"))

    def notification(self, content: Json) -> None:
        to = f" to {', '.join(content['to'])}" if content["to"] else ""
        self._quote(style("✉ │", dim=True), f"Not sent{to}: {content['title']}\n{content['body']}")

    def gap(self) -> None:
        self._write("")

    def _quote(self, margin: str, text: str) -> None:
        # A large output starts where the task's last line ends, and that may have no newline.
        printed = (line.partition(OUTPUT_LINE)[0] for line in text.split("\n") if not line.startswith(OUTPUT_LINE))
        # A progress bar redraws its line after a carriage return.
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in printed)
        if shown := [f"{margin} {printable(line)}" for line in lines]:
            self._write("\n".join(shown))

    def _write(self, text: str) -> None:
        stream = sys.stderr if self.err else sys.stdout
        # A reader such as `head` may have gone.
        with suppress(OSError):
            stream.write(f"{text if self._coloured else click.unstyle(text)}\n")
            stream.flush()


class Rehearsal:
    def __init__(
        self,
        cluster: LocalCluster,
        plans: Mapping[str, Plan],
        narrator: Narrator,
        answer: RequestAction | None,
        *,
        fast_forward: bool,
    ) -> None:
        self._cluster, self._plans, self._narrator, self._answer = cluster, plans, narrator, answer
        self._fast_forward = fast_forward
        self._counted = self._children = 0

    async def follow(self) -> int:
        """Show each run in turn until none is left. Returns the exit code."""
        cluster, code = self._cluster, 0
        # The view already says what the operator would log of its Events.
        logging.getLogger("tidemill.operator.reconcile.events").disabled = True
        async with cluster.running():
            showing = asyncio.create_task(self._show_all())

            def interrupt(number: int) -> None:
                nonlocal code
                code = 128 + number
                showing.cancel()

            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                cluster.loop.add_signal_handler(number, interrupt, number)
            await asyncio.wait([showing])
        if code:
            self._narrator.say("Interrupted. Every process has been stopped; cleanup tasks have not run.")
            return code
        showing.result()
        return int(any(run["status"]["phase"] != "Succeeded" for run in cluster.runs.values()))

    async def _show_all(self) -> None:
        runs, shown = self._cluster.runs, 0
        while shown < len(runs) or not await self._cluster.is_settled():
            if shown == len(runs):
                continue
            name = list(runs)[shown]
            workflow = runs[name]["spec"]["workflow"]
            graph = Graph.of(self._plans[workflow]) if workflow in self._plans else Graph({})
            self._narrator.gap()
            await show_progress(
                workflow, graph, self._statuses(name), err=self._narrator.err, clock=self._cluster.loop.now
            )
            shown += runs[name]["status"]["phase"] in FINISHED
            for run, task, question in list(self._questions()):
                await self._request(run, task, self._answer or await self._ask(task, question))

    async def _statuses(self, name: str) -> AsyncIterator[RunStatus]:
        """Ends with the run, or when the user has to be asked."""
        runs = self._cluster.runs
        while True:
            self._limit_runs()
            if status := runs[name].get("status"):
                yield status
                for run, task, _ in list(self._questions()):
                    if not self._answer:
                        return
                    await self._request(run, task, self._answer)
                if status["phase"] in FINISHED:
                    return
                self._give_hints(status)
            await self._cluster.next_change()

    def _limit_runs(self) -> None:
        runs = self._cluster.runs
        self._children += sum(
            "parent" in run["spec"].get("origin", ())
            for run in islice(reversed(runs.values()), len(runs) - self._counted)
        )
        self._counted = len(runs)
        for count, most in ((len(runs) - self._children, MOST_RUNS), (self._children, MOST_CHILD_RUNS)):
            if count > most:
                raise click.ClickException(f"stopped after {most:,} runs; do the workflows start each other?")

    def _give_hints(self, status: RunStatus) -> None:
        for task_status in status.get("tasks", {}).values():
            if not self._fast_forward and (
                classify(task_status) is TaskState.RETRYING or task_status.get("reason") in _SKIPPABLE
            ):
                self._narrator.hint("To skip waits and retry delays, add --fast-forward.")

    def _questions(self) -> Iterator[tuple[str, str, str]]:
        """Each run, task and question that waits for an approval."""
        for name, run in self._cluster.runs.items():
            status = run.get("status", {})
            if status.get("phase") == "Running" and len(run["spec"].get("requests", ())) == len(
                status.get("requests", ())
            ):
                for first, others, question in pending_approvals(status):
                    items = f"item {first.map_index}{f' (and {others} more)' if others else ''}: "
                    yield name, first.task, question if first.map_index is None else items + question

    async def _ask(self, task: str, question: str) -> RequestAction:
        if not sys.stdin.isatty():
            raise click.ClickException(
                f"{task} waits for an approval, and nobody can be asked; add --approve or --reject"
            )
        loop, typed = self._cluster.loop, asyncio.Event()
        click.echo(f"\n{style(task, bold=True)}: {one_line(question)}\nApprove? [y/N] ", nl=False, err=True)
        loop.add_reader(sys.stdin, typed.set)
        try:
            with loop.real_time():
                await typed.wait()
        finally:
            loop.remove_reader(sys.stdin)
        return "Approve" if sys.stdin.readline().strip().lower() in ("y", "yes") else "Reject"

    async def _request(self, run: str, task: str, action: RequestAction) -> None:
        request = {f"answer-{self._cluster.store.version}": {"action": action, "tasks": [task]}}
        await self._cluster.api.merge(kinds.RUN, NAMESPACE, run, {"spec": {"requests": request}})

"""A run drawn as lines of text, from its status and its graph alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, groupby

from click import style

from tidemill.api.run import FINISHED, RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.cli.acts import act_lines
from tidemill.cli.explaining import cure_line
from tidemill.cli.output import LOOKS, elapsed, look, span
from tidemill.client.graph import Graph
from tidemill.client.hints import worker_hints
from tidemill.engine.common.status import timed_from
from tidemill.engine.common.ui_links import task_link
from tidemill.engine.common.value_fields import has_output, output_in
from tidemill.engine.common.written import dumps
from tidemill.engine.task import for_each
from tidemill.engine.task.state import TaskState, classify
from tidemill.text import one_line, printable, some

UNSEEN = "no operator has seen it yet; if that lasts, check that one is running"
_BAR_WIDTH = 30
_NAME_WIDTH = 40
_INSTANCE_ROWS = 10
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
# Which tasks keep their row when there is no room for all.
_URGENCY = {"Failed": 0, "Retrying": 1, "Running": 2, "Starting": 3, "Waiting": 4, "Queued": 5, "Pending": 6}


class Board:
    def __init__(self, name: str, graph: Graph) -> None:
        self._name, self._graph = one_line(name), graph
        self._groups = {name: task.group for name in graph.tasks if (task := graph.task(name)) and task.group}
        self._order = sorted(graph.tasks, key=lambda task: (graph.stages[task], self._groups.get(task, "")))

    def tasks(self, status: RunStatus) -> list[str]:
        return [*self._order, *(task for task in status.get("tasks", ()) if task not in self._graph.tasks)]

    def full(self, status: RunStatus, now: datetime) -> list[str]:
        """Every task, with whole messages."""
        tasks = self.tasks(status)
        rows = self._rows(status, tasks, now, instances=_INSTANCE_ROWS)
        remarks = [*self.causes(status, tasks), *unsent(status), *hints(status, now)]
        record = [*act_lines(status), *([one_line(status["url"])] if "url" in status else [])]
        return [*self._head(status, now), "", *rows, *remarks, *([""] if record else []), *record]

    def timeline(self, status: RunStatus, now: datetime, columns: int) -> list[str]:
        """When each task's last attempt ran."""
        if "startedAt" not in status:
            return self.full(status, now)
        tasks, statuses = self.tasks(status), status.get("tasks", {})
        times = {task: _times(statuses[task], now) for task in tasks if task in statuses}
        start = min([parse_time(status["startedAt"]), *(each[0] for each in times.values() if each)])
        length = max(
            (parse_time(status["finishedAt"]) if "finishedAt" in status else now) - start, timedelta(seconds=0.1)
        )
        width = min(max(map(len, tasks), default=0), _NAME_WIDTH)
        cells = max(columns - width - 14, 20)
        lines = [*self._head(status, now), "", style(f"{'':{width + 12}}0{span(length):>{cells - 1}}", dim=True)]
        for task in tasks:
            (symbol, colour), took, drawn = look(_phase(statuses, task)), "", style(_phase(statuses, task), dim=True)
            if ran := times.get(task):
                first, last = (min(max(round((each - start) / length * cells), 0), cells) for each in ran)
                first, took = min(first, cells - 1), span(ran[1] - ran[0])
                drawn = style("·" * first, dim=True) + style("█" * max(last - first, 1), fg=colour)
            lines.append(f"{style(symbol, fg=colour)} {one_line(task):{width}} {took:>7}  {drawn}")
        return lines

    def fitted(self, status: RunStatus, now: datetime, height: int) -> list[str]:
        """At most `height` lines, with the tasks that matter most."""
        lines, tasks = [*self._head(status, now), ""], self.tasks(status)
        room = max(height - len(lines), 2)
        statuses = status.get("tasks", {})
        if len(tasks) <= room:
            mapped = sum("instances" in task_status for task_status in statuses.values())
            each = min((room - len(tasks)) // max(mapped, 1) - 1, _INSTANCE_ROWS)
            return [*lines, *self._rows(status, tasks, now, moving=True, instances=max(each, 0))]
        # Failures may take half of the rows, so that progress stays in sight.
        failed = [task for task in tasks if _phase(statuses, task) == "Failed"]
        spare = set(failed[room // 2 :])
        kept = set(
            sorted(tasks, key=lambda task: 9 if task in spare else _URGENCY.get(_phase(statuses, task), 10))[: room - 1]
        )
        rows = self._rows(status, [task for task in tasks if task in kept], now, moving=True)
        return [*lines, *rows, style(f"  … and {len(tasks) - len(kept):,} more", dim=True)]

    def causes(self, status: RunStatus, tasks: Sequence[str]) -> Iterator[str]:
        """The messages that do not fit on a row: those that end in a log."""
        statuses = status.get("tasks", {})
        for task in tasks:
            first, *log = printable(statuses.get(task, {}).get("message", "")).rstrip().split("\n")
            if log:
                yield ""
                yield style(f"{one_line(task)}: {first}", bold=True)
                yield from (style("  │ ", dim=True) + line for line in log)
                if "url" in status:
                    yield style("  └ ", dim=True) + one_line(task_link(status["url"], task))

    def _head(self, status: RunStatus, now: datetime) -> Iterator[str]:
        phase = status.get("phase", "Queued")
        symbol, colour = look(phase)
        facts = [elapsed(timed_from(status), status.get("finishedAt"), now), status.get("trigger", "")]
        if "logicalDate" in status:
            facts.append(f"logical date {status['logicalDate']}")
        title = f"{style(self._name, bold=True)}  {style(f'{symbol} {one_line(phase)}', fg=colour, bold=True)}"
        yield f"{title}  {style(one_line(' · '.join(filter(None, facts))), dim=True)}"
        if tasks := self.tasks(status):
            yield bar(Counter(_phase(status.get("tasks", {}), task) for task in tasks))
        if "lateSince" in status:
            yield style(f"late since {one_line(status['lateSince'])}", fg="yellow")
        if message := status.get("message") if status else UNSEEN:
            yield style(one_line(message), fg=colour)

    def _rows(
        self, status: RunStatus, tasks: list[str], now: datetime, *, moving: bool = False, instances: int = 0
    ) -> Iterator[str]:
        """A bracket joins the tasks that are equally deep in the graph."""
        statuses = status.get("tasks", {})
        parts = {task: _instances(task, statuses.get(task, {}), instances) for task in tasks}
        names = [*tasks, *(name for shown, _ in parts.values() for name, _ in shown)]
        width = min(max(map(len, names), default=0), _NAME_WIDTH)
        group_width = max((len(self._groups.get(task, "")) for task in tasks), default=0)
        unfinished = {task for task in self._graph.tasks if _phase(statuses, task) not in FINISHED}
        unfinished |= {name for name in self._graph.upstream if not unfinished.isdisjoint(self._graph.members(name))}

        def row(bracket: str, name: str, task_status: TaskStatus, why: str) -> str:
            phase = task_status.get("phase", "Pending")
            symbol, colour = look(phase)
            if moving and phase == "Running":
                symbol = _SPINNER[int(now.timestamp() * 8) % len(_SPINNER)]
            took = span(ran[1] - ran[0]) if (ran := _times(task_status, now)) else ""
            group = style(f"  {self._groups.get(name, ''):{group_width}}", dim=True) if group_width else ""
            start = f"{style(bracket, dim=True)} {style(symbol, fg=colour)} {one_line(name):{width}}{group}"
            line = f"{start}  {style(one_line(phase), fg=colour)} {took:>{20 - len(phase)}}  "
            return line + style(why, dim=phase in ("Pending", "Succeeded")) if why else line.rstrip()

        for _, group in groupby(tasks, self._graph.stages.get):
            stage = list(group)
            for task, bracket in zip(stage, "─" if len(stage) == 1 else f"┌{'├' * (len(stage) - 2)}└", strict=True):
                task_status, (shown, hidden) = statuses.get(task, {}), parts[task]
                yield row(
                    bracket,
                    task,
                    task_status,
                    detail(task_status, now) if task_status else self._awaited(task, unfinished),
                )
                rail = "│" if bracket in "┌├" else " "
                yield from (row(rail, name, each, detail(each, now)) for name, each in shown)
                if hidden:
                    yield style(f"{rail}     … and {hidden:,} more", dim=True)

    def _awaited(self, task: str, unfinished: set[str]) -> str:
        awaited = [each for each in self._graph.upstream[task] if each in unfinished]
        return f"after {some(awaited)}" if awaited else ""


def detail(status: TaskStatus, now: datetime) -> str:
    """Why a task is held or how it ended, in one line."""
    parts = [f"{status['progress']} items"] if "progress" in status else []
    if status.get("attempt", 1) > 1:
        parts.append(f"attempt {status['attempt']}")
    if "check" in status and "checker" not in status:
        parts.append(f"check {status['check']}")
    if cause := status.get("message", "").partition("\n")[0] or status.get("reason"):
        parts.append(cause)
    if "retryAt" in status:
        parts.append(f"next attempt in {span(parse_time(status['retryAt']) - now)}")
    if "nextCheckAt" in status and classify(status) is not TaskState.CHECK_QUEUED:
        parts.append(f"next check in {span(parse_time(status['nextCheckAt']) - now)}")
    if has_output(status):
        output = dumps(output_in(status))
        parts.append(f"output {output if len(output) <= 60 else output[:59] + '…'}")
    elif status.get("outputStored"):
        parts.append("output stored (see tidemill output)")
    return one_line(" · ".join(parts))


def unsent(status: RunStatus) -> Iterator[str]:
    """The notifications that have met with trouble."""
    for entry in status.get("notifications", ()):
        delivery = entry.get("delivery", {})
        if delivery.get("phase") != "Succeeded" and (cause := delivery.get("message")):
            if "callback" in entry:
                fate = f"{entry['title']} " + ("failed" if delivery["phase"] == "Failed" else "has not run yet")
            else:
                sent = "was not sent" if delivery["phase"] == "Failed" else "is not sent yet"
                fate = f'"{entry["title"]}" {sent} through {entry["connection"]}'
            yield ""
            yield style(one_line(f"! {fate}: {cause}"), fg="yellow")


def hints(status: RunStatus, now: datetime) -> Iterator[str]:
    for hint in worker_hints(status, now):
        yield ""
        yield style(one_line(f"! {hint.message}"), fg="yellow")
        if hint.cure:
            yield cure_line(hint.cure)


def _instances(task: str, status: TaskStatus, most: int) -> tuple[list[tuple[str, TaskStatus]], int]:
    """The ranges of instances that get a row, and how many instances do not. A task that went well needs none."""
    if not most or "instances" not in status or status["phase"] in ("Succeeded", "Skipped"):
        return [], 0
    urgent = sorted(for_each.ranges(status), key=lambda each: (_URGENCY.get(each[1]["phase"], 10), each[0].start))
    shown = [
        (f"  {task}[{span.start}{f'-{span[-1]}' if len(span) > 1 else ''}]", instance)
        for span, instance in sorted(urgent[:most], key=lambda each: each[0].start)
    ]
    return shown, sum(len(span) for span, _ in urgent[most:])


def _times(status: TaskStatus, now: datetime) -> tuple[datetime, datetime] | None:
    started = status.get("waitingSince") or status.get("startedAt")
    if not started or (status["phase"] in FINISHED and "finishedAt" not in status):
        return None
    return parse_time(started), parse_time(status["finishedAt"]) if "finishedAt" in status else now


def _phase(statuses: dict[str, TaskStatus], task: str) -> str:
    return statuses[task]["phase"] if task in statuses else "Pending"


def bar(counts: Counter[str]) -> str:
    phases, total = [phase for phase in LOOKS if counts[phase]], counts.total()
    ends = [-(-reached * _BAR_WIDTH // total) for reached in accumulate(counts[phase] for phase in phases)]
    bar = "".join(
        style(("━" if phase in FINISHED else "─") * (end - start), fg=look(phase)[1])
        for phase, start, end in zip(phases, [0, *ends], ends, strict=False)
    )
    done = sum(counts[phase] for phase in FINISHED)
    legend = "  ".join(style(f"{counts[phase]:,} {phase}", fg=look(phase)[1]) for phase in phases)
    return f"{bar} {done:,}/{total:,}  {legend}"

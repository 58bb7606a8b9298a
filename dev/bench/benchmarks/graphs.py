"""Whole runs on the real kubelet: how long they take, and how many writes they cost."""

import secrets
from collections.abc import AsyncIterator
from dataclasses import replace
from statistics import median

from dev.bench import shapes
from dev.bench.rows import CPU_PER_TASK, CPU_PER_TASK_TARGET, Row, Target, writes_row
from dev.bench.session import Race, Session

# The kubelet notices exits once a second, so single trials of a wide graph differ by a tenth or more.
_WIDE_TRIALS = 3


async def chain(session: Session) -> list[Row]:
    shape, race = await session.chain_race()
    cpu = 1000 * median(trial.cpu for trial in race.tidemill) / len(shape.upstream)
    per_task = Row(
        CPU_PER_TASK, "ms", cpu, target=CPU_PER_TASK_TARGET, where="real kubelet, along the chain", chart=CPU_PER_TASK
    )
    return [*_rows(shape, race, writes_target=Target(plus=3)), per_task]


async def fan_out(session: Session) -> list[Row]:
    shape = shapes.fan_out(session.scaled(50))
    return _rows(shape, await session.race(shape, _WIDE_TRIALS))


async def dag(session: Session) -> list[Row]:
    shape = shapes.random_dag(session.scaled(60), seed=1)
    return _rows(shape, await session.race(shape, _WIDE_TRIALS))


async def untuned(session: Session) -> AsyncIterator[Row]:
    """Shapes that are drawn anew each time."""
    seed = secrets.randbelow(10_000)
    for shape in (shapes.random_dag(session.scaled(30), seed), shapes.random_stages(session.scaled(40), seed)):
        for row in _rows(shape, await session.race(shape, _WIDE_TRIALS)):
            yield replace(row, chart="")


def _rows(shape: shapes.Shape, race: Race, writes_target: Target | None = None) -> list[Row]:
    floor, tidemill = [trial.seconds for trial in race.floor], [trial.seconds for trial in race.tidemill]
    return [
        Row(
            shape.title,
            "s",
            median(tidemill),
            median(floor),
            Target(1.10),
            {"floor": floor, "tidemill": tidemill},
            chart=shape.title,
        ),
        writes_row(shape.title, [trial.writes for trial in race.tidemill], len(shape.upstream), writes_target),
    ]

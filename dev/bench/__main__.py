"""`python -m dev.bench`: run benchmarks and print their table."""

import asyncio
import json
import os
import time
import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

import click
from rich.console import Console

from dev.bench import argo
from dev.bench.benchmarks import BENCHMARKS, UNTIMED, Benchmark
from dev.bench.chart import chart
from dev.bench.rows import Row, table
from dev.bench.session import Session
from dev.bench.stage import PATIENCE
from dev.shell import DevError, say
from tidemill.kube.errors import KubeError

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@dataclass
class _Report:
    json_file: Path | None
    chart_file: Path | None
    rows: list[Row] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def add(self, row: Row) -> None:
        """The files are written at once, so that they survive whatever happens later."""
        self.rows.append(row)
        say(str(row))
        self.save()

    def save(self) -> None:
        if self.json_file:
            self.json_file.write_text(json.dumps([row.as_json() for row in self.rows], indent=2))
        if self.chart_file:
            self.chart_file.write_text(chart(self.rows))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--skip", multiple=True, type=click.Choice(list(BENCHMARKS)), metavar="NAME", help="Leave this one out.")
@click.option("--peers", is_flag=True, help=f"Add Airflow, and Argo if {argo.VARIABLE} names its programs' folder.")
@click.option("--repeat", type=click.IntRange(1, 100), default=1, help="Multiply the trials behind each median.")
@click.option("--scale", type=click.FloatRange(0.01, 1), default=1, help="Multiply the sizes, for a quick check.")
@click.option("--json", "json_file", type=_FILE, help="Also write the rows and their samples.")
@click.option("--chart", "chart_file", type=_FILE, help="Also draw the main rows, as SVG.")
@click.option("--local", is_flag=True, help="Run the operator from the work tree, not from the chart.")
def main(
    names: tuple[str, ...],
    skip: tuple[str, ...],
    peers: bool,
    repeat: int,
    scale: float,
    json_file: Path | None,
    chart_file: Path | None,
    local: bool,
) -> None:
    """Run the named benchmarks, or all. A missed target shows in the table, and not in the exit code."""
    # Users' programs start from bytecode, so those that are timed here should too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with_peers = {"airflow": peers, "argo": peers and argo.VARIABLE in os.environ}
    chosen = [
        name
        for name in BENCHMARKS
        if name not in skip and (name in names or with_peers.get(name.partition("-")[0], not names))
    ]
    report = _Report(json_file, chart_file)
    try:
        report.save()
    except OSError as error:
        raise click.FileError(error.filename, error.strerror) from None
    try:
        asyncio.run(_measure(chosen, report, repeat=repeat, scale=scale, local=local))
    finally:
        if report.rows:
            Console(width=200).print(table(report.rows))
    if report.failed:
        raise click.ClickException(f"these benchmarks failed: {', '.join(report.failed)}")


async def _measure(names: list[str], report: _Report, *, repeat: int, scale: float, local: bool) -> None:
    async with AsyncExitStack() as cleanup:
        session = Session(cleanup, repeat=repeat, scale=scale, local=local)
        for name in names:
            if name not in UNTIMED:
                await _attempt(name, session, report)
        await asyncio.gather(*(_attempt(name, session, report) for name in names if name in UNTIMED))


async def _attempt(name: str, session: Session, report: _Report) -> None:
    say(f"Benchmark {name}")
    began = time.monotonic()
    try:
        await _collect(BENCHMARKS[name], session, report)
    except Exception as error:
        report.failed.append(name)
        say(f"{name} FAILED: {_cause(error)}")
        await session.abandon_stage()
    say(f"{name} took {time.monotonic() - began:.0f} s")


async def _collect(benchmark: Benchmark, session: Session, report: _Report) -> None:
    rows = benchmark(session)
    if isinstance(rows, AsyncIterator):
        async for row in rows:
            report.add(row)
    else:
        for row in await rows:
            report.add(row)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it waited {PATIENCE} s in vain"
    return str(error) if isinstance(error, DevError | KubeError) else "".join(traceback.format_exception(error))


if __name__ == "__main__":
    main()

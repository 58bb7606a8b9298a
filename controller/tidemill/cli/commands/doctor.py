"""`tidemill doctor`."""

import asyncio
import re
import signal
from collections import Counter
from dataclasses import asdict
from datetime import timedelta

import click

from tidemill.cli import inputs, options
from tidemill.cli.explaining import cure_line, explanation_lines
from tidemill.cli.output import print_data
from tidemill.client.doctor.checks import CHECKS, examine, overall
from tidemill.client.doctor.finding import Finding, Options, Result
from tidemill.client.doctor.task import LONGEST_TIMEOUT
from tidemill.text import one_line

# Each result's symbol, its colour, and how the summary counts it.
_LOOKS = {
    Result.PASSED: ("✔", "green", "passed"),
    Result.WARNING: ("!", "yellow", "with a warning"),
    Result.FAILED: ("✘", "red", "failed"),
    Result.NOT_CHECKED: ("?", "yellow", "not checked"),
    Result.SKIPPED: ("↷", "magenta", "skipped"),
}
_EXIT_CODES = {Result.FAILED: 1, Result.NOT_CHECKED: 3}
_NAME_WIDTH = max(len(check.name) for check in CHECKS)


def _image(ctx: click.Context, option: click.Parameter, given: str | None) -> str | None:
    # A task's `image` is a template, so braces would be evaluated.
    if given is not None and not re.fullmatch(r"[-\w.:/@\[\]]+", given, re.ASCII):
        raise click.BadParameter(f"{given!r} is not an image's name, such as busybox:1.36")
    return given


@click.command("doctor")
@click.option("--skip-task", is_flag=True, help="Run no task, and so change nothing in the cluster.")
@click.option(
    "--image", metavar="IMAGE", callback=_image, help="Run the task in this image, and not in the operator's."
)
@inputs.timeout(LONGEST_TIMEOUT, help="How long the task has.")
@options.context
@options.namespace
@options.output
@options.pass_settings
def command(settings: options.Settings, /, skip_task: bool, image: str | None, timeout: timedelta) -> None:
    """Check the context, the versions, the leader and the rights, and run a task to its end.

    Exits 1 if a check failed, and otherwise 3 if one could not be made and no task ran to its end.
    """
    asked = Options(settings.context, settings.namespace, skip_task, image, timeout)
    findings: dict[str, Finding] = {}

    def report(name: str, finding: Finding) -> None:
        findings[name] = finding
        if not settings.output:
            _print_finding(name, finding)

    # asyncio answers Ctrl-C by cancelling, which lets the task be cleaned up. A CI job's timeout should do the same.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    asyncio.run(examine(asked, report))
    counts = Counter(finding.result for finding in findings.values())
    worst = overall(findings)
    if settings.output:
        checks = [{"name": name, **asdict(each), "result": str(each.result)} for name, each in findings.items()]
        print_data({"result": str(worst), "checks": checks}, settings.output)
    else:
        click.echo("\n" + ", ".join(f"{counts[result]} {_LOOKS[result][2]}" for result in Result if counts[result]))
    click.get_current_context().exit(_EXIT_CODES.get(worst, 0))


def _print_finding(name: str, finding: Finding) -> None:
    symbol, colour, _ = _LOOKS[finding.result]
    click.echo(f"{click.style(f'{symbol} {name:{_NAME_WIDTH}}', fg=colour)}  {one_line(finding.message)}")
    margin = " " * (_NAME_WIDTH + 4)
    for cause in finding.causes:
        click.echo("\n".join(explanation_lines(cause, margin, margin)))
    if finding.cure:
        click.echo(margin + cure_line(finding.cure))

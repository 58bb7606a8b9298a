"""Checks, which test a sensor's condition once in a pod: their command lines, and what can be wrong with them.

A check that says yes exits 0. One that says "not yet" also exits 0, with an output that starts with `NOT_YET`.
Any other exit is an error, whose cause is the last line of the log.
"""

import shlex
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from tidemill.api.base import Json
from tidemill.api.sensor import Wait
from tidemill.engine import template
from tidemill.engine.common import metering
from tidemill.engine.common.nesting import strings_in
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.jobs.command import script_command, supervised
from tidemill.engine.plan.params import as_json
from tidemill.engine.template import Launch
from tidemill.engine.template.analysis import SourceKind
from tidemill.engine.template.lint import RAW_PLACEHOLDER, blank_outputs
from tidemill.engine.template.locations import as_glob, as_http_url, as_object_url
from tidemill.engine.template.query import bind
from tidemill.engine.template.values import Piece
from tidemill.protocol import CHECK_VARIABLE, HELPER, NOT_YET, TERMINATION_LOG

_GROWING_SECONDS = (15, 30, 60, 120, 240, 300)
# The loop's arguments are the script, and then in poke mode the pauses, the last of which repeats.
# There is no pipefail, with which `… | grep -q` could fail just when it finds something.
_SHELL_CHECK = f"""\
script=$1
shift
while :; do
  : >"$TIDEMILL_OUTPUT"
  {{}} "$script"
  code=$?
  [ $code = 1 ] || exit $code
  [ $# = 0 ] && break
  echo "not yet: the script exited 1"
  sleep "$1"
  [ $# = 1 ] || shift
done
printf %s "{NOT_YET} the script exited 1" >"$TIDEMILL_OUTPUT"
"""


def check_launch(wait: Wait, context: template.Context, listing: str = "") -> Launch:
    """How a check's container starts. `listing` is what the check before this one saw. Raises `TemplateError`."""
    pauses = check_pauses(wait) if wait.mode == "poke" else []
    if wait.shell is not None:
        script = template.render_script(wait.shell, context)
        loop = _SHELL_CHECK.format(shlex.join(script_command(template.interpreter_of(wait.shell))))
        words = ["/bin/sh", "-c", loop, "sh", script.text, *(f"{pause:.10g}" for pause in pauses)]
        return supervised(words, script.env)
    check = {"condition": wait.condition, "settings": check_settings(wait, context, listing), "pauses": pauses}
    env = {CHECK_VARIABLE: template.escape(as_json(check)), "TIDEMILL_OUTPUT": TERMINATION_LOG}
    return Launch([*HELPER, "check"], [], env)


def check_settings(wait: Wait, context: template.Context, listing: str) -> Json:
    """Raises `TemplateError`."""
    return _settings(wait, context) | ({"listing": listing} if listing else {})


def check_pauses(wait: Wait) -> list[float]:
    """In seconds. The last one repeats."""
    return [check_interval(wait, done).total_seconds() for done in range(1, len(_GROWING_SECONDS) + 1)]


def check_connection(wait: Wait) -> str | None:
    """The Secret whose keys the check expects as variables, behind `CONNECTION_PREFIX`."""
    sensor = wait.object or wait.http or wait.sql
    return sensor.connection if sensor else None


def check_interval(wait: Wait, checks_done: int) -> timedelta:
    """The pause after that many checks."""
    step = min(max(checks_done, 1), len(_GROWING_SECONDS)) - 1
    return wait.interval or timedelta(seconds=_GROWING_SECONDS[step])


def check_templates(wait: Wait) -> Iterator[tuple[Path, str, SourceKind]]:
    """Every text that a check renders, with paths from `wait`."""
    if wait.shell is not None:
        yield ("shell",), wait.shell, "script"
    elif sensor := wait.file or wait.object or wait.http or wait.sql:
        for field in ("path", "url", "contains", "query", "parameters"):
            yield from ((*each, "text") for each in strings_in((wait.condition, field), getattr(sensor, field, None)))


def check_problems(wait: Wait) -> Iterator[Problem]:
    """What would fail every check whatever its templates give, with paths from `wait`."""
    if wait.file and not wait.file.path.startswith(("/", "{{", "{%")):
        yield Problem(("file", "path"), "should start with /, and lie under one of the task's mounts")
    elif wait.object:
        yield from _url_problems(("object", "url"), wait.object.url, as_object_url)
    elif wait.http and wait.http.url:
        build = partial(as_http_url, has_base=bool(wait.http.connection))
        yield from _url_problems(("http", "url"), wait.http.url, build)
    elif wait.http and not wait.http.connection:
        yield Problem(("http",), "needs a url, a connection or both")
    elif wait.sql and not isinstance(wait.sql.parameters, dict | list | None):
        yield Problem(("sql", "parameters"), "should be a map, for :name or %(name)s, or a list, for %s")
    elif wait.sql:
        outputs = blank_outputs(wait.sql.query)
        # A loop or `| raw` can write any number of %s.
        varies = "{%" in wait.sql.query or any(RAW_PLACEHOLDER in output for output in outputs)
        parameters = None if varies and isinstance(wait.sql.parameters, list) else wait.sql.parameters
        yield from _refusals(("sql", "query"), outputs, partial(bind, parameters=parameters))


def _url_problems(path: Path, source: str, build: Callable[[Sequence[Piece]], str]) -> Iterator[Problem]:
    outputs = [
        [piece._replace(text="x") if piece.is_value else piece for piece in output]
        for output in blank_outputs(source)
        if output and output[0] != RAW_PLACEHOLDER and not (len(output) == 1 and output[0].is_value)
    ]
    return _refusals(path, outputs, build)


def _refusals(path: Path, outputs: list[list[Piece]], build: Callable[[Sequence[Piece]], Any]) -> Iterator[Problem]:
    for output in outputs:
        metering.charge(sum(5 + len(piece.text) // 4 for piece in output))
        try:
            build(output)
        except template.TemplateError as error:
            yield Problem(path, str(error))
            return


def _settings(wait: Wait, context: template.Context) -> Json:
    """The arguments of the condition's function in `tidemill.pod`."""
    pieces = partial(template.render_pieces, context=context)
    if wait.file:
        return {"pattern": as_glob(pieces(wait.file.path)), "quiet_for": _seconds(wait.file.quiet_for)} | (
            {"needs_file": True} if wait.file.ignore_empty_folders else {}
        )
    if wait.object:
        return {"url": as_object_url(pieces(wait.object.url)), "quiet_for": _seconds(wait.object.quiet_for)}
    if wait.http:
        has_base = bool(wait.http.connection)
        return {
            "url": as_http_url(pieces(wait.http.url or ""), has_base=has_base),
            "has_base": has_base,
            "status": wait.http.status,
            "contains": template.render_text(wait.http.contains or "", context),
        }
    assert wait.sql
    query = pieces(wait.sql.query, binds_values=True)
    return bind(query, template.render_value(wait.sql.parameters, context))._asdict()


def _seconds(duration: timedelta | None) -> float:
    return duration.total_seconds() if duration else 0

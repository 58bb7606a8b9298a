"""Warnings of a sensor's path or key that nothing will ever match."""

import re
from collections.abc import Iterator

from tidemill.api.task import Task
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Problem
from tidemill.engine.template.lint import RAW_PLACEHOLDER, blank_outputs

_NO_GLOB = (
    (r"\([^()/]*\||\\[.d]|\$\Z", "is a glob, not a regular expression. Write * for any text, and {a,b} for a choice"),
    (r"\$[({]?[A-Z]{2}", "is read by no shell, so a variable stays as it is. Write a template, such as {{ ds }}"),
    (r"\[\^|\[\[:[a-z]+:|\{[A-Za-z]\.\.[A-Za-z]\}", "has a set that only a shell reads. Write [!a] or [a-z]"),
    (r"\{[^{}/ ]*, ", "keeps the space after a comma as part of a name. Write {a,b}"),
    (r"\.\{\w+\}", "keeps braces that hold no comma as part of a name. Remove them"),
    (r"[^/]\*\*|\*\*[^/]", "has ** beside other text, where it reaches no folder below. Write **/*.csv"),
    (r"%Y[-/]?%m", "is no date format. Write {{ ds }}, or {{ logical_date.strftime('%Y/%m') }}"),
)


def path_warnings(task: Task) -> Iterator[Problem]:
    """With paths from the task."""
    if task.wait and task.wait.file:
        field, source = ("wait", "file", "path"), task.wait.file.path
    elif task.wait and task.wait.object:
        field, source = ("wait", "object", "url"), task.wait.object.url
    else:
        return
    metering.charge(20 + len(source) // 4)
    pieces = next(iter(blank_outputs(source)), [])
    text = "".join("\0" if piece.is_value or piece == RAW_PLACEHOLDER else piece.text for piece in pieces)
    yield from (Problem(field, f"the {field[-1]} {fault}") for pattern, fault in _NO_GLOB if re.search(pattern, text))
    # A pod template may mount more.
    if task.wait.file and task.mounts and not task.pod_template:
        start, *rest = re.split(r"[*?\[{\0]", text, maxsplit=1)
        folders = [mount.path.rstrip("/") + "/" for mount in task.mounts]
        if not any(f"{start}/".startswith(folder) or (rest and folder.startswith(start)) for folder in folders):
            yield Problem(
                field, f"the path lies under none of the task's mounts. Start it with {folders[0]}, or add one"
            )

"""Warnings of tasks that ask for `workers` and can have none. The run tells of the causes that only it can know."""

from collections.abc import Iterator

from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.task import Task
from tidemill.engine.common.problems import Problem
from tidemill.engine.compile.warnings.resources import containers_of


def worker_warnings(task: Task) -> Iterator[Problem]:
    """With paths from the task."""
    containers = {str(each.get("name")): each for path, each in containers_of(task) if "containers" in path}
    main, start = containers.pop(MAIN_CONTAINER, {}), "each attempt gets a Job of its own, since"
    if task.args is not None and not (task.command or main.get("command")):
        cause = "a worker cannot know the image's entrypoint"
        yield Problem(("workers",), f"{start} {cause}; write that as command, or set workers: 0")
    elif containers:
        cause = f"the container {min(containers)} runs beside the task"
        yield Problem(("workers",), f"{start} {cause}; make it a sidecar in initContainers, or set workers: 0")

"""Which tasks get the project's code, and which give files, where they do not say."""

from collections.abc import Collection

from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.compile.actions import runs_own_image


def with_code_and_files(task: Task, spec: WorkflowSpec, files_read: Collection[str] = ()) -> Task:
    """The task with `code` and `files` true just where they apply."""
    if not runs_own_image(task):
        return task.model_copy(update={"code": False, "files": False}) if task.code or task.files else task
    changes = {}
    if task.code is None and spec.code and gets_code(task):
        changes["code"] = True
    is_read = task.name in files_read
    if task.files is None and (is_read or (spec.code and task.is_function) or _mentions(task, "TIDEMILL_FILES")):
        changes["files"] = True
    return task.model_copy(update=changes) if changes else task


def gets_code(task: Task) -> bool:
    """In a workflow that has code."""
    if task.code is not None:
        return task.code and runs_own_image(task)
    is_python = task.python is not None or task.call or task.airflow or task.packages or task.environment
    return runs_own_image(task) and bool(is_python or _mentions(task, "TIDEMILL_CODE"))


def _mentions(task: Task, variable: str) -> bool:
    """A task that sets the variable itself means something else by it."""
    if variable in (task.env or ()) or variable in (task.secret_env or ()):
        return False
    scripts = (task.shell, task.bash, task.python, task.wait and task.wait.shell)
    texts = (*scripts, *(task.command or ()), *(task.args or ()), *(task.env or {}).values())
    return any(variable in text for text in texts if text)

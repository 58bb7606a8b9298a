"""Finds tasks that pass files through a worker's disk. Each pod has a disk of its own, unless it mounts a claim."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from tidemill.airflow_import import local_paths
from tidemill.airflow_import.dump import Function, Operator
from tidemill.airflow_import.local_paths import Use
from tidemill.airflow_import.scope import DagScope, TaskScope, reachable, texts_in

_SCRATCH = re.compile(r"(/tmp|/var/tmp|/dev/shm)(/|$)")
_COMPOSER_DATA, _COMPOSER_CLAIM = "/home/airflow/gcs/data", "composer-data"
_AIRFLOWS_FOLDER = re.compile(r"((?:/opt|/usr/local|/home)/airflow(?:/gcs)?/(?:dags|plugins|include))(/|$)")
_NOT_FILES = re.compile(r"/(dev(?!/shm)|proc|sys)/")
# The settings of Airflow's operators that name a file on the worker.
_LOCAL_SETTING = re.compile(r"local_\w*(path|file|dir)\w*|filepath|filename|files|src|dst")
_ARGUMENTS = ("op_args", "op_kwargs", "templates_dict", "env")


def mount_composers_data(scope: DagScope, tasks: Sequence[TaskScope]) -> None:
    """Cloud Composer has a bucket at this path on every worker, so the path alone tells what to mount."""

    def texts(task: TaskScope) -> list[str]:
        in_settings = texts_in([task.operator.values, task.operator.own_values, task.operator.expand])
        return [*in_settings, *(each.path for each in _in_code(task))]

    on_workers = (each for each in tasks if "KubernetesPodOperator" not in each.operator.classes)
    if not is_mounted(scope, _COMPOSER_DATA) and any(
        _COMPOSER_DATA in text for each in on_workers for text in texts(each)
    ):
        scope.claims[_COMPOSER_DATA] = _COMPOSER_CLAIM
        scope.note("to provide", f"the PersistentVolumeClaim {_COMPOSER_CLAIM}, for data/ in Cloud Composer's bucket")


def report(scope: DagScope, tasks: Sequence[TaskScope]) -> None:
    uses = {task.operator.id: list(_uses(task)) for task in tasks}
    writers: dict[str, set[str]] = {}
    for name, found in uses.items():
        for path, access in found:
            # What a task names in a temporary folder is not there unless a task has written it.
            if (access in ("changes", "replaces") or _SCRATCH.match(path)) and not path.startswith(local_paths.FRESH):
                writers.setdefault(path, set()).add(name)
    below: dict[str, list[str]] = {}
    for path in writers:
        for folder in PurePosixPath(path).parents:
            below.setdefault(str(folder), []).append(path)
    for task in tasks:
        own = uses[task.operator.id]
        if problem := _reads_from_another(task, own, writers, below) or _hands_on(task, own) or _outlives(task, own):
            task.note("needs work", problem)


def is_mounted(scope: DagScope, path: str) -> bool:
    return any(PurePosixPath(path).is_relative_to(each) for each in scope.claims)


def mount_cure(path: str) -> str:
    if not path.startswith("/"):
        return "put the file in a folder that is given with --mount PATH=CLAIM"
    fixed = PurePosixPath(path.partition("*")[0] + ("*" if "*" in path else ""))
    known = _SCRATCH.match(path)
    folder = known[1] if known else fixed.parent if fixed.parts[2:] else fixed
    return f"give --mount {folder}=CLAIM"


def _reads_from_another(
    task: TaskScope, uses: Sequence[Use], writers: Mapping[str, set[str]], below: Mapping[str, list[str]]
) -> str | None:
    own, before = set[str](), None
    for path, access in uses:
        if access == "replaces":
            own.add(path)
        if path in own or is_mounted(task.workflow, path):
            continue
        for written in _overlapping(path, writers, below):
            before = set(reachable(task.workflow.upstream, task.operator.id)) if before is None else before
            if writer := min(writers[written] & before, default=None):
                shorter = min(path, written, key=len)
                return f"it uses {path}, which {writer} leaves on its own pod's disk; {mount_cure(shorter)}"
    return None


def _overlapping(path: str, writers: Mapping[str, set[str]], below: Mapping[str, list[str]]) -> Iterator[str]:
    """The written paths that are this one, lie in it or hold it, or may."""
    above = [str(each) for each in PurePosixPath(path).parents]
    yield from (each for each in (path, *above) if each in writers and each not in ("/", "."))
    yield from below.get(path, ())
    folder = next((each for each in above if "*" not in each), "/")
    yield from (each for each in below.get(folder, ()) if "*" in each + path and _may_be_same(path, each))


def _may_be_same(one: str, other: str) -> bool:
    return fnmatchcase(one, other) or fnmatchcase(other, one)


def _hands_on(task: TaskScope, uses: Sequence[Use]) -> str | None:
    written = {path for path, access in uses if access in ("changes", "replaces")}
    for path, access in uses if task.workflow.downstream[task.operator.id] else ():
        is_local = _SCRATCH.match(path) or not written.isdisjoint((path, *map(str, PurePosixPath(path).parents)))
        if access == "hands on" and is_local and not is_mounted(task.workflow, path):
            return f"it hands on the path {path}, which is on its own pod's disk; {mount_cure(path)}"
    return None


def _outlives(task: TaskScope, uses: Sequence[Use]) -> str | None:
    """A file that is meant for others outside the DAG, or that only Airflow's own workers have."""
    scope = task.workflow
    for position, (path, access) in enumerate(uses):
        if is_mounted(scope, path) or not path.startswith("/") or _SCRATCH.match(path):
            continue
        if (folder := _AIRFLOWS_FOLDER.match(path)) and not scope.options.image:
            return f"it uses {path}, and no pod has {folder[1]}; make the path from __file__, or give --image"
        # The task's own later use shows a file that it needs only for itself.
        later = (each.path for each in uses[position + 1 :] if each.access == "names")
        if access == "replaces" and not any(path.startswith(each) or _may_be_same(path, each) for each in later):
            return f"it writes {path}, which would be lost with its pod; {mount_cure(path)}"
    return None


def _uses(task: TaskScope) -> Iterator[Use]:
    found = (*_in_settings(task.operator), *_in_code(task))
    return (each for each in found if not _NOT_FILES.match(each.path))


def _in_settings(operator: Operator) -> Iterator[Use]:
    values = operator.values
    if "KubernetesPodOperator" in operator.classes:
        return
    if isinstance(script := values.get("bash_command"), str):
        if isinstance(folder := values.get("cwd"), str):
            yield from local_paths.in_text(folder, "changes")
        yield from local_paths.in_script(script, _texts_by_name(values.get("env")))
        return
    downloads = re.search(r"ToLocal|Download", operator.operator) or values.get("operation") == "get"
    for name, value in values.items():
        is_local = _LOCAL_SETTING.fullmatch(name) and (
            name[0] == "l" or re.search("Local|File|Email", operator.operator)
        )
        for text in texts_in(value) if is_local else ():
            yield from local_paths.in_text(text, "replaces" if downloads else "names")
    # An argument is used where the code uses it, if that can be seen.
    given = [operator.own_values, *(values.get(name) for name in _ARGUMENTS)]
    yield from (use for text in texts_in(given) for use in local_paths.in_text(text))


def _in_code(task: TaskScope) -> Iterator[Use]:
    values, user_code = task.operator.values, task.workflow.file.code
    arguments = _texts_by_name(values.get("op_kwargs"))
    if isinstance(function := values.get("python_callable"), Function) and isinstance(values.get("op_args"), list):
        for code in user_code.definitions(function)[:1]:
            names = [each.arg for each in code.node.args.args]  # type: ignore[attr-defined]
            arguments |= _texts_by_name(dict(zip(names, values["op_args"], strict=False)))
    return local_paths.in_code(user_code, task.code, arguments)


def _texts_by_name(given: object) -> dict[str, str]:
    return {name: each for name, each in given.items() if isinstance(each, str)} if isinstance(given, dict) else {}

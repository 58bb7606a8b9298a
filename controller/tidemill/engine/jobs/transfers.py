"""What a pod needs to get its code, its environment and upstream files, and to have its own files kept.

A task's files have the same path in every pod of its run. So a pod gets those whose paths are in its words and
variables, whether a template, an output or an item put them there.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.limits import MAX_ARGUMENT_BYTES
from tidemill.api.task import Task
from tidemill.engine.cluster.pod_secrets import entries
from tidemill.engine.common.merge import merge
from tidemill.engine.common.quantities import amount_of, quantities_in
from tidemill.engine.common.status import without
from tidemill.engine.common.written import COMPACT
from tidemill.engine.jobs.command import PYTHON, PYTHON_3, SAVED_EXIT_CODE
from tidemill.engine.jobs.masking import has_valid_argv
from tidemill.engine.plan.plan import Plan
from tidemill.engine.template import TemplateError, escape
from tidemill.engine.template.shell.commands import program
from tidemill.protocol import (
    DOWNLOAD_CONTAINER,
    EXIT_CODE_ANNOTATION,
    NOT_YET,
    STORE_AUDIENCE,
    TERMINATION_LOG,
    UPLOAD_CONTAINER,
    is_supervised,
)
from tidemill.runner import transfer
from tidemill.runner.install import UV_FILE, UV_VARIABLE
from tidemill.runner.python_files import FILE_KINDS
from tidemill.runner.python_values import PYTHON_TYPE
from tidemill.runner.sources import python_source

VOLUME, IDENTITY_VOLUME = "tidemill", "tidemill-identity"
_MENTION = re.compile(rf"""{transfer.TASKS_FOLDER}/([-\w]+)(?:/(0|[1-9][0-9]{{0,5}})(?![^/"'\s,;)|&<>]))?""", re.ASCII)
_FILE_VALUE = re.compile(rf'"{PYTHON_TYPE}":\["(?:{"|".join(FILE_KINDS)})","(\w+)"')
_RETURNED_FILE = re.compile(rf'\["(?:file|table)",[^][]*\],"value":"[^"]*?{transfer.TASKS_FOLDER}/([-\w]+)/([^"\\$]+)"')
# A part ends after a comma if it can, so that no path is cut, and never within the escape `$$`.
_PART = re.compile(r".{1,30000}(?:,|\Z)|(?:\$\$|.){1,15000}", re.DOTALL)
# Past this, one request for all of a task's instances is cheaper than one for each.
_MOST_INDEXES = 20
_MOUNTS = [
    {"name": VOLUME, "mountPath": transfer.ROOT},
    {"name": IDENTITY_VOLUME, "mountPath": transfer.IDENTITY_FOLDER, "readOnly": True},
]
_EXIT_FIELD = {"fieldPath": f"metadata.annotations['{EXIT_CODE_ANNOTATION}']"}
_IDENTITY = [
    {"serviceAccountToken": {"audience": STORE_AUDIENCE, "path": "token"}},
    {"downwardAPI": {"items": [{"path": "exit", "fieldRef": _EXIT_FIELD}]}},
]
# The uploader may be another user. A check's "not yet" exits 0 too.
_HAND_OVER = f"""\
chmod -R a+rX "$TIDEMILL_FILES" 2>/dev/null
if grep -q '^{NOT_YET}' "$TIDEMILL_OUTPUT" 2>/dev/null; then echo 1; else echo $code
fi >"${{TIDEMILL_FILES%%/tasks/*}}/exit"
"""


def files_path(task: str, map_index: int | None = None) -> str:
    return f"{transfer.TASKS_FOLDER}/{task}" + ("" if map_index is None else f"/{map_index}")


@dataclass(frozen=True)
class Transfers:
    """For the pod of one attempt."""

    plan: Plan
    task: Task
    map_index: int | None
    run_uid: str
    server_url: str

    def variables(self) -> dict[str, str]:
        code = {"TIDEMILL_CODE": transfer.CODE_FOLDER} if self.task.code else {}
        return code | ({"TIDEMILL_FILES": files_path(self.task.name, self.map_index)} if self.task.files else {})

    def in_parts(self, values: dict[str, str]) -> dict[str, str]:
        """An argument of a function may be as large as the outputs that it is made of."""
        parted = dict(values)
        for name, text in values.items() if self.task.files and self.task.is_function else ():
            if name.startswith(("TIDEMILL_ARG_", "TIDEMILL_KWARGS")) and len(text) > MAX_ARGUMENT_BYTES // 5:
                parts = enumerate(_PART.findall(text))
                parted |= {f"TIDEMILL_PART_{at}_{name}" if at else name: part for at, part in parts}
        return parted

    def added_to(self, spec: Json, helper_pod: Callable[[], Json]) -> Json:
        """The pod's spec, which stays as it is if the task moves nothing. Raises `TemplateError`."""
        main = next(each for each in spec["containers"] if each["name"] == names.MAIN_CONTAINER)
        if not has_valid_argv(main) or not (settings := self._settings(main, spec)):
            return spec
        command, args = main.get("command") or [], main.get("args") or []
        python = command[0] if command and PYTHON_3.fullmatch(program(command[0])) else None
        added: Json = {"volumes": [{"name": IDENTITY_VOLUME, "projected": {"sources": _IDENTITY}}]}
        if not any(each.get("name") == VOLUME for each in entries(spec, "volumes")):
            added["volumes"].append({"name": VOLUME, "emptyDir": {}})
        has_python = python or args[: len(PYTHON)] == PYTHON or (self.task.environment and command)
        if has_python and not self.task.wait:
            changes = _wrapped(command, args, python or PYTHON[0], settings)
        else:
            changes = _prepared(main, settings)
            added |= _helpers(main, spec, settings, helper_pod()["spec"])
        variable = {"name": transfer.TRANSFER_VARIABLE, "value": escape(json.dumps(settings, separators=COMPACT))}
        changes["env"] = [*changes.get("env", entries(main, "env")), variable]
        changes["volumeMounts"] = [*entries(main, "volumeMounts"), *_MOUNTS]
        spec = spec | {"containers": [main | changes if each is main else each for each in spec["containers"]]}
        # The download comes before a template's own init containers, and the upload after the task's container.
        first = {"initContainers": added.pop("initContainers")} if "initContainers" in added else {}
        return merge(merge(first, spec, in_pod=True), added, in_pod=True)

    def _settings(self, main: Json, spec: Json) -> Json:
        task, code, settings = self.task, self.plan.spec.code, Json()
        if task.packages and not task.environment:
            raise TemplateError("The task names packages, but has no environment. Apply it with tidemill deploy.")
        if task.code and not code:
            raise TemplateError("The task asks for code, but its workflow has none. Apply it with tidemill deploy.")
        if task.code and code:
            settings |= {
                "code": code.archive,
                "paths": {"PYTHONPATH": [transfer.CODE_FOLDER, f"{transfer.CODE_FOLDER}/src"]},
            }
        if task.environment:
            python_path = [transfer.ENVIRONMENT_FOLDER, *settings.get("paths", {}).get("PYTHONPATH", ())]
            paths = {"PYTHONPATH": python_path, "PATH": [f"{transfer.ENVIRONMENT_FOLDER}/packages/bin"]}
            settings |= {"environment": task.environment, "paths": paths}
        texts = [*(main.get("command") or ()), *(main.get("args") or ())]
        texts += (str(each.get("value")) for each in entries(main, "env"))
        if wanted := list(self._wanted(texts)):
            settings["tasks"] = wanted
        if task.files:
            settings |= {"files": files_path(task.name, self.map_index), "shared": _shared_paths(main, spec)}
        if task.airflow and self.server_url:
            # It may pull XComs, which it does only when it needs one.
            settings["pulls"] = True
        if settings and not self.server_url:
            raise TemplateError(
                "The task needs the server for its code, packages or files, and the operator knows of none."
                " Install the chart with server.enabled, or start the operator with --server-url."
            )
        patience, run = task.start_timeout.total_seconds(), names.digest(self.run_uid)
        return settings and settings | {
            "server": self.server_url,
            "message": TERMINATION_LOG,
            "patience": patience,
            "run": run,
        }

    def _wanted(self, texts: list[str]) -> Iterator[tuple[object, ...]]:
        """The tasks, or their instances, whose files these texts name."""
        indexes: dict[str, list[int | None]] = {}
        returned: dict[str, str] = {}
        for text in (text for text in texts if transfer.TASKS_FOLDER in text):
            if set(_FILE_VALUE.findall(text)) - {names.digest(self.run_uid)}:
                raise TemplateError(
                    "An argument is a file or a table of another run, and files stay within their run."
                    " Write it to a bucket or a claim, and pass its name."
                )
            for name, index in _MENTION.findall(text):
                if (other := self.plan.tasks.get(name)) and other.files and name != self.task.name:
                    indexes.setdefault(name, []).append(int(index) if index and other.is_mapped else None)
            returned |= _RETURNED_FILE.findall(text)
        for name, named in indexes.items():
            if len(named) == 1 and name in returned:
                # Each instance of a map over a list of files would otherwise download them all.
                yield name, named[0], returned[name] if named[0] is None else returned[name].partition("/")[2]
            elif None in named or len(set(named)) > _MOST_INDEXES:
                yield name, None
            else:
                yield from ((name, each) for each in dict.fromkeys(named))


def _shared_paths(main: Json, spec: Json) -> list[str]:
    """The mounts that outlive the pod, where a returned path means something to the next task as it is."""
    own = [each.get("name") for each in entries(spec, "volumes") if "emptyDir" in each or "ephemeral" in each]
    return [str(each.get("mountPath")) for each in entries(main, "volumeMounts") if each.get("name") not in own]


@cache
def _runners() -> dict[str, str]:
    """The runner of functions, and the one that takes its place."""
    plain, extended = (
        python_source("python_values", "python_task"),
        python_source("python_values", "python_files", "python_task"),
    )
    before, guard, after = extended.rpartition("if __name__")
    return {escape(plain): escape(f"{before}extend(globals())\n{guard}{after}")}


def transfer_command(python: str) -> list[str]:
    return [python, *PYTHON[1:], escape(python_source("archive", "transfer")), "run"]


def _wrapped(command: list[str], args: list[str], python: str, settings: Json) -> Json:
    """An image with Python moves its own files, so its pod has one container and its exit is the verdict."""
    wrapper = transfer_command(python)
    if is_supervised(command):
        return {"args": [*wrapper, *(_runners().get(word, word) for word in args)]}
    settings["bare"] = True
    return {"command": wrapper, "args": [*command, *args]}


def without_transfers(words: list[str]) -> list[str]:
    return words[5:] if words[4:5] == ["run"] and transfer.TRANSFER_VARIABLE in words[3] else words


def _prepared(main: Json, settings: Json) -> Json:
    """The changes to a container whose files other containers move."""
    command, paths = main.get("command") or [], settings.get("paths", {})
    if not is_supervised(command):
        # Only a process in the container could add to the image's own value.
        own = [each["value"] for each in entries(main, "env") if each.get("name") == "PYTHONPATH" and "value" in each]
        variable = {"name": "PYTHONPATH", "value": ":".join(map(str, [*paths.get("PYTHONPATH", ()), *own]))}
        return merge({"env": entries(main, "env")}, {"env": [variable]}, in_pod=True) if paths else {}
    before = "".join(f'export {name}={":".join(each)}"${{{name}:+:${name}}}"\n' for name, each in paths.items())
    script = command[2]
    if "files" in settings:
        settings["makes_folder"] = True
        before += 'mkdir -p "$TIDEMILL_FILES"\n'
        script = script.replace(escape(SAVED_EXIT_CODE), escape(SAVED_EXIT_CODE + _HAND_OVER))
    return {"command": [*command[:2], script.replace("\n", "\n" + escape(before), 1), *command[3:]]}


def _helpers(main: Json, spec: Json, settings: Json, helper_pod: Json) -> Json:
    def container(name: str, action: str) -> Json:
        variable = {"name": transfer.TRANSFER_VARIABLE, "value": escape(json.dumps(settings, separators=COMPACT))}
        command = ["python3", "-m", transfer.__name__, action]
        return helper_container(name, command, main, spec, helper_pod) | {"env": [variable], "volumeMounts": _MOUNTS}

    added = {"imagePullSecrets": secrets} if (secrets := entries(helper_pod, "imagePullSecrets")) else {}
    if settings.keys() & {"code", "environment", "tasks"} or "makes_folder" not in settings:
        added["initContainers"] = [_with_memory_of(main, container(DOWNLOAD_CONTAINER, "download"))]
    if any(each.get("name") == UV_VARIABLE for each in entries(main, "env")):
        copy = helper_container("tidemill-uv", ["sh", "-c", f"cp `command -v uv` {UV_FILE}"], main, spec, helper_pod)
        added["initContainers"] = [*added.get("initContainers", ()), copy | {"volumeMounts": _MOUNTS[:1]}]
    return added | ({"containers": [container(UPLOAD_CONTAINER, "upload")]} if "files" in settings else {})


def _with_memory_of(main: Json, download: Json) -> Json:
    """What is written to a volume in memory counts toward the writer's limit, so that is no lower than the task's."""
    own, tasks = (quantities_in(each.get("resources")).get(("limits", "memory")) for each in (download, main))
    limits = without(download["resources"].get("limits") or {}, ("memory",))
    if own and tasks:
        limits["memory"] = max(own, tasks, key=lambda each: amount_of(each) or 0)
    return download | {"resources": download["resources"] | {"limits": limits}}


def helper_container(name: str, command: list[str], main: Json, spec: Json, helper_pod: Json) -> Json:
    """A container of the operator's image in a task's pod. It runs as the task's user, where the pod names that."""
    helper = next(each for each in helper_pod["containers"] if each["name"] == names.MAIN_CONTAINER)
    contexts = [each for owner in (spec, main) if isinstance(each := owner.get("securityContext"), dict)]
    user = {key: each[key] for each in contexts for key in ("runAsUser", "runAsGroup") if key in each}
    security = {"seccompProfile": {"type": "RuntimeDefault"}} | helper["securityContext"] | user
    kept = {key: helper[key] for key in ("image", "imagePullPolicy", "resources") if key in helper}
    return kept | {
        "name": name,
        "command": command,
        "securityContext": security | {"runAsNonRoot": security.get("runAsUser") != 0},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }

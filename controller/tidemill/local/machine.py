"""From a pod's spec to a process on this machine: its words, variables and folders."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tidemill.api.base import Json
from tidemill.api.names import INDEX_LABEL, MAIN_CONTAINER
from tidemill.engine.common.status import without
from tidemill.engine.jobs.command import OUTPUT_FILE
from tidemill.engine.jobs.transfers import VOLUME, transfer_command
from tidemill.local.sources import CannotRun, Sources
from tidemill.local.task_server import Read, TaskServer
from tidemill.protocol import DOWNLOAD_CONTAINER, TERMINATION_LOG, UPLOAD_CONTAINER, is_supervised
from tidemill.runner.transfer import ENVIRONMENT_FOLDER, IDENTITY_FOLDER, ROOT, TRANSFER_VARIABLE

HELPER_IMAGE = "tidemill-helper"
# Their work is done around the main container's process here.
_TRANSFER_CONTAINERS = {DOWNLOAD_CONTAINER, UPLOAD_CONTAINER}
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_BUSYBOX = re.compile("busybox|alpine")
_NEEDS_NO_QUOTES = re.compile(r"[\w/.-]+", re.ASCII)
_PATH_START, _PATH_END = r"(?:(?<![\w/.~*})-])|(?<=file://)|(?<=:-)|(?<=\s-\w))", r"(?![\w.-])"


class Program(NamedTuple):
    words: list[str]
    env: dict[str, str]
    folder: Path
    message_file: Path


def main_container(pod: Json) -> Json:
    containers: list[Json] = pod["spec"]["containers"]
    return next(each for each in containers if each["name"] == MAIN_CONTAINER)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """As a kubelet does: `$$` is `$`, and `$(NAME)` is that variable if there is one."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


class Machine:
    def __init__(
        self,
        scratch: Path,
        sources: Sources,
        mounts: Mapping[str, Path],
        importable: Sequence[Path],
        say: Callable[[str], None],
        code: Mapping[str, bytes] | None = None,
        environments: Mapping[str, Path] | None = None,
        python: str | None = None,
    ) -> None:
        """`code` has archives by their SHA-256, and `environments` installed folders by the names that tasks pin.

        `python` is what tasks get as `python3`, with the programs beside it, in place of the one that runs Tidemill.
        """
        self._code, self._environments = code or {}, environments or {}
        self._server: TaskServer | None = None
        self._earlier_home = re.compile(rf"{re.escape(str(scratch))}/[^/]+(?={ROOT}/)")
        self.scratch, self._sources, self._importable, self._say = scratch, sources, importable, cache(say)
        self._mounts = {path: self._unquoted(folder, at) for at, (path, folder) in enumerate(mounts.items())}
        self._add_tool("bin/python3", [python or sys.executable])
        self._add_tool(f"{HELPER_IMAGE}/python3", [sys.executable])
        self._programs = [f"{scratch}/bin", *([str(Path(python).parent)] if python else ())]
        if not shutil.which("sha256sum"):
            self._add_tool("bin/sha256sum", ["shasum", "-a", "256"])

    def close(self) -> None:
        if self._server:
            self._server.close()

    def program(self, pod: Json, home: Path, run: Json | None = None, read: Read = lambda *_: None) -> Program:
        """`home` is a new folder for this attempt alone. Raises `CannotRun`."""
        container, spec = main_container(pod), pod["spec"]
        if not container.get("command"):
            raise CannotRun("only the image knows what this task runs; give it a command to run it here")
        others = {each["name"] for each in (*spec["containers"], *spec.get("initContainers", ()))} - {MAIN_CONTAINER}
        if others - _TRANSFER_CONTAINERS:
            self._say("Sidecars and init containers are not run.")
        (home / "work").mkdir(parents=True)
        paths = {TERMINATION_LOG: f"{home}/message", OUTPUT_FILE: f"{home}/output"}
        places, own = self._volumes(container, spec, home) | self._mounts | paths, self._variables(container)
        if run and TRANSFER_VARIABLE in own:
            places |= self._join_server(pod, run, own, places, read)
        in_places = relocator(places)

        def relocate(text: str) -> str:
            """An output may hold the path that a file had in an earlier task."""
            return in_places(self._earlier_home.sub(lambda _: str(home), text))

        words = [relocate(expand(word, own)) for word in (*container["command"], *container.get("args", ()))]
        if is_supervised(container["command"]):
            words[:3] = (expand(word, {}) for word in container["command"][:3])
            # BusyBox's sh has pipefail, which this machine's may lack.
            if _BUSYBOX.search(container["image"]) and words[-3:-1] == ["/bin/sh", "-ec"] and shutil.which("bash"):
                words[-3:-2] = "bash", "--posix"
        if others & _TRANSFER_CONTAINERS:
            words[:0] = (relocate(expand(word, {})) for word in transfer_command(sys.executable))
        env = {**self._sources.environment, **{name: relocate(value) for name, value in own.items()}}
        # Only the Python that runs Tidemill is sure to have its checks.
        helpers = [f"{self.scratch}/{HELPER_IMAGE}"] if container["image"] == HELPER_IMAGE else []
        env["PATH"] = os.pathsep.join([*helpers, *self._programs, env.get("PATH", os.defpath)])
        if container["image"] != HELPER_IMAGE and "TIDEMILL_CODE" not in own:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, self._importable), env.get("PYTHONPATH")]))
        return Program(words, env | {"PWD": f"{home}/work"}, home / "work", home / "message")

    def _join_server(
        self, pod: Json, run: Json, variables: dict[str, str], places: dict[str, str], read: Read
    ) -> dict[str, str]:
        """Gives the pod its token and the server's address. Returns the place of its environment, if that is here."""
        self._server = self._server or TaskServer(self.scratch / "files", self._code, read)
        labels, settings = pod["metadata"]["labels"], json.loads(variables[TRANSFER_VARIABLE])
        index = int(labels[INDEX_LABEL]) if INDEX_LABEL in labels else None
        token = self._server.token_for(run, variables["TIDEMILL_TASK"], index, int(variables["TIDEMILL_ATTEMPT"]))
        Path(places[IDENTITY_FOLDER], "token").write_text(token)
        if mounts := without(places, (ROOT, IDENTITY_FOLDER, TERMINATION_LOG, OUTPUT_FILE)):
            self._server.relocators[token] = relocator(mounts)
        name = settings.pop("environment") if settings.get("environment") in self._environments else None
        shared = [*settings.get("shared", ()), *self._mounts]
        variables[TRANSFER_VARIABLE] = json.dumps(settings | {"server": self._server.url, "shared": shared})
        return {ENVIRONMENT_FOLDER: self._unquoted(self._environments[name], name)} if name else {}

    def _variables(self, container: Json) -> dict[str, str]:
        variables: dict[str, str] = {}
        for source in container.get("envFrom", ()):
            for kind, field in (("ConfigMap", "configMapRef"), ("Secret", "secretRef")):
                if named := source.get(field):
                    data = self._sources.data(kind, named["name"], optional=named.get("optional", False))
                    variables |= {source.get("prefix", "") + key: value for key, value in data.items()}
        for variable in container.get("env", ()):
            name, source = variable["name"], variable.get("valueFrom", {})
            if named := source.get("secretKeyRef") or source.get("configMapKeyRef"):
                kind = "Secret" if "secretKeyRef" in source else "ConfigMap"
                if not named.get("optional") or named["key"] in self._sources.data(kind, named["name"], optional=True):
                    variables[name] = self._sources.value(kind, named["name"], named["key"], name)
            elif source:
                self._say(f"Only a cluster can fill the variable {name}, so it is not set.")
            else:
                variables[name] = expand(variable.get("value", ""), variables)
        return variables

    def _volumes(self, container: Json, spec: Json, home: Path) -> dict[str, str]:
        """A folder for each of the container's mounts that `--mount` does not give."""
        volumes, folders = {each["name"]: each for each in spec.get("volumes", ())}, {}
        for position, mount in enumerate(container.get("volumeMounts", ())):
            path, volume = mount["mountPath"].rstrip("/"), volumes.get(mount["name"], {})
            if not path or path in self._mounts:
                continue
            folder, files = home / (VOLUME if path == ROOT else f"volume-{position}"), {}
            if "secret" in volume:
                secret = volume["secret"]
                files = self._sources.data("Secret", secret["secretName"], optional=secret.get("optional", False))
            elif "configMap" in volume:
                files = self._sources.data("ConfigMap", volume["configMap"]["name"])
            elif claim := volume.get("persistentVolumeClaim", {}).get("claimName"):
                folder = self.scratch / "claims" / Path(claim).name
                self._say(f'The claim "{claim}" starts as an empty folder. To use yours: --mount {path}=FOLDER')
            folder.mkdir(parents=True, exist_ok=True)
            for key, text in files.items():
                (folder / key).write_bytes(text.encode(errors="surrogateescape"))
            folders[path] = str(folder / mount.get("subPath", ""))
        return folders

    def _unquoted(self, folder: Path, name: int | str) -> str:
        """A way to write the folder that means the same in a script, a glob and JSON."""
        if _NEEDS_NO_QUOTES.fullmatch(str(folder)):
            return str(folder)
        if not (link := self.scratch / f"mount-{name}").is_symlink():
            link.symlink_to(folder)
        # Without the dot, `find` and `ls -l` would stop at the link.
        return f"{link}/."

    def _add_tool(self, name: str, words: list[str]) -> None:
        tool = self.scratch / name
        tool.parent.mkdir(exist_ok=True)
        tool.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        tool.chmod(0o755)


def relocator(places: Mapping[str, str]) -> Callable[[str], str]:
    """Mounting needs root, so a path is replaced in text, wherever it begins a path."""
    choices = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    pattern = re.compile(f"(?=/){_PATH_START}(?:{choices}){_PATH_END}")
    return lambda text: pattern.sub(lambda found: places[found[0]], text)

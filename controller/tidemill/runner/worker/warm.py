"""The process that a worker's Python tasks fork from: `python3 -u -c THIS FOLDER [MODULE…]`.

It imports their libraries once, and never runs a task's code itself, so each task starts from the same state. It starts
again when a task has another value for a variable that an import depended on. The modules are those not to import.
`task.sh` leaves each request in the folder: a working folder, variables, `--` and a command.
"""

import ast
import gc
import importlib
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from types import ModuleType
from typing import Any, NoReturn

from tidemill.runner.worker.imports import Preloaded, Unshareable, imports_in, libraries_of

# Python and native libraries read these as they start, where no hook sees it.
_READ_NATIVELY = re.compile(
    r"(PYTHON|LD_|LC_|LANG|TZ|PATH$|HOME$|TMPDIR|MALLOC|GLIBC|G?OMP_|KMP_|MKL_|OPENBLAS|NUMEXPR|NPY_|ARROW_|POLARS_"
    r"|RAYON_|RUST_|CUDA|NVIDIA|TF_|XLA_|TORCH|GRPC_|GDAL_|PROJ_|SSL_|OPENSSL|JAVA_)"
)
_SIGNALS = [getattr(signal, "SIG" + name) for name in ("TERM", "INT", "QUIT", "HUP", "USR1", "USR2", "WINCH")]
_PINNED = ("code", "environment")
_POPEN = subprocess.Popen


class Become(BaseException):
    """Unwinds a new fork to the top, so that it runs its command and then exits as any Python does."""


class Forked:
    """Stands in for `Popen` in Tidemill's programs that wrap a task, so that their child stays warm."""

    def __init__(self, command: list[str], stdout: Any = None, stderr: Any = None) -> None:
        self._code: Any = None
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        self.pid = os.fork()
        if not self.pid:
            for given, standard in ((stdout, 1), (stderr, 2)):
                if given is not None:
                    os.dup2(given, standard)
            raise Become(command)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)

    def poll(self, options: int = os.WNOHANG) -> Any:
        if self._code is None:
            pid, status = os.waitpid(self.pid, options)
            if pid:
                self._code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return self._code

    def wait(self) -> Any:
        return self.poll(0)

    def send_signal(self, number: int) -> None:
        os.kill(self.pid, number)


def _programs(command: list[str]) -> list[list[str]]:
    """The wrappers and then the task's program, each as its source and all that follows."""
    # Each is `python3 OPTION -c SOURCE`, and a wrapper has one argument before its command.
    is_wrapper = command[5:8:2] == ["python3", "-c"]
    return [command[3:], *(_programs(command[5:]) if is_wrapper else ())]


@lru_cache(maxsize=16)
def _compiled(source: str) -> Any:
    tree = ast.parse(source)
    return compile(tree, "<string>", "exec"), list(imports_in(tree, functions=()))


def _variables(text: bytes) -> dict[str, str]:
    return dict(os.fsdecode(each).partition("=")[::2] for each in text.split(b"\0") if each)


def _content(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


class Warm:
    def __init__(self) -> None:
        self._own_command = ["python3", "-u", "-c", os.fsdecode(_content("/proc/self/cmdline").split(b"\0")[3])]
        self._folder, *self._unshareable = sys.argv[1:]
        self._started_with = _variables(_content("/proc/self/environ"))
        self._was_just_started_again = "TIDEMILL_GRANT" in self._started_with
        if not self._was_just_started_again:
            with open(f"{self._folder}/environ", "wb") as file:
                file.write(_content("/proc/self/environ"))
        self._of_pod = _variables(_content(f"{self._folder}/environ"))
        self._set = self._started_with
        self._preloaded = Preloaded()
        self._libraries: dict[tuple[str, ...], Any] = {}
        self._airflow: Any = None
        self._is_used = False
        self._is_cold = False
        self._kept: list[str] = []
        self._handlers = {each: signal.SIG_IGN if each in _SIGNALS[1:3] else signal.SIG_DFL for each in _SIGNALS}

    def serve(self) -> NoReturn:
        """Raises `Become` in each fork."""
        requests = os.open(f"{self._folder}/python", os.O_RDWR)
        while True:
            code = self._run_request()
            with open(f"{self._folder}/code", "r+") as file:
                file.write(f"{code}\n")
            with open(f"{self._folder}/wake", "w") as file:
                file.write("\n")
            os.read(requests, 1)

    def _run_request(self) -> int:
        folder, *words = map(os.fsdecode, _content(f"{self._folder}/request").split(b"\0")[:-1])
        given, command = words[: words.index("--")], words[words.index("--") + 1 :]
        variables = dict(self._of_pod, PWD=folder)
        variables.update(each.partition("=")[::2] for each in given)
        programs, transfer = _programs(command), json.loads(variables.get("TIDEMILL_TRANSFER", "{}"))
        os.chdir(folder)
        if not all(_is_unpacked(kind, transfer[kind]) for kind in _PINNED if kind in transfer):
            # The packages must be there before a Python that is to import them starts.
            only_pinned = {key: value for key, value in transfer.items() if key not in ("tasks", "files")}
            self._set_variables(dict(variables, TIDEMILL_TRANSFER=json.dumps(only_pinned)))
            code = self._fork(["python3", "-I", "-c", programs[-2][0], "download"], is_cold=True)
            if code:
                return code
        innermost = dict(variables)
        for name, folders in transfer.get("paths", {}).items():
            innermost[name] = ":".join(filter(None, [*folders, variables.get(name)]))
        if self._was_just_started_again:
            # `python3` may be a script that changes variables, as pyenv's is.
            self._started_with, self._set, self._was_just_started_again = innermost, innermost, False
        elif not self._suits(innermost, programs[-1]):
            self._start_again(innermost)
        self._set_variables(innermost)
        is_warm = self._preload(programs, innermost)
        self._set_variables(variables)
        return self._fork(command, is_cold=not is_warm)

    def _suits(self, variables: dict[str, str], program: list[str]) -> bool:
        old, preloaded = self._started_with, self._preloaded
        changed = (name for name in {*old, *variables} if old.get(name) != variables.get(name))
        if _pinned(variables) != _pinned(old) or any(
            _READ_NATIVELY.match(name)
            or name in preloaded.variables
            or (preloaded.reads_all and not name.startswith("TIDEMILL_"))
            for name in changed
        ):
            return False
        if _is_airflow(program):
            # Loading Airflow changes how a process logs, and depends on the DAG's file.
            return self._airflow[0] == _airflow_key(program, variables) if self._airflow else not self._is_used
        return not self._airflow

    def _start_again(self, variables: dict[str, str], *unshareable: str) -> NoReturn:
        os.execvpe("python3", [*self._own_command, self._folder, *self._unshareable, *unshareable], variables)

    def _set_variables(self, variables: dict[str, str]) -> None:
        """What Python or an import has set stays."""
        for name in self._set.keys() - variables.keys():
            os.environ.pop(name, None)
        os.environ.update({name: value for name, value in variables.items() if self._set.get(name) != value})
        self._set = variables

    def _preload(self, programs: list[list[str]], variables: dict[str, str]) -> bool:
        """Whether the task may fork from here."""
        is_airflow, known = _is_airflow(programs[-1]), len(sys.modules)
        # Tasks may have installed or written modules.
        importlib.invalidate_caches()
        libraries = [] if is_airflow else self._libraries_of(*programs[-1][1::2])
        if libraries is None or (is_airflow and "airflow" in self._unshareable):
            return False
        self._is_used = True
        for name in (*(each for program in programs for each in _compiled(program[0])[1]), *libraries):
            if name.partition(".")[0] not in self._unshareable and not self._preloaded.load(name):
                self._start_again(variables, name.partition(".")[0])
        if is_airflow and not self._airflow:
            self._load_airflow(programs[-1], variables)
        if len(sys.modules) != known:
            # The earlier imports suit this task's variables too.
            self._started_with = variables
            # A fork's collector then leaves these objects, and so their pages, alone.
            if hasattr(gc, "freeze"):
                gc.freeze()
        return True

    def _libraries_of(self, action: str, code: str) -> Any:
        if (action, code) not in self._libraries:
            self._libraries[action, code] = None
            with suppress(Unshareable, OSError, ValueError, KeyError):
                self._libraries[action, code] = libraries_of("", code) if action == "call" else libraries_of(code)
        return self._libraries[action, code]

    def _load_airflow(self, program: list[str], variables: dict[str, str]) -> None:
        names: dict[str, Any] = {"__name__": "tidemill_airflow"}
        try:
            exec(_compiled(program[0])[0], names)
            self._airflow = _airflow_key(program, variables), names["run"], self._preloaded.watch(names["load"])
        except BaseException:
            # The task meets the same error in a Python of its own, and reports it.
            self._start_again(variables, "airflow")
        # `run` reads the attempt's own variables again.
        self._preloaded.variables -= {name for name in self._preloaded.variables if name.startswith("TIDEMILL_")}

    def _fork(self, command: list[str], is_cold: bool) -> int:
        self._is_cold, self._kept = is_cold, [each for each in os.listdir("/proc/self/fd") if self._is_kept(each)]
        log = os.open(f"{self._folder}/log", os.O_WRONLY)
        task = Forked(command, log, log)
        os.close(log)
        code: int = task.wait()
        return code if code >= 0 else 128 - code

    def _is_kept(self, descriptor: str) -> bool:
        """What libraries have opened is a task's too."""
        with suppress(OSError):
            return int(descriptor) < 3 or not os.readlink(f"/proc/self/fd/{descriptor}").startswith(self._folder)
        return False

    def become(self, command: list[str]) -> None:
        """In a fork: does what starting the command would."""
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        # This process did not yet exist, or ignored it, when the worker sent TERM.
        if os.path.getsize(f"{self._folder}/stopping"):
            os._exit(128 + signal.SIGTERM)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        for descriptor in set(os.listdir("/proc/self/fd")) - set(self._kept):
            with suppress(OSError):
                os.close(int(descriptor))
        if self._is_cold:
            os.execvp(command[0], command)
        program, *inner = _programs(command)
        subprocess.Popen = Forked if inner else _POPEN  # type: ignore[assignment,misc]
        sys.argv[:] = ["-c", *program[1:]]
        self._preloaded.reseed()
        if self._airflow and not inner:
            self._airflow[1](self._airflow[2])
        module = sys.modules["__main__"] = ModuleType("__main__")
        exec(_compiled(program[0])[0], vars(module))


def _pinned(variables: dict[str, str]) -> list[str]:
    settings = json.loads(variables.get("TIDEMILL_TRANSFER", "{}"))
    return [settings[kind] for kind in _PINNED if kind in settings]


def _is_unpacked(kind: str, archive: str) -> bool:
    """By the note that `transfer.py` leaves."""
    note = f"/tidemill/{kind}.pinned"
    return os.path.exists(note) and _content(note).startswith(archive.encode())


def _is_airflow(program: list[str]) -> bool:
    return len(program) == 1


def _airflow_key(program: list[str], variables: dict[str, str]) -> list[Any]:
    settings = json.loads(variables.get("TIDEMILL_AIRFLOW", "{}"))
    return [program[0], *map(settings.get, ("file", "dagsFolder", "pluginsFolder", "variables", "connections"))]


def main() -> None:
    # Python empties a module that nothing refers to, and each task gets a new `__main__`.
    sys.modules["tidemill_warm"] = sys.modules["__main__"]
    warm = Warm()
    step: Any = warm.serve
    while True:
        try:
            step()
            return
        except Become as become:
            step = lambda command=become.args[0]: warm.become(command)  # noqa: E731


if __name__ == "__main__":
    main()

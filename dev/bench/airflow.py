"""A real Airflow on loopback: LocalExecutor on PostgreSQL, with its tasks as pods on the cluster or as processes."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import psycopg
import requests

from dev import airflow as installation
from dev.bench.shapes import NO_OP, Shape
from dev.bench.stage import PATIENCE
from dev.databases import postgres_programs
from dev.shell import KUBECONFIG, DevError, environment, run, wait_for

_POD_OPERATOR = "airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator"
_BASH_OPERATOR = "airflow.providers.standard.operators.bash import BashOperator"
_DAG = """\
from {operator} as Operator
from airflow.sdk import DAG

UPSTREAM = {upstream!r}
with DAG({name!r}, schedule=None, is_paused_upon_creation=False):
    tasks = {{task: Operator(task_id=task, **{options!r}) for task in UPSTREAM}}
    for task, before in UPSTREAM.items():
        tasks[task].set_upstream([tasks[each] for each in before])
"""


@dataclass(frozen=True)
class Setup:
    title: str
    settings: Mapping[str, str]
    pod_options: Mapping[str, object] | None
    """With None, each task is a BashOperator on the scheduler's machine."""

    @property
    def operator(self) -> str:
        return _BASH_OPERATOR if self.pod_options is None else _POD_OPERATOR

    def options(self, namespace: str) -> dict[str, object]:
        if self.pod_options is None:
            return {"bash_command": "true"}
        pod = {"image": NO_OP["image"], "cmds": NO_OP["command"], "namespace": namespace}
        return pod | {"in_cluster": False, "config_file": str(KUBECONFIG), **self.pod_options}


DEFAULTS = Setup("Airflow, defaults", {}, {})
TUNED = Setup(
    "Airflow, tuned",
    {
        "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.1",
        "SCHEDULER__MAX_TIS_PER_QUERY": "0",
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "CORE__PARALLELISM": "4",
        "CORE__LAZY_LOAD_PLUGINS": "False",
    },
    {
        "startup_check_interval_seconds": 0.05,
        "base_container_status_polling_interval": 0.05,
        "get_logs": False,
        "log_events_on_startup": False,
        "durable": False,
    },
)
WITHOUT_PODS = Setup("Airflow, no pods", {**TUNED.settings, "CORE__PARALLELISM": "8"}, None)


class Airflow:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._servers = stack, dict[Path, subprocess.Popen[bytes]]()
        self._home = Path(stack.enter_context(TemporaryDirectory()))
        self._api_port, self._database_port, self._password = _free_port(), _free_port(), secrets.token_hex()
        self._database = f"postgresql://airflow:{self._password}@127.0.0.1:{self._database_port}/postgres"
        self._api = f"http://127.0.0.1:{self._api_port}"
        self._http = stack.enter_context(requests.Session())
        self._http.trust_env = False

    def start(self, setup: Setup, namespace: str, dags: Mapping[str, Shape]) -> None:
        task = {"operator": setup.operator, "options": setup.options(namespace)}
        for name, shape in dags.items():
            self._write(f"dags/{name}.py", _DAG.format(name=name, upstream=shape.upstream, **task))
        if setup is not DEFAULTS:
            # The scheduler loads plugins, so that the workers that it forks need not import the operator.
            self._write("plugins/preload.py", f"from {setup.operator}\n")
        self._write("passwords.json", f'{{"admin": "{self._password}"}}')
        program, env = installation.require(3) / "airflow", self._environment(setup)
        self._start_database()
        run(program, "db", "migrate", env=env, cwd=self._home)
        for command in (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"]):
            self._serve(command[0], [program, *command], env=environment() | env, cwd=self._home)
        token = wait_for(self._token, "Airflow's API", PATIENCE, 1)
        self._http.headers["Authorization"] = f"Bearer {token}"
        wait_for(lambda: self._row("SELECT count(*) FROM serialized_dag") == (len(dags),), "the DAGs", PATIENCE, 1)

    def seconds_of_run(self, dag: str) -> float:
        """From being queued to its end, by Airflow's own record."""
        run_id = self._post(f"/api/v2/dags/{dag}/dagRuns", {"logical_date": None})["dag_run_id"]
        query = "SELECT state, end_date - queued_at FROM dag_run WHERE run_id = %s AND end_date IS NOT NULL"
        state, duration = wait_for(lambda: self._row(query, run_id), f"the run of {dag}", PATIENCE, 1)
        if state != "success":
            logs = sorted(self._home.glob(f"logs/dag_id={dag}/**/*.log")) or [self._home / "scheduler.log"]
            raise DevError(f"Airflow's run of {dag} ended {state}:\n{logs[0].read_text()[-2000:]}")
        return float(duration.total_seconds())

    def cpu(self) -> float:
        """Of all its processes and PostgreSQL's, with those that have ended."""
        return sum(sum(each["cpu_times"][:4]) for each in self._readings("cpu_times"))

    def memory(self) -> float:
        """In bytes. A page that several of the processes share counts once."""
        return sum(each["memory_full_info"].pss for each in self._readings("memory_full_info"))

    def _readings(self, name: str) -> Iterator[dict[str, Any]]:
        for server in self._servers.values():
            root = psutil.Process(server.pid)
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    if (reading := process.as_dict([name]))[name]:
                        yield reading

    def _environment(self, setup: Setup) -> dict[str, str]:
        settings = {
            "CORE__EXECUTOR": "LocalExecutor",
            "CORE__EXECUTION_API_SERVER_URL": f"{self._api}/execution/",
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self._home / "passwords.json"),
            "DATABASE__SQL_ALCHEMY_CONN": self._database,
            "API__PORT": str(self._api_port),
            "API_AUTH__JWT_SECRET": secrets.token_hex(32),
            **setup.settings,
        }
        others = installation.environment(self._home) | {"no_proxy": "*"}
        return others | {f"AIRFLOW__{name}": value for name, value in settings.items()}

    def _start_database(self) -> None:
        programs, folder = postgres_programs(), Path(self._stack.enter_context(TemporaryDirectory()))
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        (folder / "password").write_text(self._password)
        options = ("--username=airflow", "--pwfile=password", "--auth=password", "--no-sync", "--encoding=UTF8")
        subprocess.run([programs / "initdb", *options, "data"], cwd=folder, user=user, check=True, capture_output=True)
        address = ("-h", "127.0.0.1", "-p", str(self._database_port), "-k", "")
        self._serve("postgres", [programs / "postgres", "-D", "data", *address], cwd=folder, user=user)

        def answers() -> object:
            with suppress(psycopg.OperationalError):
                return self._row("SELECT 1")
            return None

        wait_for(answers, "PostgreSQL", PATIENCE)

    def _serve(self, name: str, command: list[str | Path], **options: Any) -> None:
        log = self._home / f"{name}.log"
        with log.open("w") as out:
            server = subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True, **options)
        self._servers[log] = server
        # PostgreSQL frees its shared memory only if it is let to stop.
        self._stack.callback(_stop, server, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)

    def _token(self) -> str | None:
        self._check_servers()
        with suppress(requests.ConnectionError):
            return str(self._post("/auth/token", {"username": "admin", "password": self._password})["access_token"])
        return None

    def _post(self, path: str, body: object) -> Any:
        response = self._http.post(self._api + path, json=body, timeout=60)
        if not response.ok:
            raise DevError(f"Airflow answered {path} with {response.status_code}: {response.text}")
        return response.json()

    def _row(self, query: str, *values: str) -> tuple[Any, ...] | None:
        self._check_servers()
        with psycopg.connect(self._database) as database:
            return database.execute(query, values).fetchone()

    def _check_servers(self) -> None:
        for log, server in self._servers.items():
            if server.poll() is not None:
                raise DevError(f"{log.stem} exited with {server.returncode}:\n{log.read_text()[-2000:]}")

    def _write(self, path: str, text: str) -> None:
        (self._home / path).parent.mkdir(exist_ok=True)
        (self._home / path).write_text(text)


@contextmanager
def running(setup: Setup, namespace: str, dags: Mapping[str, Shape]) -> Iterator[Airflow]:
    with ExitStack() as stack:
        airflow = Airflow(stack)
        airflow.start(setup, namespace, dags)
        yield airflow


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _stop(server: subprocess.Popen[bytes], how: signal.Signals) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(server.pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
    server.wait()

"""The program of an `airflow` pod under real Airflow, with the engine's and the server's parts played here."""

import json
import os
import signal
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from dev import airflow
from tidemill.airflow_import.names import object_name
from tidemill.runner.sources import airflow_source
from tidemill.runner.transfer import IDENTITY_FOLDER

CASES = Path(__file__).parent / "dags/in_the_pod/cases.py"
DATE = "2024-03-05T00:00:00+00:00"
PREFIX = "result:"
NO_DATABASE = "needs Airflow's own database, and Tidemill runs tasks without one"
# Like a worker, it loads Airflow once and forks for each line of variables that it is given.
WARM = """
import json, os, sys
runner = {"__name__": "runner"}
exec(sys.argv[1], runner)
loaded = runner["load"]()
for line in sys.stdin:
    if not (child := os.fork()):
        os.environ.update(json.loads(line))
        runner["run"](loaded)
    print("EXIT", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


class Server(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.removeprefix("/v1/pod/")
        self.server.asked.append(path)
        if self.command == "PUT":
            self.server.answers[path] = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.answers.get(path)
        self.send_response(404 if answer is None else 200)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_PUT = do_GET

    def log_message(self, *_):
        pass


class Pods:
    def __init__(self, major, folder, server):
        self.folder, self.server, self.python = folder, server, airflow.require(major) / "python"
        self.major = major
        self.source = airflow_source().replace(IDENTITY_FOLDER, str(folder))
        (folder / "token").write_text("token")
        given = {"env": "prod", "in_backend": "given", "in_environment": "given", "Only given": "given"}
        (folder / "variables.json").write_text(json.dumps(given | {"AIRFLOW_VAR_LOWER": "from a .env file"}))
        (folder / "backend.json").write_text('{"in_backend": "backend"}')
        self.warm = self.start("-c", WARM, self.source, **self.variables("slow"))

    def variables(self, task, lead=0, **settings):
        own = {"file": str(CASES), "dag": "cases", "task": task, "variables": f"{self.folder}/variables.json"}
        return {
            "TIDEMILL_AIRFLOW": json.dumps(own | {"resultPrefix": PREFIX} | settings),
            "TIDEMILL_CLOCK_LEAD": str(lead),
        }

    def start(self, *words, **variables):
        environment = {
            **dict.fromkeys(("TIDEMILL_LOGICAL_DATE", "TIDEMILL_INTERVAL_START", "TIDEMILL_INTERVAL_END"), DATE),
            "TIDEMILL_RUN_ID": "run",
            "TIDEMILL_PARAMS": '{"given": 1, "default": 2}',
            "TIDEMILL_OUTPUT": f"{self.folder}/output",
            "TIDEMILL_TRANSFER": json.dumps({"server": f"http://127.0.0.1:{self.server.server_port}", "patience": 60}),
            "AIRFLOW__SECRETS__BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
            "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"variables_file_path": f"{self.folder}/backend.json"}),
            "AIRFLOW_VAR_IN_BACKEND": "environment",
            "AIRFLOW_VAR_IN_ENVIRONMENT": "environment",
            "PATH": os.defpath,
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([self.python, "-u", *words], env=environment | variables, text=True, **pipes)

    def run(self, task, **settings):
        """One pod. `output` is that of a success, and `result` is any other."""
        (output := self.folder / "output").write_text("")
        self.server.asked.clear()
        print(json.dumps(self.variables(task, **settings)), file=self.warm.stdin, flush=True)
        log = ""
        while not (line := self.warm.stdout.readline()).startswith("EXIT "):
            assert line, log
            log += line
        text = output.read_text()
        parsed, is_result = json.loads(text.removeprefix(PREFIX) or "null"), text.startswith(PREFIX)
        print(log)
        return SimpleNamespace(
            code=int(line[5:]), log=log, output=None if is_result else parsed, result=parsed if is_result else None
        )

    def follow(self, task):
        """The pods of one attempt, with the time between them skipped."""
        ended = [self.run(task)]
        while (result := ended[-1].result) and result["outcome"] == "Waiting":
            assert len(ended) < 20
            lead = (datetime.fromisoformat(result["until"]) - datetime.now(UTC)).total_seconds()
            ended.append(self.run(task, lead=lead + 1, check=len(ended), state=result["state"]))
        return ended


@pytest.fixture(
    scope="module", params=[pytest.param(each, marks=pytest.mark.xdist_group(str(each))) for each in (3, 2)]
)
def pods(request, tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.answers, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        found = Pods(request.param, tmp_path_factory.mktemp("pods"), server)
        with found.warm:
            yield found
            found.warm.kill()
        server.shutdown()


def test_what_needs_the_database_says_so(pods):
    errors = pods.run("database").output["return_value"]
    assert len(errors) == 6
    assert {name: error for name, error in errors.items() if NO_DATABASE not in error} == {}
    assert "DagRun.find()" in errors["find"]
    assert "Variable.set()" in errors["variable"]
    assert f"by_session() at {CASES}:" in errors["session"]


def test_the_teams_backend_and_environment_come_before_the_secret(pods):
    assert pods.run("precedence").output == {"return_value": ["backend", "environment", "given", "from a .env file"]}
    assert pods.server.asked == []


def test_a_password_is_masked_as_a_uri_spells_it(pods):
    connection = {"conn_type": "http", "host": "shop", "password": "s3cret/p@ss", "extra": {"token": "s3cret too"}}
    (file := pods.folder / "connections.json").write_text(json.dumps({"shop": json.dumps(connection)}))
    ended = pods.run("unreachable", connections=str(file))
    assert ended.result["message"] == "ConnectionError: cannot reach http://:***@shop/?token=***"
    assert "cannot reach" in ended.log and "s3cret" not in ended.log


def test_a_task_may_store_its_rendered_fields(pods):
    assert pods.run("script").output == {"return_value": "2024-03-05"}
    if pods.major == 2:
        assert pods.run("like_cosmos").output == {"return_value": "stored"}


@pytest.mark.xdist_group("2")
@pytest.mark.parametrize("pods", [2], indirect=True)
def test_a_dag_finds_only_its_own_run(pods):
    found = pods.run("own_run").output["return_value"]
    assert found == {"own": "returned 'run'", "other": f"DAG.get_dagrun() for another run {NO_DATABASE}"}


def test_a_task_may_ask_for_its_context_again(pods):
    assert pods.run("again").output == {"return_value": "2024-03-05"}


def test_another_python_reads_variables(pods):
    assert pods.run("elsewhere").output == {"return_value": "prod"}


def test_a_task_sees_its_events_its_conf_and_the_success_before_it(pods):
    output = {"$extras": {"s3://lake/orders": {"rows": 7}}}
    pods.server.answers["run"] = {
        "events": [{"dataset": object_name("s3://lake/orders"), "time": DATE, "output": output}]
    }
    previous = {"logicalDate": "2024-03-01T00:00:00Z", "intervalStart": "2024-03-01T00:00:00Z", "intervalEnd": DATE}
    output = pods.run("history", runType="dataset_triggered", previousSuccess=previous, conf=["given"]).output
    assert output["return_value"] == {"extras": [{"rows": 7}], "previous": DATE, "conf": {"given": 1}}
    assert output["$extras"] == {"s3://lake/report": {"rows": 3}}


def test_an_instance_that_maps_over_a_mapped_task_reads_only_its_own_item(pods):
    instance = {"index": 700, "phase": "Succeeded", "text": '{"return_value": "mine"}'}
    answer = {"name": "first", "airflow": True, "mapped": True, "count": 1000, "instances": [instance]}
    pods.server.answers["outputs?task=first&index=700"] = answer
    assert pods.run("second", mapIndex=700, mapCount=1000).output == {"return_value": "mine"}
    assert pods.server.asked == ["outputs?task=first&index=700"]


def test_a_pull_that_the_server_refuses_fails_the_task(pods):
    result = pods.run("first", mapIndex=0, mapCount=2).result
    assert result["outcome"] == "Failed"
    assert "cannot pull the XComs of listed" in result["message"]


def test_a_trigger_that_counts_in_memory_still_fires(pods):
    *waiting, last = pods.follow("counting")
    assert last.output == {"return_value": ["done", "2024-01-01T00:00:00+00:00"]}
    assert [each.result["repeatable"] for each in waiting] == [True, True, False]


def test_a_deferral_times_out_from_its_start(pods):
    ended = pods.follow("impatient")
    assert ended[-1].result["outcome"] == "Failed"
    assert "Trigger timeout" in ended[-1].result["message"]
    waited = datetime.fromisoformat(ended[-2].result["until"]) - datetime.fromisoformat(
        ended[0].result["state"]["since"]
    )
    assert waited >= timedelta(minutes=5)


@pytest.mark.xdist_group("3")
@pytest.mark.parametrize("pods", [3], indirect=True)
def test_a_trigger_finds_its_task_deferred(pods):
    pods.server.answers["run"] = {"tasks": [{"task": "careful", "index": None, "phase": "Running"}], "events": []}
    assert pods.run("careful").output["return_value"][0] == "deferred"


def test_a_trigger_that_raises_fails_its_task(pods):
    assert "no such job" in pods.run("faulty").result["message"]


def test_a_trigger_may_end_its_task(pods):
    ended = pods.run("ended")
    assert ended.output == {"by": "trigger"}
    assert ended.log.count("CALLED success") == 1


def test_a_time_trigger_takes_no_pod_until_its_moment(pods):
    first, last = pods.follow("until")
    assert abs(datetime.fromisoformat(first.result["until"]) - datetime(2200, 1, 1, tzinfo=UTC)) < timedelta(seconds=1)
    assert last.output["return_value"][0] == "2200-01-01 00:00:00+00:00"


def test_a_stop_calls_on_kill_of_a_trigger_that_the_engine_has_not_heard_of(pods):
    with pods.start("-c", pods.source, **pods.variables("listening")) as pod:
        assert "WORKING\n" in pod.stdout
        pod.send_signal(signal.SIGTERM)
        assert pod.stdout.read() == ("KILLED\n" if pods.major == 3 else "")
    assert pod.returncode == 128 + signal.SIGTERM


def test_a_stop_during_rendering_ends_the_pod(pods):
    with pods.start("-c", pods.source, **pods.variables("slow_to_render")) as pod:
        assert "WORKING\n" in pod.stdout
        pod.send_signal(signal.SIGTERM)
    assert pod.returncode == 128 + signal.SIGTERM


def test_callbacks_after_the_fact(pods):
    killed = {"reason": "OutOfMemory", "message": "it ran out of memory"}
    assert (
        "CALLED failure slow it ran out of memory None\n"
        in pods.run("slow", callback=killed | {"event": "failure"}).log
    )
    of_dag = pods.run("slow", callback={"event": "failure", "ofDag": True, "reason": "RunTimeout"})
    assert "CALLED dag slow None timed_out\n" in of_dag.log
    assert (of_dag.code, of_dag.result) == (0, None)


def test_a_callback_that_raises_is_reported_and_the_next_still_runs(pods):
    ended = pods.run("slow", callback={"event": "retry", "message": "evicted"})
    assert "CALLED retry" in ended.log
    assert ended.result == {"outcome": "Failed", "message": "ConnectionError: the pager is down", "final": True}


def test_execution_date_fn(pods):
    assert pods.run("external", externalDates=True).output == {"return_value": ["2024-02-29T00:00:00+00:00"]}


@pytest.mark.parametrize("settings", [{"task": "absent"}, {"dag": "absent"}, {"file": "/absent.py"}])
def test_what_is_missing_is_named(pods, settings):
    ended = pods.run(**{"task": "slow"} | settings)
    assert ended.code == 1
    assert ended.log.splitlines()[-1].startswith("tidemill: cannot load the task")
    assert "absent" in ended.log.splitlines()[-1]


def test_a_dag_file_that_raises_ends_the_log_with_its_error(pods, tmp_path):
    (file := tmp_path / "dag.py").write_text("import not_installed")
    assert "No module named 'not_installed'" in pods.run("slow", file=str(file)).log.splitlines()[-1]

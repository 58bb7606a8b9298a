"""A Secret's values stay out of messages and outputs, and out of a Python task's log."""

import json
import os
import signal
from urllib.parse import quote, quote_plus

import pytest

from dev.tools import has_busybox
from tidemill.api.task import Task
from tidemill.client.attempts import rendered
from tidemill.engine.cluster.observed import pod_of, warning_of
from tidemill.engine.cluster.pod_secrets import LEFT_OUT

PASSWORD = "p@ss/w0rd&Zq 7$x"
URL = f"postgresql://etl:{quote(PASSWORD, safe='')}@db.example.com/sales?sslmode=require"
PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END KEY-----\n"
BUSYBOX = dict.fromkeys(("sh", "awk", "tee", "tail", "wc", "mkfifo"), "busybox")
KINDS = ["python", "shell", "bash", "command", "python command", *(["busybox"] if has_busybox() else [])]


@pytest.fixture(params=KINDS)
def script(request, run, python3):
    """Runs a line of shell in a task of each kind that has the connection "db"."""

    def script(line, secret, **fields):
        fields = fields if fields.keys() - {"env"} else fields | {"connections": ["db"]}
        if request.param.startswith("python"):
            source = f"import subprocess, sys; sys.exit(subprocess.call({line!a}, shell=True))"
            action = {"python": source} if request.param == "python" else {"command": ["python3", "-c", source]}
            result = run(secret=secret, tools=python3, **action, **fields)
            # The kubelet reports the log's end.
            result.message = result.message or result.log[-2048:]
            return result
        if request.param == "command":
            return run(command=["sh", "-c"], args=[line], secret=secret, **fields)
        if request.param == "busybox":
            return run(shell=line, secret=secret, tools=BUSYBOX, **fields)
        return run(**{request.param: line}, secret=secret, **fields)

    return script


def failing_with(script, text, secret):
    result = script('printf "%s\\n" "$TEXT" >&2; exit 3', secret, env={"TEXT": text.replace("$", "$$")})
    assert result.code == 3
    return result.message.strip()


@pytest.mark.parametrize(
    ("secret", "printed"),
    [
        ({"URL": URL}, [URL, PASSWORD, quote(PASSWORD), quote_plus(PASSWORD), quote(quote(PASSWORD, safe=""))]),
        ({"PASSWORD": PASSWORD + "\n"}, [quote(PASSWORD, safe="").replace("%2F", "%2f"), PASSWORD.replace("/", "\\/")]),
        ({"PASSWORD": "it's\\a\"key"}, [json.dumps("it's\\a\"key")[1:-1], repr("it's\\a\"key")[1:-1]]),
        ({"URL": "mysql://a:se@cret1@db/x?from=a@b"}, ["se@cret1", "se%40cret1"]),
        ({"URL": "redis://:abcd@cache"}, ["abcd"]),
        ({"URL": "https://api/v1?api_key=k3y-k3y&page=1"}, ["k3y-k3y"]),
        ({"URL": "https://hooks/services/T0/a1B2c3D4e5F6g7H8i9J0k1L2"}, ["a1B2c3D4e5F6g7H8i9J0k1L2"]),
        ({"DSN": "host=db password='two words' user=etl"}, ["two words"]),
        ({"JSON": '{"user":"etl","client_secret":"s3cr3t-s3cr3t"}'}, ["s3cr3t-s3cr3t"]),
        ({"A": "token123", "B": "token123-and-more", "C": "pässwörd-é"}, ["token123-and-more", "pässwörd-é"]),
        ({"KEY": PEM}, PEM.splitlines()),
    ],
)
def test_a_value_is_masked_in_any_spelling(script, secret, printed):
    lines = failing_with(script, "\n".join(["first", *(f"at {each} end" for each in printed)]), secret).split("\n")
    assert lines[0] == "first"
    assert len(lines) == len(printed) + 1
    assert set(lines[1:]) <= {"at *** end", "***"}


def test_trivial_values_mangle_nothing(script):
    secret = {"PORT": "5432", "SSL": "false", "N": "1", "E": "", "USER": "admin", "CONF": "{\n}\n"}
    text = "1 of 5432 rows: false {} administrator"
    assert failing_with(script, text + " admin", secret) == text + " ***"


@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"secretEnv": {"T": {"secret": "db", "key": "k"}}}, "echo $T"),
        ({"envFrom": [{"secretRef": {"name": "db"}}]}, "echo $k"),
        ({"envFrom": [{"prefix": "X", "secretRef": {"name": "db"}}]}, "echo $Xk"),
        ({"mounts": [{"path": "/creds", "secret": "db"}]}, "cat /creds/k"),
        (
            {
                "podTemplate": {
                    "spec": {
                        "containers": [
                            {
                                "name": "main",
                                "env": [{"name": "T", "valueFrom": {"secretKeyRef": {"name": "db", "key": "k"}}}],
                            }
                        ]
                    }
                }
            },
            "echo $T",
        ),
    ],
)
def test_every_way_to_supply_a_secret(script, fields, read):
    assert script(f"{read}; exit 1", {"k": "opaque-value"}, **fields).message.strip() == "***"


@pytest.mark.parametrize("limit", [2048, 16384])
def test_a_value_at_the_edge_of_the_tail_is_not_cut_in_half(script, limit):
    line = f"echo $DB_TOKEN $(head -c {limit - 22} /dev/zero | tr '\\0' .); exit 1"
    assert "Z" not in script(line, {"TOKEN": "Z" * 40}).message


def test_a_message_that_the_task_wrote_itself_is_masked(script):
    assert script("echo own $DB_URL >/dev/termination-log; exit 1", {"URL": URL}).message.strip() == "own ***"


@pytest.mark.parametrize("padding", [0, 200_000])
def test_an_output_with_a_secret_fails_and_is_not_sent(script, padding):
    line = f"""{{ head -c {padding} /dev/zero | tr '\\0' x; echo "$DB_URL"; }} >"$TIDEMILL_OUTPUT" """
    result = script(line, {"URL": URL})
    assert (result.verdict.reason, result.verdict.final, result.log) == ("OutputHoldsSecret", True, "")
    assert "DB_URL" in result.verdict.message


def test_the_failure_that_an_airflow_task_reports_is_masked_and_stays_a_failure(run, python3):
    source = "import os; open(os.environ['TIDEMILL_OUTPUT'], 'w').write('tidemill-airflow:1: ' + os.environ['DB_URL'])"
    result = run(python=source, connections=["db"], secret={"URL": URL}, tools=python3)
    assert result.message == "tidemill-airflow:1: ***"


def test_an_output_may_name_where_the_data_is(script):
    secret = {"BUCKET": "company-lake", "USER": "postgres", "LIMIT": "30000", "PASSWORD": "hunter2"}
    result = script('echo "s3://$DB_BUCKET/$DB_USER/30000" >"$TIDEMILL_OUTPUT"', secret)
    assert (result.verdict.outcome, result.message) == ("Succeeded", "s3://company-lake/postgres/30000\n")


def test_a_process_left_behind_does_not_hold_the_task(start, pod_of_task, python3):
    for action in ({"shell": "sleep 600 & exit 4"}, {"python": "import os; os.system('sleep 600 &'); exit(4)"}):
        with start(connections=["db"], secret={"URL": URL}, tools=python3, **action) as process:
            try:
                assert process.wait(60) == 4
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def test_a_scripts_log_is_whole(run):
    result = run(shell="seq 100000; printf 'a\\0b' >&2", connections=["db"], secret={"URL": URL})
    assert result.log == "".join(f"{number}\n" for number in range(1, 100_001)) + "a\0b"


def test_a_stopped_script_cleans_up_and_its_last_lines_are_masked(start, finish):
    line = "trap 'echo tidied $DB_URL; exit 0' TERM; (echo ready; exec sleep 20) & wait"
    process = start(shell=line, connections=["db"], secret={"URL": URL})
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    result = finish(process)
    assert (result.code, result.message.split()[-2:]) == (143, ["tidied", "***"])


def test_a_python_command_is_told_to_stop(start, finish):
    source = "import signal, time; signal.signal(15, lambda *_: exit(7)); print('ready', flush=True); time.sleep(20)"
    process = start(command=["python3", "-c", source], connections=["db"], secret={"URL": URL})
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert finish(process).code == 7


def test_pythons_log_is_masked_however_it_is_written(run, python3):
    source = """
import logging, os, sys
url = os.environ["DB_URL"]
logging.info("to %s", url)
for letter in url: os.write(1, letter.encode())
print("\\n" + "x" * (1024 * 1024 - 10) + url + "x" * 1024 * 1024)
raise RuntimeError("cannot connect to " + url)
"""
    log = run(python=source, connections=["db"], secret={"URL": URL}, tools=python3).log
    assert log.startswith("INFO:root:to ***\n***\n" + "x" * (1024 * 1024 - 10) + "***" + "x" * 1024 * 1024 + "\n")
    assert log.endswith("RuntimeError: cannot connect to ***\n")


def test_a_task_with_no_secret_has_nothing_added(pod_of_task):
    (container,) = pod_of_task(shell="true", envFrom=[{"configMapRef": {"name": "a"}}])["spec"]["containers"]
    assert (len(container["args"]), len(container["envFrom"])) == (3, 1)
    assert container["terminationMessagePolicy"] == "FallbackToLogsOnError"


@pytest.mark.parametrize(
    ("action", "shown"),
    [
        ({"shell": "a b"}, "a b"),
        ({"python": "a"}, "a"),
        ({"command": ["sh", "a b"]}, "sh 'a b'"),
        ({"command": ["python3"], "args": ["a"]}, "python3 a"),
    ],
)
def test_the_ui_shows_the_tasks_own_words(pod_of_task, action, shown):
    (container,) = pod_of_task(connections=["db"], **action)["spec"]["containers"]
    assert rendered(container, Task(name="a", **action))["command"] == shown


def test_an_image_without_the_tools_runs_the_script_and_reports_no_tail(run):
    result = run(shell="echo $DB_URL; exit 3", connections=["db"], secret={"URL": URL}, tools={"mkfifo": "false"})
    assert (result.code, result.log, result.message) == (3, URL + "\n", "")


def ended(template, message, *, code=1, reason="Error", init=False):
    state = {"terminated": {"exitCode": code, "reason": reason, "message": message}}
    state["terminated"]["finishedAt"] = "2024-03-05T00:00:00Z"
    field, name = ("initContainerStatuses", "fetch") if init else ("containerStatuses", "main")
    metadata = {"name": "p", "uid": "1", "namespace": "team", "creationTimestamp": "2024-03-05T00:00:00Z"}
    status = {"phase": "Failed", field: [{"name": name, "state": state}]}
    return pod_of({"metadata": metadata, "spec": template["spec"], "status": status})


def test_a_message_that_no_pod_masked_is_left_out(pod_of_task):
    bare, masked = pod_of_task(command=["load"], connections=["db"]), pod_of_task(shell="load", connections=["db"])
    assert bare["spec"]["containers"][0]["terminationMessagePolicy"] == "File"
    assert ended(bare, URL).exit.message == LEFT_OUT
    assert ended(bare, "42", code=0).exit.message == "42"
    assert ended(bare, "no such file", code=128, reason="StartError").exit.message == "no such file"
    assert ended(pod_of_task(command=["load"]), "boom").exit.message == "boom"
    assert ended(masked, "at ***").exit.message == "at ***"
    assert ended(masked, "", code=137).exit.message == LEFT_OUT


def test_a_runtimes_message_does_not_quote_a_secret(pod_of_task):
    refused = r"""environment variable value can't contain null(\x00): "DB_KEY=hunter2\x00tail": unknown"""
    script, expanded = (
        pod_of_task(connections=["db"], **each) for each in ({"shell": "a"}, {"command": ["$(DB_URL)"]})
    )
    assert ended(script, refused, code=128, reason="StartError").exit.message.endswith(': "DB_KEY=***"')
    assert warning_of({"reason": "Failed", "message": refused}).message.endswith(': "DB_KEY=***"')
    message = ended(expanded, f'exec: "{URL}": stat {URL}: no such file', code=128, reason="StartError").exit.message
    assert "$(DB_URL)" in message and "etl" not in message


def test_a_pod_from_before_masking_is_still_supervised_and_its_tail_is_left_out():
    command = ["/bin/sh", "-c", "trap 'trap \"\" TERM; stopped=1; kill -TERM 0' TERM\n", "/dev/termination-log"]
    container = {"name": "main", "command": command, "envFrom": [{"secretRef": {"name": "db"}}]}
    pod = ended({"spec": {"containers": [container]}}, URL)
    assert (pod.supervised, pod.exit.message) == (True, LEFT_OUT)


@pytest.mark.parametrize(("sources", "shown"), [([{"secretRef": {"name": "db"}}], False), ([], True)])
def test_an_init_containers_message(pod_of_task, sources, shown):
    template = pod_of_task(shell="a", podTemplate={"spec": {"initContainers": [{"name": "fetch", "envFrom": sources}]}})
    message = ended(template, URL, init=True).failure.message
    assert message.startswith("fetch exited with code 1\n")
    assert (URL in message) == shown

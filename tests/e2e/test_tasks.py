"""Tasks that work: their order, their actions, their pods and the values that reach them."""

import json
from datetime import datetime

from tests.e2e.namespace import GATED, also_on_workers

HOSTILE = 'it\'s "$(echo run)" `id` $HOME $(TIDEMILL_TASK) $$ \\n * {{ 7 * 7 }}\n; exit 1 # é'


def times_of(ns, run, task):
    (ended,) = json.loads(ns.tidemill("status", run, task, "-o", "json").stdout)["attempts"]
    return datetime.fromisoformat(ended["startedAt"]), datetime.fromisoformat(ended["finishedAt"])


@also_on_workers()
def test_order_and_parallelism(ns):
    # Each branch waits for the other's file, so they end only if they run side by side.
    ns.workflow(
        "diamond",
        f"""
        defaults: {{image: "busybox:1.36", mounts: [{{path: /data, claim: {ns.claim("shared")}}}]}}
        tasks:
          - {{name: last, dependsOn: [both], shell: cat /data/left /data/right}}
          - {{name: both, dependsOn: [left, right], join: true}}
          - {{name: left, dependsOn: [first], shell: "cd /data; cp first left; until [ -e right ]; do sleep 1; done"}}
          - {{name: right, dependsOn: [first], shell: "cd /data; cp first right; until [ -e left ]; do sleep 1; done"}}
          - {{name: first, shell: sleep 1; echo seed > /data/first}}
        """,
    )
    run = ns.start("diamond")
    status = ns.finished(run)["status"]
    assert (status["phase"], status["progress"]) == ("Succeeded", "5/5")
    assert ns.logs(run, "last") == "seed\nseed\n"
    assert status["tasks"]["both"]["phase"] == "Succeeded"
    assert [len(ns.pods(run, name)) for name in ("first", "left", "right", "both", "last")] == [1, 1, 1, 0, 1]


@also_on_workers(but=["as-it-is"])
def test_every_action_and_its_output(ns):
    module = "def count(table, limit):\n    return {'table': table, 'rows': limit + 1}\n"
    ns.create({"kind": "ConfigMap", "metadata": {"name": "code"}, "data": {"jobs.py": module}})
    ns.workflow(
        "actions",
        """
        params: {limit: {type: integer, default: 41}}
        defaults: {image: "python:3.12-slim"}
        tasks:
          - name: call
            call: {function: "jobs:count", kwargs: {table: "t_{{ ds_nodash }}", limit: "{{ params.limit }}"}}
            env: {PYTHONPATH: /code}
            mounts: [{path: /code, configMap: code}]
          - name: bash
            bash: list=(a b c); echo "${#list[@]} items" > "$TIDEMILL_OUTPUT"
          - name: python
            python: print("{{ ds }} $(TIDEMILL_TASK) $$")
          - name: command
            image: busybox:1.36
            command: [sh, -c]
            args: ['echo "[1, 2]" > "$TIDEMILL_OUTPUT"']
          - {name: as-it-is, image: "busybox:1.36", args: []}
          - name: shell
            image: busybox:1.36
            dependsOn: [call, bash, command]
            shell: echo {{ tasks.call.output.rows }} {{ tasks.bash.output }} {{ tasks.command.output[1] }}
        """,
    )
    run = ns.start("actions", logicalDate="2024-03-05")
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert {name: task["output"] for name, task in status["tasks"].items() if "output" in task} == {
        "call": {"table": "t_20240305", "rows": 42},
        "bash": "3 items",
        "command": [1, 2],
    }
    assert ns.logs(run, "shell") == "42 3 items 2\n"
    assert ns.logs(run, "python") == "{{ ds }} $(TIDEMILL_TASK) $$\n"


@also_on_workers()
def test_a_hostile_parameter_is_printed_exactly(ns):
    script = "printf '%s\\n' {{ params.x }} \"a {{ params.x }}\" 'b {{ params.x }}'"
    tasks = [
        {"name": "shell", "shell": script},
        {"name": "script", "command": ["sh", "-c", script]},
        {"name": "word", "command": ["printf", "%s"], "args": ["{{ params.x }}"]},
        {
            "name": "env",
            "env": {"X": "{{ params.x }}"},
            "shell": 'printf %s "$X"; printf %s "$TIDEMILL_PARAMS" > "$TIDEMILL_OUTPUT"',
        },
    ]
    ns.workflow("hostile", {"params": {"x": {}}, "defaults": {"image": "busybox:1.36"}, "tasks": tasks})
    run = ns.start("hostile", params={"x": HOSTILE})
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert ns.logs(run, "shell") == ns.logs(run, "script") == f"{HOSTILE}\na {HOSTILE}\nb {HOSTILE}\n"
    assert ns.logs(run, "word") == HOSTILE
    assert ns.logs(run, "env") == HOSTILE
    assert status["tasks"]["env"]["output"] == {"x": HOSTILE}


@also_on_workers()
def test_pod_fields_and_variables(ns):
    ns.create({"kind": "Secret", "metadata": {"name": "my-db"}, "stringData": {"URL": "db://x", "token": "s3cret"}})
    ns.create({"kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"REGION": "eu"}})
    ns.create({"kind": "ServiceAccount", "metadata": {"name": "loader"}})
    ns.workflow(
        "pods",
        """
        params: {table: {default: orders}}
        defaults: {image: "busybox:1.36", env: {KEPT: default, REPLACED: default}}
        tasks:
          - name: Load_EU
            shell: env; echo "FILE=$(cat /secret/token)"; echo "USER_ID=$(id -u)"; touch /scratch/file
            env: {REPLACED: "{{ params.table }}"}
            secretEnv: {TOKEN: {secret: my-db, key: token}}
            envFrom: [{configMapRef: {name: settings}}]
            connections: [my-db]
            mounts: [{path: /secret, secret: my-db}]
            serviceAccountName: loader
            resources: {limits: {memory: 64Mi}}
            podTemplate:
              metadata: {labels: {team: data}}
              spec:
                securityContext: {runAsUser: 1234}
                volumes: [{name: scratch, emptyDir: {}}]
                containers:
                  - name: main
                    securityContext: {readOnlyRootFilesystem: true}
                    volumeMounts: [{name: scratch, mountPath: /scratch}]
          - {name: tokenless, shell: test ! -e /var/run/secrets/kubernetes.io/serviceaccount/token}
        """,
    )
    run = ns.start("pods", logicalDate="2024-03-05 20:29")
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    seen = dict(line.partition("=")[::2] for line in ns.logs(run, "Load_EU").splitlines())
    expected = {
        "KEPT": "default",
        "REPLACED": "orders",
        "TOKEN": "s3cret",
        "REGION": "eu",
        "MY_DB_URL": "db://x",
        "FILE": "s3cret",
        "USER_ID": "1234",
        "TIDEMILL_RUN_ID": "manual__2024-03-05T20:29:00+00:00",
        "TIDEMILL_TASK": "Load_EU",
        "TIDEMILL_ATTEMPT": "1",
        "TIDEMILL_DS": "2024-03-05",
        "TIDEMILL_LOGICAL_DATE": "2024-03-05T20:29:00+00:00",
        "TIDEMILL_INTERVAL_START": "2024-03-05T20:29:00+00:00",
        "TIDEMILL_INTERVAL_END": "2024-03-05T20:29:00+00:00",
    }
    assert {name: seen.get(name) for name in expected} == expected
    assert json.loads(seen["TIDEMILL_PARAMS"]) == {"table": "orders"}
    own = "tidemill.dev/worker" if ns.workers else "tidemill.dev/task=Load_EU,tidemill.dev/attempt=1"
    (job,) = ns.list("jobs", f"team=data,tidemill.dev/workflow=pods,{own}")
    assert job["metadata"]["name"].startswith(f"tidemill-worker-{run}-" if ns.workers else f"{run}-load-eu-1-")
    assert "s3cret" not in json.dumps(job)
    (pod,) = ns.pods(run, "Load_EU")
    assert pod["spec"]["serviceAccountName"] == "loader"
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"memory": "64Mi"}


@also_on_workers()
def test_max_active_tasks(ns):
    tasks = [{"name": "one", "shell": "sleep 2", **GATED}, {"name": "two", "shell": "true"}]
    ns.workflow("narrow", {"maxActiveTasks": 1, "defaults": {"image": "busybox:1.36"}, "tasks": tasks})
    run = ns.start("narrow")
    assert "maxActiveTasks" in ns.reaches(run, "two", "Queued")["message"]
    ns.ungate(ns.wait(lambda: ns.pods(run, "one"), "the first pod")[0])
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert times_of(ns, run, "one")[1] <= times_of(ns, run, "two")[0]

"""What each of Airflow's operators and settings becomes."""

import json

import pytest

LENIENT = "set +e +o pipefail\n"


def test_settings(installed, imported):
    spec = imported.spec("settings")
    assert imported.dags["settings"]["result"] == "converted"
    assert spec.pop("schedule") == (
        {"cron": "0 * * * *", "startDate": "2024-01-01T00:00:00Z", "catchup": True}
        if installed.major == 2
        else {"cron": "0 * * * *", "startDate": "2024-01-01T00:00:00Z", "catchup": False, "logicalDate": "End"}
    )
    to = {"connection": "smtp", "to": ["a@example.com", "b@example.com"]}
    assert spec == {
        "description": "All the settings",
        "owner": "data",
        "tags": ["a", "b"],
        "suspend": True,
        "maxActiveRuns": 2,
        "maxActiveTasks": 16,
        "timeout": "2h",
        "params": {"region": {"default": "eu", "type": "string", "enum": ["eu", "us"]}},
        "notify": [
            {"events": ["TaskFailed"], **to, "tasks": ["outer-inner-first"]},
            {"events": ["TaskRetrying", "TaskFailed"], **to, "tasks": ["last"]},
        ],
        "defaults": {"image": "tasks:1"},
        "groups": [{"name": "outer"}, {"name": "outer.inner"}],
        "tasks": [
            {
                "name": "outer-inner-first",
                "group": "outer.inner",
                "bash": f"{LENIENT}echo x",
                "skipExitCodes": [99],
                "dependsOnPast": True,
                "pool": "big-db",
                "poolSlots": 2,
                "priority": 2,
                "retries": 2,
                "retryDelay": "5m",
            },
            {
                "name": "last",
                "dependsOn": ["outer-inner-first"],
                "bash": f"{LENIENT}echo y",
                "skipExitCodes": [99],
                "timeout": "5m",
            },
        ],
    }
    assert [(each["metadata"], each["spec"]) for each in imported.manifests if each["kind"] == "Pool"] == [
        ({"name": "big-db"}, {"slots": 6})
    ]


def test_dates_in_templates_stay_in_utc(imported):
    spec = imported.spec("schedule_cron")
    assert (spec["timezone"], spec["templateTimezone"]) == ("America/New_York", "UTC")


def test_pod(imported):
    assert imported.dags["pod"]["notes"] == []
    assert imported.tasks("pod")["pod"] == {
        "name": "pod",
        "image": "example/job:{{ ds_nodash }}",
        "command": ["job"],
        "args": ["--day", "{{ ds }}"],
        "env": {"MODE": "full"},
        "secretEnv": {"TOKEN": {"secret": "api", "key": "token"}},
        "mounts": [{"path": "/keys", "secret": "keys", "readOnly": True}],
        "resources": {"limits": {"memory": "1Gi"}},
        "serviceAccountName": "jobs",
        "skipExitCodes": [7],
        "podTemplate": {
            "spec": {
                "nodeSelector": {"disk": "ssd"},
                "volumes": [{"name": "scratch", "emptyDir": {}}],
                "containers": [{"name": "main", "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}],
            }
        },
    }


POKING = {"mode": "poke", "interval": "1m"}
WAITS = {
    "s3": {
        "object": {"url": "s3://lake/{{ ds }}/_SUCCESS", "connection": "aws-default"},
        "mode": "reschedule",
        "interval": "1m",
        "timeout": "1h",
    },
    "http": {"http": {"url": "ready?day={{ ds }}", "connection": "orders-api"}, **POKING},
    "sql": {
        "sql": {"connection": "warehouse", "query": "SELECT 1 FROM loads WHERE day = %s", "parameters": ["{{ ds }}"]},
        **POKING,
    },
    "moment": {"until": "{{ ds }}T06:00:00+00:00"},
    "clock": {"until": "{{ data_interval_end.in_timezone('UTC') | ds }} 06:30:00"},
    "group": {"workflow": {"name": "settings", "task": "outer.inner", "offset": "1h"}},
}


@pytest.mark.parametrize("name", WAITS)
def test_sensor(imported, name):
    assert imported.tasks("sensors")[name] == {"name": name, "wait": {"timeout": "7d", **WAITS[name]}}


def test_only_inexact_sensors_are_reported(imported):
    assert [task for task, _ in imported.notes("sensors", "difference")] == ["http", "clock"]


def test_a_triggered_workflow_declares_what_it_is_sent(imported):
    start = imported.tasks("parent")["start"]
    assert start["run"] == {"workflow": "the-child", "params": {"day": "{{ ds }}", "limit": 5}, "wait": True}
    assert start["when"] == "is_latest or trigger == 'manual'"
    assert imported.workflows["The_Child"]["metadata"] == {"name": "the-child"}
    assert imported.spec("The_Child")["params"] == {"day": {"optional": True}, "limit": {"optional": True}}


def test_conf_variables_assets_and_mapping(imported):
    spec, tasks = imported.spec("The_Child"), imported.tasks("The_Child")
    assert spec["schedule"] == {"datasets": {"all": ["a"], "any": ["b", "c"], "mode": "Batch"}}
    assert spec["varsFrom"] == ["airflow-variables"]
    assert tasks["conf"]["bash"].endswith(
        "{{ ('today' if params['day'] is none else params['day']) }} {{ vars.bucket }}"
    )
    assert (tasks["each"]["forEach"], tasks["each"]["bash"]) == (["echo 1", "echo 2"], LENIENT + "{{ item | raw }}")
    assert tasks["each"]["parallelism"] == 1


def test_a_child_run_gets_its_conf_and_context(installed, imported):
    ended = installed.tidemill(
        "test", imported.file("caller", "called"), "--logical-date", installed.date, "-o", "json"
    )
    runs = {run["spec"]["workflow"]: run["status"] for run in json.loads(ended.stdout)["items"]}
    tasks = runs["called"]["tasks"]
    assert tasks["describe"]["output"] == ["it's 2024-03-05", "absent", 2, 1]
    assert [each["output"] for each in tasks["doubled"]["instances"].values()] == [2, 4]
    assert [each["output"] for each in tasks["pair"]["instances"].values()] == ["a/1", "a/2", "b/1", "b/2"]
    assert [tasks[name]["phase"] for name in ("fixed", "astray", "anyway")] == ["Succeeded", "Failed", "Succeeded"]
    assert runs["caller"]["phase"] == "Succeeded"

"""What each of Airflow's operators and settings becomes."""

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
    assert [task.pop("mounts") for task in spec["tasks"]] == 2 * [
        [{"path": str(installed.incoming), "claim": "shared"}]
    ]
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
        ({"name": "big-db"}, {"slots": 6}),
        ({"name": "limited-one"}, {"slots": 1}),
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


def test_a_pod_keeps_its_api_token(imported):
    with_token = {"spec": {"automountServiceAccountToken": True}}
    tasks = imported.tasks("pods")
    assert (tasks["usual"]["image"], tasks["usual"]["podTemplate"]) == ("job:1", with_token)
    assert (tasks["returns"]["airflow"], tasks["returns"]["podTemplate"]) == ({}, with_token)


def test_a_pod_for_another_cluster_is_left_to_airflow(imported):
    native = [name for name, task in imported.tasks("pods").items() if "airflow" not in task]
    assert native == ["usual", "composer"]
    assert ("by_file", "the kubeconfig /keys/gpus in the task's pod") in imported.notes("pods", "to provide")


WAITS = {
    "moment": {"until": "{{ ds }}T06:00:00+00:00"},
    "group": {"workflow": {"name": "settings", "task": "outer.inner", "offset": "-144h"}},
}


@pytest.mark.parametrize("name", WAITS)
def test_sensor(imported, name):
    assert imported.tasks("sensors")[name] == {"name": name, "wait": {"timeout": "7d", **WAITS[name]}}


def test_airflow_runs_the_sensors_that_use_its_connections(imported):
    assert [name for name, task in imported.tasks("sensors").items() if "airflow" in task] == [
        *("s3", "http", "sql", "clock")
    ]
    assert imported.dags["sensors"]["result"] == "converted"
    assert ("http", "the connection Orders_API") in imported.notes("sensors", "to provide")


def test_what_has_no_exact_native_form_falls_back_to_airflow(imported):
    spec, tasks = imported.spec("falls_back"), imported.tasks("falls_back")
    assert imported.dags["falls_back"]["result"] == "converted"
    assert spec["airflow"] == {
        "dag": "falls_back",
        "file": "dags/other/awkward.py",
        "dagsFolder": "dags",
        "taskIds": {"is-plain": "is.plain"},
    }
    assert [name for name, task in tasks.items() if "airflow" not in task] == ["is-plain"]
    assert (tasks["hook"]["airflow"], tasks["no-home"]["airflow"]) == ({}, {"task": "no.home"})


def test_a_native_task_keeps_its_callbacks(imported):
    tasks = imported.tasks("alerts")
    assert imported.spec("alerts")["airflow"]["callbacks"] == ["failure"]
    assert ("bash" in tasks["task"], tasks["task"]["airflowCallbacks"]) == (True, ["failure"])
    assert "airflowCallbacks" not in tasks["end"]
    assert tasks["airflow-callbacks"]["when"] == "false"


def test_a_limit_across_runs_and_a_pod_override(imported):
    task = imported.tasks("limited")["one"]
    assert imported.dags["limited"]["result"] == "converted"
    assert (task["pool"], task["image"]) == ("limited-one", "big:1")
    assert task["podTemplate"] == {
        "spec": {"containers": [{"name": "main", "resources": {"limits": {"memory": "8Gi"}}}]}
    }


def test_a_triggered_workflow_declares_what_it_is_sent(imported):
    start = imported.tasks("parent")["start"]
    assert start["run"] == {"workflow": "the-child", "params": {"day": "{{ ds }}", "limit": 5}, "wait": True}
    assert start["when"] == "is_latest or trigger == 'manual'"
    assert imported.workflows["The_Child"]["metadata"] == {"name": "the-child"}
    assert imported.spec("The_Child")["params"] == {"day": {"optional": True}, "limit": {"optional": True}}


def test_conf_variables_assets_and_mapping(imported):
    spec, tasks = imported.spec("The_Child"), imported.tasks("The_Child")
    assert spec["schedule"] == {"datasets": {"all": ["a"], "any": ["b", "c"], "mode": "Batch"}}
    assert tasks["conf"]["airflow"] == {}
    assert ("conf", "the Variable bucket") in imported.notes("The_Child", "to provide")
    assert (tasks["each"]["forEach"], tasks["each"]["bash"]) == (["echo 1", "echo 2"], LENIENT + "{{ item | raw }}")
    assert tasks["each"]["parallelism"] == 1


def test_a_child_run_gets_its_conf_and_is_found_by_execution_date_fn(installed, imported):
    runs = installed.test(imported.file("caller", "called"))
    assert runs["called"]["tasks"]["describe"]["output"] == {
        "return_value": {"sent": "it's 2024-03-05", "word": "1.10"}
    }
    tasks = runs["caller"]["tasks"]
    assert tasks["wait-dates"]["output"] == {"return_value": [installed.date]}
    assert (tasks["wait"]["count"], runs["caller"]["phase"]) == (2, "Succeeded")


@pytest.mark.parametrize("installed", [pytest.param(2, marks=pytest.mark.xdist_group("2"))], indirect=True)
def test_a_subdag_runs_with_its_parents_interval(installed, imported):
    assert "schedule" not in imported.spec("outer.inner")
    runs = installed.test(imported.file("outer", "outer.inner"))
    assert runs["outer-inner"]["tasks"]["until"]["output"] == {"return_value": "2024-03-05 00:00:00+00:00"}
    assert runs["outer"]["phase"] == "Succeeded"

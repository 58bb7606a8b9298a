"""The `airflow` action in a spec, and the Job that it gives."""

import json
from datetime import UTC, datetime

import pytest

from tidemill.engine.cluster.pod_secrets import reportable
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.manifests.preview import preview_job

DAG = {"file": "/dags/orders.py", "dag": "orders"}
NATIVE = {"name": "b", "shell": "true"}


def plan_of(*tasks, **spec):
    return compile_workflow({"defaults": {"image": "airflow"}, "tasks": list(tasks), **spec})


def pod_of(task, **spec):
    plan = plan_of({"name": "a", "airflow": {}, **task}, **{"airflow": DAG, **spec})
    job = preview_job(plan, "a", {"workflow": "w"}, "team", datetime(2024, 3, 5, tzinfo=UTC), {})
    pod = job["spec"]["template"]["spec"]
    return pod, {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}


@pytest.mark.parametrize(
    ("task", "airflow", "problem"),
    [
        ({"airflow": {}}, {"dag": "d"}, 'spec.tasks[0].airflow: in task "a", there is no file'),
        ({"airflow": {"file": "d.py"}}, None, "there is no dag"),
        ({"airflow": {"file": "dags/../../d.py"}}, DAG, "spec.tasks[0].airflow.file"),
        ({"airflow": {}}, DAG | {"pluginsFolder": "../plugins"}, "spec.airflow.pluginsFolder"),
        ({"airflow": {}, "shell": "true"}, DAG, "it has shell and airflow"),
        ({"airflow": {}}, DAG | {"taskIds": {"aa": "x"}}, "spec.airflow.taskIds.aa: there is no such task"),
        ({"shell": "true"}, DAG | {"callbacks": ["failure"]}, "spec.airflow.callbacks: callbacks run in the pod"),
        ({"shell": "true", "airflowCallbacks": ["retry"]}, DAG, "spec.tasks[0].airflowCallbacks"),
        ({"airflow": DAG, "airflowCallbacks": ["retry"]}, None, "callbacks need the file and the dag"),
    ],
)
def test_a_mistake_is_named_with_its_place(task, airflow, problem):
    with pytest.raises(Invalid) as refusal:
        plan_of({"name": "a", **task}, airflow=airflow)
    assert problem in str(refusal.value)


def test_a_tasks_own_fields_win_over_those_of_the_dag():
    _, variables = pod_of({"airflow": {"dag": "$(HOME)", "task": "g.a"}}, airflow=DAG | {"pluginsFolder": "/plugins"})
    expected = {"file": "/dags/orders.py", "dag": "$$(HOME)", "task": "g.a", "pluginsFolder": "/plugins"}
    assert json.loads(variables["TIDEMILL_AIRFLOW"]).items() >= expected.items()


def test_any_output_may_be_pulled_so_none_may_be_lost():
    assert plan_of({"name": "a", "airflow": {}}, NATIVE, airflow=DAG).outputs_read == {"a", "b"}


def test_only_a_secret_that_is_named_must_exist():
    pod, _ = pod_of({}, airflow=DAG | {"connections": "ours"})
    assert [each["secret"] for each in pod["volumes"] if "secret" in each] == [
        {"secretName": "airflow-variables", "optional": True},
        {"secretName": "ours", "optional": False},
    ]


@pytest.mark.parametrize(("task", "masked"), [({}, ""), ({"secretEnv": {"A": {"secret": "s", "key": "k"}}}, "A")])
def test_variables_are_not_masked_whole_and_a_crash_still_shows_its_log(task, masked):
    pod, variables = pod_of(task)
    assert variables["TIDEMILL_SECRETS"] == masked
    assert reportable("No module named orders", "main", pod) == "No module named orders"

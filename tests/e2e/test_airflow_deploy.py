"""`tidemill deploy` on a folder of DAGs, as an author with the role `edit` uses it."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from dev import airflow
from dev.index import downloaded_wheels, index_secret, package_index, python_of_pods
from dev.shell import ROOT
from tests.e2e.servers import host_address
from tests.e2e.test_deploy import actions
from tests.projects import edit, write
from tidemill.api.names import SUSPENDED_ANNOTATION
from tidemill.api.times import format_time

PASSWORD = "s3cret-of-the-shop"
DAGS = """
    from datetime import datetime, timedelta

    from airflow import DAG
    from airflow.operators.bash import BashOperator
    from airflow.sensors.external_task import ExternalTaskSensor

    common = {{"schedule": "@daily", "start_date": datetime(2020, 1, 1), "end_date": datetime.fromisoformat("{end}")}}
    with DAG("Loads", catchup=False, max_active_runs=1, **common):
        BashOperator(task_id="load", bash_command="echo {{{{ ds }}}}", depends_on_past=True, pool="db")
    with DAG("reports", catchup=True, **common):
        ExternalTaskSensor(
            task_id="wait", external_dag_id="Loads", external_task_id="load", execution_delta=timedelta(days=1)
        )
    with DAG("forgotten", catchup=True, **common):
        BashOperator(task_id="load", bash_command="true")
    """


@pytest.fixture
def python(monkeypatch, tmp_path):
    """The option that names an Airflow on this machine."""
    for name, value in airflow.environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    return lambda major: f"--python={airflow.require(major) / 'python'}"


def suspended(ns):
    workflows = (each["metadata"] for each in ns.list("workflows"))
    return sorted(each["name"] for each in workflows if SUSPENDED_ANNOTATION in each["annotations"])


def test_the_example_gets_airflow_from_its_requirements_and_its_values_from_secrets(ns, deploy, python, tmp_path):
    project = shutil.copytree(ROOT / "examples/airflow", tmp_path / "shop")
    edit(project / "connections.json", '"host"', f'"password": "{PASSWORD}", "host"')
    (project / "airflow.cfg").write_text("[core]\nfernet_key = x\n")
    exports = [f"--{kind}={project / kind}.json" for kind in ("variables", "connections")]
    wheels = downloaded_wheels((project / "requirements.txt").read_text().split(), python_of_pods(ns))
    with package_index(host_address(), wheels) as index:
        ns.apply(index_secret(index.url_with_login))
        tried = deploy(project / "dags", python(3), *exports, "--dry-run")
        assert "added    Secret airflow-connections: shop" in tried.stdout
        assert not ns.find("secret", "airflow-connections")
        first = deploy(project / "dags", python(3), *exports)
    run = ns.start("daily-orders", logicalDate="2024-03-05")

    # The exports are told from the other files without being named again, so the code stays the same.
    (project / "connections.json").rename(project / "dags/prod.json")
    again = deploy(project / "dags", python(3), "-o", "json")
    assert actions(again) == {"daily-orders": "unchanged"}
    assert "Left out dags/prod.json, variables.json" in again.stderr and "airflow.cfg" in again.stderr

    tasks = ns.finished(run, timeout=600)["status"]["tasks"]
    assert tasks["report"].get("output") == {"return_value": "2024-03-05: 17.49 EUR"}
    said = [text for each in (tried, first) for text in (each.stdout, each.stderr)]
    said += [json.dumps(ns.list("workflows") + ns.list("jobs")), ns.logs(run, "orders")]
    assert not [text for text in said if PASSWORD in text or "EUR" in text]
    assert suspended(ns) == ["daily-orders"]


def test_taking_over_repeats_and_misses_nothing(ns, deploy, python, tmp_path):
    last = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
    days = [last - timedelta(days=back) for back in (3, 2, 1, 0)]
    project = write(
        tmp_path / "team", {"dags/all.py": DAGS.format(end=last.isoformat()), "dags/broken.py": "import airflow.dag"}
    )
    dags, runs = project / "dags", tmp_path / "runs.json"

    first = deploy(dags, python(2), "--pool=db=3", code=1)
    assert "dags/broken.py:1: not loaded: ModuleNotFoundError" in first.stderr
    assert suspended(ns) == ["forgotten", "loads", "reports"]

    (dags / "broken.py").unlink()
    listed = [
        [
            {
                "dag_id": dag,
                "run_id": f"scheduled__{day.isoformat()}",
                "state": "success",
                "execution_date": day.isoformat(),
            }
            for day in ran
        ]
        for dag, ran in (("Loads", days[:2]), ("reports", days[:1]))
    ]
    runs.write_text("\n".join(map(json.dumps, listed)))
    taken = deploy(dags, python(2), f"--airflow-runs={runs}", "--resume")
    assert f"loads goes on from {format_time(days[2])}, with 2 runs due." in taken.stderr
    assert "Airflow's runs of forgotten were not listed" in taken.stderr

    def succeeded():
        done = [each for each in ns.list("workflowruns") if each["status"]["phase"] == "Succeeded"]
        return len(done) >= 5 and sorted((each["spec"]["workflow"], each["status"]["logicalDate"]) for each in done)

    expected = [(name, format_time(day)) for name, own in (("loads", days[2:]), ("reports", days[1:])) for day in own]
    assert ns.wait(succeeded, "the intervals after Airflow's to run") == expected

    ns.tidemill("suspend", "reports")
    assert set(actions(deploy(dags, python(2), "--prune", "-o", "json")).values()) == {"unchanged"}
    assert suspended(ns) == ["forgotten", "reports"]
    assert ns.get("pool", "db")["spec"]["slots"] == 3
    assert len(ns.list("workflowruns")) == 5

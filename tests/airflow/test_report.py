"""Nothing is dropped silently, nothing secret is written, and what is called converted passes `lint`."""

import json
import os
import re
import shutil
from pathlib import Path

import yaml

from dev import shell

VARIABLES = Path(__file__).parent / "dags/variables"
# What Airflow's examples show, and Tidemill lacks.
LACKING = re.compile(
    "Partition|Alias|asset_state_store|inlet_events|AssetEventSensor|nests too deep|AfterWorkday"
    "|repeats|HITL|Approval|request_input"
)


def lint(installed, file):
    ended = installed.tidemill("lint", file, "-o", "json")
    return ended.returncode, [
        each["place"] for each in json.loads(ended.stdout)["problems"] if each["severity"] == "error"
    ]


def test_what_cannot_work_fails_lint_and_the_command(installed, imported):
    assert dict(imported.notes("cannot_work", "needs work")) == {
        "database": "DagRun.find (helpers.py:16) needs Airflow's database, and there is none",
        "sensor": "Impatient has its own poke and needs Airflow's database; write it as `wait.workflow`",
        "unmounted": "it would see only the disk of its own pod; give --mount /landing=CLAIM",
        "read": "it uses /tmp/export.csv, which write leaves on its own pod's disk; give --mount /tmp=CLAIM",
    }
    assert imported.code == 1
    places = [f"spec.tasks[{at}].needsWork" for at in (0, 1, 2, 4)]
    assert lint(installed, imported.file("cannot_work")) == (1, places)


def test_settings_without_a_counterpart_are_reported(imported):
    assert imported.dags["unmapped"]["result"] == "converted with a difference"
    assert set(imported.notes("unmapped", "difference")) == {
        ("", "max_consecutive_failed_dag_runs is left out"),
        ("task", "queue is left out"),
        ("task", "run_as_user is left out"),
    }


def test_names_that_clash_need_work(imported):
    assert [imported.dags[name]["result"] for name in ("same_name", "same-name")] == ["needs work"] * 2


def test_a_bad_file_or_dag_harms_only_itself(imported):
    causes = {Path(file).name: cause for file, cause in imported.not_loaded.items()}
    assert causes.keys() == {"broken.py", "crashes.py", "awkward.py (odd)"}
    assert causes["broken.py"] == "ValueError: this file is broken"
    assert causes["crashes.py"] == "Python ended with the code 7 while it loaded the file"
    assert causes["awkward.py (odd)"].startswith("the importer cannot convert this DAG: TypeError")


def test_no_secret_of_the_environment_or_the_database_is_written(imported):
    assert "s3cret" not in imported.text
    assert imported.tasks("reads_environment")["use"]["airflow"] == {}
    assert [text.split()[3] for _, text in imported.notes("reads_environment", "to provide")] == [
        *("SHOP_PASSWORD,", "SHOP_REGION,")
    ]


def test_an_environment_variable_that_is_unset_here_is_named(imported):
    [(_, text)] = imported.notes("misses_environment", "difference")
    assert text.startswith("its file looks for $SHOP_STAGE, unset here")


def test_a_default_or_a_caught_error_is_no_answer(imported):
    assert [text for _, text in imported.notes("guesses", "needs work")] == [
        "it reads the Variable password while it loads; give --variables FILE",
        "it queries Airflow's database while it loads, and there is none",
    ]


def test_each_file_that_shares_a_module_is_told_of_its_variable(installed, tmp_path):
    found = installed.import_json(shutil.copytree(VARIABLES, tmp_path / "dags"))
    assert found.dags == {}
    for name in ("first.py", "second.py"):
        assert found.not_loaded[str(tmp_path / "dags" / name)].startswith("it reads the Variable env while it loads")


def test_given_values_decide_and_reach_only_the_secrets(installed, tmp_path):
    variables, connections = tmp_path / "variables.json", tmp_path / "connections.json"
    variables.write_text(json.dumps({"env": "production", "keys": {"token": "s3cret-t"}, "alerts": "s3cret@shop.test"}))
    connections.write_text(json.dumps({"shop": "http://me:terc3s@localhost"}))
    folder = shutil.copytree(VARIABLES, tmp_path / "dags")
    found = installed.import_json(folder, "--variables", variables, "--connections", connections)
    assert [found.spec(name)["schedule"]["cron"] for name in ("first", "second")] == ["0 0 * * *"] * 2
    assert [found.tasks(name)["load"]["airflow"] for name in ("first", "second")] == [{}, {}]
    assert found.spec("leaky")["params"] == {"token": {"optional": True}, "rows": {"default": 5}}
    assert [found.dags[name]["result"] for name in ("leaky", "passes_on")] == [
        *("converted with a difference", "needs work")
    ]
    assert list(found.not_loaded.values()) == ["ValueError: no DAG for ***"]
    assert [word for word in ("s3cret", "terc3s", "production", "warehouse") if word in found.text] == []


def test_a_file_sensor_passes_over_empty_folders_as_in_airflow(installed, imported):
    path = f"{installed.incoming}/arrive[d]"
    assert imported.tasks("files")["found"]["wait"]["file"] == {"path": path, "ignoreEmptyFolders": True}


def test_airflow_is_found_on_the_path_and_needs_no_database(installed, tmp_path):
    (tmp_path / "airflow").symlink_to(installed.programs / "airflow")
    ended = installed.tidemill(
        *("import-airflow", "dags/runnable/flow.py", "--dags-folder", "/opt/airflow/dags"),
        PATH=os.pathsep.join([str(tmp_path), shell.environment()["PATH"]]),
        AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{tmp_path}/untouched.db",
    )
    assert ended.returncode == 0, ended.stderr
    specs = {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(ended.stdout)}
    assert {name: spec["suspend"] for name, spec in specs.items()} == {
        "branching": True,
        "hidden-failure": True,
        "values": True,
    }
    assert specs["values"]["airflow"]["file"] == "/opt/airflow/dags/runnable/flow.py"
    assert "3 DAGs: converted 2, converted with a difference 1, needs work 0." in ended.stderr
    assert not (tmp_path / "untouched.db").exists()


def test_a_python_without_airflow_is_named(tmp_path):
    ended = shell.attempt("tidemill", "import-airflow", tmp_path, "--python", "python")
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr == "Error: python has no Airflow; name the Python that has Airflow with --python\n"


def test_shipped_examples(installed):
    """They are only loaded. The counts are those in docs/from-airflow.md."""
    [package] = installed.programs.parent.glob("lib/*/site-packages/airflow")
    folders = {2: ["example_dags"], 3: ["example_dags", "providers/standard/example_dags"]}[installed.major]
    results = []
    for folder in folders:
        found = installed.import_json(package / folder, "--mount", "/tmp=scratch")
        assert found.not_loaded == {}
        converted = [name for name, each in found.dags.items() if each["result"] != "needs work"]
        assert all("needsWork" in str(found.spec(name)) for name in found.dags.keys() - converted)
        assert not any("needsWork" in str(found.spec(name)) for name in converted)
        for name in found.dags:
            reasons = [text for _, text in found.notes(name, "needs work")]
            results.append("lacking" if any(map(LACKING.search, reasons)) else "needs work" if reasons else "ready")
    row = f"| {len(results)} | {results.count('lacking')} | {results.count('ready')} |"
    assert row in (shell.ROOT / "docs/from-airflow.md").read_text()

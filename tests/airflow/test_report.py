"""Nothing is dropped silently, nothing secret is written, and what is called converted passes `lint`."""

import json
import os
from pathlib import Path

import yaml

from dev import shell


def lint(installed, file):
    ended = installed.tidemill("lint", file, "-o", "json")
    return ended.returncode, [
        each["place"] for each in json.loads(ended.stdout)["problems"] if each["severity"] == "error"
    ]


def test_unconvertible_tasks_fail_lint_and_the_command(installed, imported):
    reasons = dict(imported.notes("unconvertible", "needs work"))
    words = {
        "subclass": "own execute",
        "variable": "Airflow's Variable",
        "changed_global": "uses LIMITS",
        "builtin": "no plain source",
        "connection": '"conn"',
    }
    assert {task: word for task, word in words.items() if word in reasons[task]} == words
    assert "fine" not in reasons
    assert imported.code == 1
    assert lint(installed, imported.file("unconvertible")) == (1, [f"spec.tasks[{at}].needsWork" for at in range(5)])


def test_settings_without_a_counterpart_are_reported(imported):
    assert imported.dags["unmapped"]["result"] == "converted with a difference"
    assert set(imported.notes("unmapped", "difference")) == {
        ("", "on_failure_callback is left out"),
        ("", "max_consecutive_failed_dag_runs is left out"),
        ("task", "queue is left out"),
        ("task", "on_success_callback is left out"),
        ("task", "run_as_user is left out"),
    }


def test_names_that_clash_need_work(imported):
    assert [imported.dags[name]["result"] for name in ("same_name", "same-name")] == ["needs work"] * 2


def test_files_that_do_not_load_are_reported(imported):
    causes = {Path(file).name: cause for file, cause in imported.not_loaded.items()}
    assert causes.keys() == {"broken.py", "reads_connection.py"}
    assert causes["broken.py"] == "ValueError: this file is broken"
    assert "reads no connection" in causes["reads_connection.py"]


def test_no_secret_is_written(imported):
    assert "s3cret" not in imported.text
    assert imported.tasks("reads_secrets")["use"]["bash"].endswith("login {{ vars['password'] }}")
    assert any("Variable password" in text for _, text in imported.notes("reads_secrets", "difference"))
    assert imported.tasks("reads_environment")["use"]["bash"].endswith("-SHOP_PASSWORD eu")
    assert sum("use secretEnv" in text for _, text in imported.notes("reads_environment", "needs work")) == 2


def test_a_file_sensor_passes_over_empty_folders_as_in_airflow(imported):
    assert imported.tasks("files")["found"]["wait"]["file"] == {"path": "/bin/s[h]", "ignoreEmptyFolders": True}


def test_airflow_is_found_on_the_path_and_needs_no_database(installed, tmp_path):
    (tmp_path / "airflow").symlink_to(installed.programs / "airflow")
    ended = installed.tidemill(
        *("import-airflow", "dags/runnable/flow.py", "--mount", "/data=shared"),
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
    assert specs["values"]["tasks"][0]["mounts"] == [{"path": "/data", "claim": "shared"}]
    assert "3 DAGs: converted 1, converted with a difference 2, needs work 0." in ended.stderr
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
        found = installed.import_json(package / folder)
        assert found.not_loaded == {}
        converted = [name for name, each in found.dags.items() if each["result"] != "needs work"]
        assert lint(installed, found.file(*converted)) == (0, [])
        assert all("needsWork" in str(found.spec(name)) for name in found.dags.keys() - converted)
        results += (each["result"] for each in found.dags.values())
    counts = [len(results), *map(results.count, ("converted", "converted with a difference", "needs work"))]
    row = " | ".join(map(str, counts))
    assert f"| {row} |" in (shell.ROOT / "docs/from-airflow.md").read_text()

"""Which folder is the project, which files are DAGs, and what their tasks run in."""

import pytest

from tests.projects import workflow, write
from tidemill.project import definitions
from tidemill.project.airflow.installation import Installation
from tidemill.project.airflow.layout import Layout
from tidemill.project.airflow.options import DagOptions
from tidemill.project.airflow.reading import has_dags
from tidemill.project.errors import ProjectError
from tidemill.project.packages.requirements import requirements_of
from tidemill.project.project import Project
from tidemill.project.tree import walk

DAG = "from airflow import DAG\nraise SystemExit('only Airflow may run this')\n"
HOME = {
    "dags/team/a.py": DAG,
    "plugins/p.py": "",
    "include/a.sql": "",
    "logs/dag_id=a/attempt=1.log": "",
    "notes.md": "",
}
USED = ["dags/team/a.py", "include/a.sql", "plugins/p.py"]
LOADED = {"apache-airflow": "2.11.2", "apache-airflow-providers-http": "6.5.0"}
PINS = ["apache-airflow==2.11.2", "apache-airflow-providers-http==6.5.0"]


@pytest.mark.parametrize("path", [".", "dags", "dags/team", "dags/team/a.py"])
@pytest.mark.parametrize("marked", [False, True])
def test_any_path_in_an_airflow_home_gives_the_same_project(tmp_path, path, marked):
    home = write(tmp_path / "shop", HOME | ({"requirements.txt": ""} if marked else {}))
    project = Project.at(home / path)
    assert has_dags(definitions.read(project), DagOptions())
    layout = Layout.of(project, named=False)
    assert (layout.project.name, layout.project.root, layout.folder) == ("shop", home, home / "dags")
    assert layout.wanted == home / ("dags" if path == "." else path)
    assert list(walk(layout.project).files) == sorted([*USED, *(["notes.md", "requirements.txt"] if marked else [])])


@pytest.mark.parametrize("path", [".", "a.py"])
def test_a_dag_folder_of_another_name_is_the_root(tmp_path, path):
    folder = write(tmp_path / "pipelines", {"a.py": DAG, "sql/a.sql": ""})
    layout = Layout.of(Project.at(folder / path), named=False)
    assert (layout.project.root, list(walk(layout.project).files)) == (folder, ["a.py", "sql/a.sql"])


def test_dags_beside_workflows_are_read_only_when_asked(tmp_path):
    found = definitions.read(Project.at(write(tmp_path / "shop", {"old/a.py": DAG, "a.yaml": workflow("a")})))
    assert not has_dags(found, DagOptions()) and has_dags(found, DagOptions(dags=True))


def installation(tmp_path, files, fields=None, python=None):
    project = Project.at(write(tmp_path / "shop", {"dags/a.py": DAG, **files}))
    return Installation(requirements_of(project), fields or {}, python, is_local=False)


@pytest.mark.parametrize(
    ("requirements", "fields", "packages"),
    [
        ("", {}, PINS),
        ("pandas\napache-airflow-providers-slack\n# apache-airflow", {}, PINS),
        ("apache-airflow-providers-slack", {"image": "ours"}, []),
        ("apache-airflow-providers-slack", {"image": "ours", "packages": ["dbt-core"]}, [*PINS, "dbt-core"]),
        ("", {"image": "ours", "packages": ["dbt-core"]}, ["dbt-core"]),
        ("Apache_Airflow[amazon,http] == 2.10.5", {}, None),
        ("apache-airflow==2.10.5", {"image": "ours"}, []),
        ("apache-airflow==2.10.5", {"image": "python:3.11", "packages": ["dbt-core"]}, ["dbt-core"]),
        ("apache-airflow>=2.9", {"packages": ["dbt-core"]}, [PINS[0], "dbt-core"]),
        ("apache-airflow==2.*", {}, PINS[:1]),
        ("apache-airflow==2.10.5", {"image": "ours", "packages": []}, []),
    ],
)
def test_pods_get_the_airflow_that_loaded_the_dags(tmp_path, requirements, fields, packages):
    assert installation(tmp_path, {"requirements.txt": requirements}, fields).packages(LOADED) == packages


def test_a_lock_gives_the_airflow_of_its_providers(tmp_path):
    files = {"pyproject.toml": '[project]\nname = "shop"\ndependencies = ["apache-airflow-providers-http"]'}
    assert not installation(tmp_path, files).is_installed_here
    locked = installation(tmp_path, {"uv.lock": "version = 1"})
    assert locked.is_installed_here and locked.packages(LOADED) is None


def test_another_major_version_than_the_required_is_refused(tmp_path):
    project = '[project]\nname = "shop"\ndependencies = ["apache-airflow==3.1.0"]'
    with pytest.raises(ProjectError, match=r"requires Airflow 3\.1\.0, but py has 2\.11\.2"):
        installation(tmp_path, {"pyproject.toml": project}, python="py").packages(LOADED)


def test_a_pod_with_its_own_image_gets_none_of_the_defaults(tmp_path):
    tasks = [{"airflow": {}}, {"bash": "dbt run"}, {"image": "theirs", "command": ["x"]}, {"join": True}]
    spec = {"tasks": [dict(each) for each in tasks]}
    installation(tmp_path, {"requirements.txt": "dbt-core"}, {"serviceAccountName": "etl"}).equip(
        spec, PINS, in_image=False
    )
    assert spec["templates"] == {"airflow": {"serviceAccountName": "etl", "packages": PINS}}
    assert spec["tasks"] == [tasks[0] | {"use": "airflow"}, tasks[1] | {"use": "airflow", "code": True}, *tasks[2:]]


def test_options_win_over_the_file_of_defaults(tmp_path):
    text = "image: old\nenv: {ENV: prod}\nmounts: [{path: /data, claim: old}, {path: /keys, secret: keys}]\n"
    root = write(tmp_path, {"tidemill-defaults.yaml": text})
    assert DagOptions(image="new", claims={"/data": "new"}).task_fields(root) == {
        "image": "new",
        "env": {"ENV": "prod"},
        "mounts": [{"path": "/data", "claim": "new"}, {"path": "/keys", "secret": "keys"}],
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("image: a\nretries: 3", "yaml:2: retries cannot be set here"),
        ("image: a\nenv: {N: 1.10}", "yaml:2: env"),
        ("- image: a", "should be one map"),
    ],
)
def test_a_mistake_in_the_defaults_is_named_with_its_line(tmp_path, text, said):
    with pytest.raises(ProjectError, match=said):
        DagOptions().task_fields(write(tmp_path, {"tidemill-defaults.yaml": text}))

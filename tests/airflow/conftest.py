import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from dev import airflow, shell
from tidemill.sdk.manifests import to_yaml

HERE = Path(__file__).parent
# Between two ticks, where both take the last complete interval.
DATE = "2024-03-05T10:00:00+00:00"
RUNNABLE = [
    *("Bash_Chain", "producer", "consumer", "files", "follower", "around_a_wait"),
    *("branching", "hidden_failure", "values"),
]


@dataclass
class Installed:
    """One version of Airflow, with a database that holds secrets, after it has run the runnable DAGs."""

    major: int
    programs: Path
    folder: Path
    incoming: Path
    date: str = DATE

    @property
    def environment(self):
        return airflow.environment(self.folder / "home") | {
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.folder / "dags/runnable"),
            "AIRFLOW_CONN_FS_DEFAULT": "fs://",
            "AIRFLOW_CONN_DB": "postgres://me:s3cret-environment@localhost",
            "SHOP_PASSWORD": "s3cret-password",
            "SHOP_URL": "https://me:s3cret-login@localhost",
            "SHOP_REGION": "eu",
            "SHOP_INCOMING": str(self.incoming),
        }

    def tidemill(self, *words, **env):
        return shell.attempt("tidemill", *words, env=self.environment | env, cwd=self.folder)

    def test(self, manifests, *words):
        """The status of each workflow's run under `tidemill test`."""
        incoming, python = self.incoming, self.programs / "python"
        options = ["--python", python, "--mount", f"{incoming}={incoming}", "--logical-date", self.date, "-o", "json"]
        ended = self.tidemill("test", manifests, *options, *words)
        assert ended.stdout, ended.stderr
        return {run["spec"]["workflow"]: run["status"] for run in json.loads(ended.stdout)["items"]}

    def import_json(self, path, *words):
        ended = self.tidemill("import-airflow", path, "--python", self.programs / "python", "-o", "json", *words)
        assert ended.stdout, ended.stderr
        return Import(ended.returncode, ended.stdout, self.folder)

    @cached_property
    def answers(self):
        result, schedules = self.folder / "answers.json", HERE / "dags/loaded_only/schedules.py"
        words = [self.programs / "python", HERE / "ask_airflow.py", result, schedules, DATE, *RUNNABLE]
        shell.run(*words, env=self.environment, cwd=self.folder)
        return json.loads(result.read_text())


class Import:
    def __init__(self, code, text, folder):
        self.code, self.text, self.folder = code, text, folder
        data = json.loads(text)
        self.manifests, self.not_loaded = data["manifests"], data["notLoaded"]
        self.dags = {each["dag"]: each for each in data["dags"]}
        workflows = [each for each in self.manifests if each["kind"] == "Workflow"]
        self.workflows = dict(zip(self.dags, workflows, strict=True))

    def spec(self, dag):
        return self.workflows[dag]["spec"]

    def tasks(self, dag):
        return {task["name"]: task for task in self.spec(dag)["tasks"]}

    def notes(self, dag, level):
        return [(each["task"], each["text"]) for each in self.dags[dag]["notes"] if each["level"] == level]

    def file(self, *dags):
        """Their manifests, with every Dataset and Pool."""
        path = self.folder / "manifests.yaml"
        shared = [each for each in self.manifests if each["kind"] != "Workflow"]
        path.write_text(to_yaml([*shared, *(self.workflows[dag] for dag in dags)]))
        return str(path)

    def runnable(self):
        return self.file(*RUNNABLE)


@pytest.fixture(
    scope="session", params=[pytest.param(each, marks=pytest.mark.xdist_group(str(each))) for each in (3, 2)]
)
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"airflow{request.param}")
    for source, target in ((f"airflow{request.param}", "runnable"), ("both", "runnable"), ("loaded_only", "other")):
        shutil.copytree(HERE / "dags" / source, folder / "dags" / target, dirs_exist_ok=True)
    (folder / "pyproject.toml").touch()
    (folder / ".tidemillignore").write_text("home/\n")
    found = Installed(request.param, airflow.require(request.param), folder, tmp_path_factory.mktemp("incoming"))
    (found.incoming / "arrived").touch()
    assert found.answers
    return found


@pytest.fixture(scope="session")
def imported(installed):
    mount = f"{installed.incoming}=shared"
    return installed.import_json("dags", "--image", "tasks:1", "--pool", "Big_DB=6", "--mount", mount)

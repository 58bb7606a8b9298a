"""Finding a project's workflows."""

import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import tidemill
from tests.projects import REAL_CODE, dataset, workflow, write
from tidemill.cli.main import main
from tidemill.project import definitions, pinning
from tidemill.project.project import Project
from tidemill.runner import sdk_in_pod

NEVER = "\nraise SystemExit('it ran')\n"
FACTORY = """
    from tidemill import Workflow, join
    def make(name):
        with Workflow(name): join("a")
    class Builder:
        def add(self, name): make(name)
    builder = Builder()
    """


def flow(name, head=""):
    return f"from tidemill import *\n{head}\nwith Workflow({name!r}): join('a')\n"


def build(folder, files):
    result = CliRunner().invoke(main, ["build", str(write(folder, files))])
    return sorted(each["metadata"]["name"] for each in yaml.safe_load_all(result.stdout)), result.stderr


def test_lint_names_the_python_that_it_leaves_unread(tmp_path):
    write(tmp_path, {"a.yaml": workflow("a"), "b.py": flow("b") + NEVER, "c.py": flow("c"), "test_d.py": flow("d")})
    result = CliRunner().invoke(main, ["lint", str(tmp_path), str(tmp_path / "c.py")])
    unread, checked = result.stderr.splitlines()
    assert unread.split()[3].endswith("b.py:")
    assert checked == "Checked 2 objects: no errors."


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["--run", "a"], "-p city: is required"), (["-p", "city=x"], "give --run too"), (["--run", "b"], "no workflow")],
)
def test_deploy_checks_its_run_before_it_calls_the_cluster(tmp_path, words, complaint):
    write(tmp_path, {"a.py": flow("a").replace("'a'):", "'a', params={'city': {}}):")})
    result = CliRunner().invoke(main, ["deploy", str(tmp_path), *words], env={"KUBECONFIG": str(tmp_path / "none")})
    assert (result.exit_code, complaint in result.stderr) == (2, True)


def test_only_the_files_that_create_workflows_run(tmp_path):
    unrelated = {
        "setup.py": "import tidemill" + NEVER,
        "tests/test_a.py": flow("no") + NEVER,
        "tests/fixture.yaml": workflow("a"),
        "scripts/drop.py": NEVER,
        "scripts/debug.py": "import a\nfrom multiprocessing import Pool\nPool" + NEVER,
        "scripts/old.py": "print 'tidemill'",
        "ignored/b.py": flow("no"),
        ".gitignore": "ignored",
        "mkdocs.yml": "x: !!python/name:a.b\n\t{{",
        "chart/templates/a.yaml": "apiVersion: {{ .Values.version }}\n{{- end }}",
        "argo.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nx: {{a}}",
        "data.json": '{"kind": "Dataset"}',
    }
    assert build(tmp_path, {"a.py": flow("a"), "deep/b.yml": workflow("b"), **unrelated}) == (["a", "b"], "")


@pytest.mark.parametrize(
    "source",
    [
        "from lib.factory import make\nfor name in ['w']: make(name)",
        "from lib.factory import make as other\nother('w')",
        "from lib import factory\nfactory.make('w')",
        "import lib.factory\nlib.factory.make('w')",
        "from lib import (\n    make,\n)\nmake('w')",
        "from lib.factory import *\nbuilder.add('w')",
        "import tidemill as tm\n@tm.Workflow('w')\ndef w(): tm.join('a')",
        "from lib import make\ndef main(): make('w')\nmain()",
        "# tidemill: workflows\n__import__('lib').make('w')",
    ],
)
def test_a_workflow_is_found_however_it_is_made(tmp_path, source):
    files = {"lib/__init__.py": "from .factory import make", "lib/factory.py": FACTORY, "my flows/1-w.py": source}
    assert build(tmp_path, files) == (["w"], "")


def test_what_might_be_a_workflow_is_named_if_it_is_not_read(tmp_path):
    guarded = "from tidemill import *\nif __name__ == '__main__':\n  Workflow('no')"
    files = {
        "a.py": flow("a"),
        "ab_test.py": flow("no"),
        "b.py": guarded,
        "sub/pyproject.toml": "",
        "sub/c.py": flow("c"),
    }
    names, notes = build(tmp_path, files)
    assert names == ["a"] and "Did not read ab_test.py, b.py, sub/c.py" in notes


def test_a_module_gives_its_objects_once_and_each_folder_has_its_own(tmp_path):
    files = {
        "shared.py": flow("shared", "Dataset('d')"),
        "d.yaml": dataset("d"),
        "x/names.py": "NAME = 'x'",
        "y/names.py": "NAME = 'y'",
        "x/json.py": flow("json"),
        "y/other.py": flow("other", "import flow, y.flow"),
    }
    files |= {
        f"{each}/flow.py": flow("").replace("''", "NAME").replace("*", "*\nimport shared\nfrom names import NAME")
        for each in "xy"
    }
    assert build(tmp_path, files) == (["d", "json", "other", "shared", "x", "y"], "")
    assert not {"names", "shared", "flow"} & sys.modules.keys() and not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b.yaml": workflow("a")}, 'a.py:3 also defines the Workflow "a"'),
        ({"b.py": flow("a")}, 'also defines the Workflow "a"'),
        ({"b.yaml": dataset("d"), "c.yaml": dataset("d", "{uri: x}")}, 'also defines the Dataset "d"'),
        ({"b.py": flow("b") + "def ("}, "b.py:4: not valid Python"),
        ({"b.py": flow("b").replace("tidemill", "Tidemil")}, "No module named 'Tidemil'"),
        ({"b.py": "\0".join(flow("b"))}, "null bytes"),
        ({"b.yaml": workflow("b", "{")}, "not valid YAML"),
        ({"b.yaml": workflow("b").replace("tidemill", "tidemil")}, "should be tidemill.dev/v1"),
        (REAL_CODE, "flows/orders.py:16: order uses AMOUNT, Order from outside itself"),
    ],
)
def test_one_mistake_keeps_all_from_being_built(tmp_path, files, message):
    names, notes = build(tmp_path, {"a.py": flow("a"), **files})
    assert not names and message in notes


def test_a_file_may_change_the_path_and_the_working_folder(tmp_path):
    head = "import os, sys\nsys.path += ['lib/../lib', '../common']\nimport inside, outside\nos.chdir('/')"
    source = f"from tidemill import *\n{head}\nwith Workflow('a'): task(inside.f)()"
    write(tmp_path, {"common/outside.py": "", "p/lib/inside.py": "N = 1\ndef f(): return N", "p/a.py": source})
    project, before = Project.at(tmp_path / "p"), (Path.cwd(), list(sys.path))
    found = definitions.read(project)
    assert (Path.cwd(), sys.path) == before and found.manifests[0].programs[0].startswith("# lib/inside.py:2\n")
    (remark,) = pinning.remarks(project, found, pinning.code_of(project, found))
    assert f"cannot import {tmp_path}/common/outside.py" in remark


def test_a_pod_has_every_name_of_the_sdk():
    assert set(sdk_in_pod.__all__) == set(tidemill.__all__) <= set(vars(sdk_in_pod))


def test_init_overwrites_nothing(tmp_path):
    write(tmp_path, {".gitignore": "mine"})
    assert CliRunner().invoke(main, ["init", str(tmp_path)]).exit_code == 0
    write(tmp_path, {"sales.py": "mine"}).joinpath("workflow.py").unlink()
    assert "sales.py" in CliRunner().invoke(main, ["init", str(tmp_path)]).stderr
    assert (tmp_path / ".gitignore").read_text() == (tmp_path / "sales.py").read_text() == "mine"
    assert not (tmp_path / "workflow.py").exists()

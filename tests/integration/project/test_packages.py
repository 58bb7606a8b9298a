"""What a project's files make uv install, against an index on loopback."""

import codecs
import hashlib
import json
import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from dev.index import PASSWORD, USER, make_wheel, package_index
from tidemill.project.errors import ProjectError
from tidemill.project.packages.local import local_environment
from tidemill.project.packages.recipe import INSTALLER_FILE, Recipe, needs_of
from tidemill.project.packages.requirements import find_requirements, refuse_passwords
from tidemill.project.project import Project
from tidemill.text import error_text

NATIVE = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version in ("1.0", "2.0"):
        make_wheel(folder, "alpha", version, script="alpha")
    make_wheel(folder, "beta", "1.0", "alpha>=2", "gamma; extra == 'more'")
    make_wheel(folder, "gamma", "1.0")
    make_wheel(folder, "hooked", "1.0", files={"hook.pth": "deep\n", "deep/hidden.py": "", "json.py": "1 / 0"})
    make_wheel(folder, "native", "1.0", files={"native-1.0.dist-info/WHEEL": NATIVE})
    return folder


@pytest.fixture(autouse=True)
def index(wheels, tmp_path, monkeypatch):
    with package_index("127.0.0.1", wheels) as index:
        for name in [name for name in os.environ if name.startswith("UV_")]:
            monkeypatch.delenv(name)
        for name, value in index.for_this_machine(tmp_path / "cache").items():
            monkeypatch.setenv(name, value)
        yield index


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    return folder


def pyproject(*dependencies, more=""):
    return f'[project]\nname = "shop"\nversion = "1"\ndependencies = {json.dumps(dependencies)}\n{more}'


def recipe_of(root, files, *packages):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    found = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
    return Recipe(find_requirements(Project.at(root), found), packages)


def install(root, files, *packages):
    return local_environment(recipe_of(root, files, *packages), lambda _: None)


def versions(environment):
    return json.loads((environment / "environment.json").read_text())["packages"]


def refusal(root, files, *packages):
    with pytest.raises(ProjectError) as raised:
        install(root, files, *packages)
    return error_text(raised.value)


def python_in(environment, code):
    variables = {"PYTHONPATH": str(environment), "PATH": f"{environment}/packages/bin"}
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)
    return done.stdout + done.stderr


def lock(root):
    subprocess.run(
        [find_uv_bin(), "lock", "--quiet", "--no-python-downloads", "-p", sys.executable], cwd=root, check=True
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_requirements_as_people_save_them(root, wheels, encoding):
    digest = hashlib.sha256((wheels / "gamma-1.0-py3-none-any.whl").read_bytes()).hexdigest()
    files = {
        "requirements.txt": "# café\r\n-r more\\base.txt  # ours\r\ntidemill==0.2.0\r\n-e .[fast]\r\n",
        "more/base.txt": f"-c pins.txt\r\ngamma==1.0 \\\r\n  --hash=sha256:{digest}\r\nnone; sys_platform == 'win32'",
        "more/pins.txt": "alpha<2\r\nbeta==1.0\r\n",
    }
    saved = {name: text.encode(encoding) for name, text in files.items()}
    own = codecs.BOM_UTF8 + pyproject(more='[project.optional-dependencies]\nfast = ["alpha"]').encode()
    assert versions(install(root, saved | {"pyproject.toml": own})) == {"alpha": "1.0", "gamma": "1.0"}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": pyproject("Tidemill[helper]>=0.2")},
        {"pyproject.toml": "[tool.ruff]\nline-length = 100\n", "requirements.txt": "# nothing\n-e .\n"},
        {
            "requirements.txt": "-e ../tidemill\n-e git+https://git.invalid/a/b.git@1#egg=tidemill\n-c c.txt",
            "c.txt": "a",
        },
        {"requirements.txt": "tidemill @ file:///home/ann/src\ngit+https://git.invalid/a/tidemill.git@v1\n"},
    ],
)
def test_a_project_that_needs_only_tidemill_installs_nothing(root, files):
    assert recipe_of(root, files).requirements.sources == []


def test_only_a_change_of_requirements_installs_again(root, index):
    first = install(root, {"pyproject.toml": pyproject("alpha"), "requirements.txt": "gamma\n", "flows.py": ""})
    index.requests.clear()
    edits = {
        "pyproject.toml": pyproject("alpha", more="[tool.ruff]\n").replace('"1"', '"2"'),
        "requirements.txt": "# why\r\n\r\ngamma  # because\r\n",
        "flows.py": "import alpha",
    }
    assert (install(root, edits), index.requests) == (first, [])
    assert versions(install(root, {"requirements.txt": "alpha<2"})) == {"alpha": "1.0"}


def test_uv_lock_gives_the_versions_unless_it_is_stale(root):
    groups = '[dependency-groups]\ndev = ["hooked"]\n'
    recipe_of(root, {"pyproject.toml": pyproject("alpha<2", more=groups)})
    lock(root)
    assert versions(install(root, {"pyproject.toml": pyproject("alpha", more=groups)})) == {"alpha": "1.0"}
    assert versions(install(root, {}, "gamma")) == {"alpha": "1.0", "gamma": "1.0"}
    assert "run `uv lock`. It lacks gamma" in refusal(root, {"pyproject.toml": pyproject("alpha", "gamma")})
    assert "run `uv lock`" in refusal(root, {"pyproject.toml": pyproject("alpha>1")})


def test_a_tasks_own_version_wins_unless_a_package_needs_another(root):
    files = {"requirements.txt": "alpha==2.0\ngamma\n"}
    assert versions(install(root, files, "alpha==1.0")) == {"alpha": "1.0", "gamma": "1.0"}
    assert versions(install(root, {"requirements.txt": "alpha==1.0"}, "alpha")) == {"alpha": "1.0"}
    assert "beta==1.0 depends on alpha>=2" in refusal(root, {"requirements.txt": "beta"}, "alpha==1.0")


def test_preferred_versions_stay_where_they_fit(root, tmp_path):
    def built(name, requirements):
        (folder := tmp_path / name).mkdir()
        recipe_of(root, {"requirements.txt": requirements}).write(folder, {"alpha": "1.0"})
        subprocess.run([sys.executable, INSTALLER_FILE, find_uv_bin(), "out"], cwd=folder, check=True)
        return versions(folder / "out")

    assert built("kept", "alpha\ngamma") == {"alpha": "1.0", "gamma": "1.0"}
    assert built("moved", "beta[more]") == {"alpha": "2.0", "beta": "1.0", "gamma": "1.0"}


def test_wheels_of_the_project_are_installed_and_count_as_requirements(root):
    make_wheel(root / "vendor", "ours", "1.0")
    make_wheel(root / "links", "linked", "1.0")
    sources = '[tool.uv.sources]\nours = {path = "vendor/ours-1.0-py3-none-any.whl"}\ntidemill = {path = "../mill"}\n'
    files = {"pyproject.toml": pyproject("ours", "tidemill", more=sources), "requirements.txt": "-f links\nlinked\n"}
    assert versions(install(root, files)) == {"linked": "1.0", "ours": "1.0"}
    make_wheel(root / "vendor", "ours", "1.0", "gamma")
    assert "gamma" in versions(install(root, {}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("alpha\nalfa\n", "Because alfa was not found"),
        ("# one\nalpha=>1\n", "no such comparison operator"),
        (f"gamma==1.0 --hash=sha256:{'0' * 64}\n", "Hash mismatch for `gamma==1.0`"),
        ("alpha\n-r ../other.txt\n", "requirements.txt:2 names ../other.txt, which is missing"),
        ("alpha @ file:///opt/conda/work\n", "requirements.txt:1 names /opt/conda/work"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(root, tmp_path, text, expected):
    said = refusal(root, {"requirements.txt": text})
    assert expected in said
    assert PASSWORD not in said
    assert not list(tmp_path.glob("cache/tidemill/environments/*"))


def test_credentials_reach_no_file_of_an_environment(root, index, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    assert "401 Unauthorized" in refusal(root, {"requirements.txt": "alpha"})
    monkeypatch.setenv("TIDEMILL_INDEX_NETRC", f"machine 127.0.0.1 login {USER} password {PASSWORD}")
    monkeypatch.setenv("TOKEN", PASSWORD)
    url = f"http://{USER}:${{TOKEN}}@{index.address}/${{TOKEN}}/gamma-1.0-py3-none-any.whl"
    recipe = recipe_of(root, {"requirements.txt": f"alpha\ngamma @ {url}"})
    refuse_passwords(recipe.requirements.files)
    environment = local_environment(recipe, lambda _: None)
    assert versions(environment) == {"alpha": "2.0", "gamma": "1.0"}
    assert not [path for path in environment.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    said = refusal(root, {"requirements.txt": f"delta @ {url.replace('gamma', 'delta')}"})
    assert "404" in said
    assert PASSWORD not in said
    with pytest.raises(ProjectError, match=r"requirements\.txt has a URL with a password"):
        refuse_passwords(recipe_of(root, {"requirements.txt": f"-i {index.url_with_login}\nalpha"}).requirements.files)


def test_an_environment_acts_like_a_virtual_one(root):
    environment = install(root, {"requirements.txt": "alpha\nhooked"})
    code = "import json, hidden, os, importlib.metadata as m; print(m.version('alpha'), flush=True); os.system('alpha')"
    assert python_in(environment, code) == "2.0\nalpha 2.0\n"
    # The flags of bytecode that no file's time can outdate.
    assert next(environment.glob("packages/alpha/__pycache__/*")).read_bytes()[4] == 1


def test_another_python_is_told_why_it_lacks_compiled_packages(root):
    site = (environment := install(root, {"requirements.txt": "native"})) / "sitecustomize.py"
    assert python_in(environment, "import native") == ""
    site.write_text(site.read_text().replace(f"cpython-{sys.version_info[0]}{sys.version_info[1]}", "cpython-38"))
    said = python_in(environment, "print('started'); import native")
    assert said.startswith("started")
    assert "native was installed for cpython-38" in said


@pytest.mark.parametrize("given", ["--index-url x", "alpha\n--pre", "./vendor", "alpha beta", ""])
def test_a_tasks_package_is_one_requirement(root, given):
    spec = {"code": {"archive": "0" * 64}, "tasks": [{"name": "a", "image": "i", "python": "1", "packages": [given]}]}
    with pytest.raises(ProjectError, match="not one requirement"):
        list(needs_of(spec, recipe_of(root, {}).requirements))


# A build backend with no requirements, which hands over the wheel that lies beside it.
BACKEND = """
import glob, shutil, os
def build_wheel(folder, *_, **__):
    return os.path.basename(shutil.copy(glob.glob("*.whl")[0], folder))
build_editable = build_wheel
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_member_of_the_workspace_is_installed(root, is_locked):
    make_wheel(root / "libs/common", "common", "1", "gamma")
    workspace = '[tool.uv]\nworkspace.members = ["libs/*"]\nsources.common.workspace = true\n'
    files = {
        "pyproject.toml": pyproject("common", more=workspace),
        "libs/common/pyproject.toml": pyproject("gamma", more=BUILD_SYSTEM).replace("shop", "common"),
        "libs/common/backend.py": BACKEND,
    }
    recipe_of(root, files)
    if is_locked:
        lock(root)
    assert versions(install(root, {})) == {"common": "1", "gamma": "1.0"}


def test_the_build_backend_tells_dynamic_dependencies(root):
    make_wheel(root, "shop", "1", "gamma", "tidemill")
    text = f'[project]\nname = "shop"\nversion = "1"\ndynamic = ["dependencies"]\n{BUILD_SYSTEM}'
    assert versions(install(root, {"pyproject.toml": text, "backend.py": BACKEND})) == {"gamma": "1.0"}


def test_a_locked_package_comes_from_its_own_index(root, tmp_path, monkeypatch):
    make_wheel(tmp_path / "private", "alpha", "0.5")
    with package_index("127.0.0.1", tmp_path / "private") as private:
        monkeypatch.setenv("UV_INDEX_ACME_USERNAME", USER)
        monkeypatch.setenv("UV_INDEX_ACME_PASSWORD", PASSWORD)
        acme = f'index = [{{name = "acme", url = "{private.url}", explicit = true}}]\nsources.alpha.index = "acme"'
        recipe_of(root, {"pyproject.toml": pyproject("alpha", "gamma", more=f"[tool.uv]\n{acme}")})
        lock(root)
        assert versions(install(root, {})) == {"alpha": "0.5", "gamma": "1.0"}


WORKFLOWS = """
import shared
import alpha
from tidemill import Workflow, shell, task

@task
def project():
    return alpha.VERSION

@task(packages=["alpha==1.0"])
def own():
    return alpha.VERSION

with Workflow("shop", defaults={"image": "python:3.12-slim"}):
    project(), own(), shell("program", "alpha >$TIDEMILL_OUTPUT", code=True)
"""


def test_a_test_run_has_the_packages_that_this_machine_lacks(root, index):
    shared = "from tidemill import Dataset\nDataset('orders')\n"
    recipe_of(root, {"requirements.txt": "alpha", "shared.py": shared, "flows.py": WORKFLOWS})

    def tidemill(*words):
        done = subprocess.run([sys.executable, "-m", "tidemill", *words], cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    tasks = json.loads(tidemill("test", ".", "-o", "json"))["items"][0]["status"]["tasks"]
    outputs = {name: status["output"] for name, status in tasks.items()}
    assert outputs == {"project": "2.0", "own": "1.0", "program": "alpha 2.0"}
    index.requests.clear()
    assert json.loads(tidemill("lint", "flows.py", "-o", "json"))["objects"] == 2
    assert index.requests == []

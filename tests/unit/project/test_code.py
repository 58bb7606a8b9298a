"""Which files a project's archive has."""

import os
import shutil
import subprocess

import pytest

from tests.projects import workflow, write
from tidemill.api.limits import MAX_CODE_BYTES
from tidemill.project import definitions, pinning
from tidemill.project.code import commit_of, pack
from tidemill.project.errors import ProjectError
from tidemill.project.project import Project
from tidemill.project.tree import walk
from tidemill.runner import archive

KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "A" * 64 + "\n"


def code(folder):
    return pack(walk(Project.at(folder)))


def git(folder, *words):
    settings = ("-c", "user.name=a", "-c", "user.email=a@example.com")
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "XDG_CONFIG_HOME": os.devnull}
    return subprocess.check_output(["git", *settings, *words], cwd=folder, text=True, env=environment)


def test_the_same_tree_has_the_same_hash_anywhere(tmp_path):
    one = write(tmp_path / "one", {"a.py": "x = 1", "data/b.txt": "b"})
    other = shutil.copytree(one, tmp_path / "deep/other")
    write(other, {"__pycache__/a.pyc": "", ".git/HEAD": "", ".DS_Store": "", "env/pyvenv.cfg": "", "env/lib.py": ""})
    (other / "empty").mkdir()
    (other / "a.py").chmod(0o600)
    os.utime(other / "a.py", (1, 1))
    assert code(one).sha256 == code(other).sha256
    assert code(write(other, {"a.py": "x = 2"})).sha256 != code(one).sha256


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("*.log\n!keep.log", ""),
        ("*.log", "!x.log"),
        ("*\n!*/\n!*.py", ""),
        ("a/**\n!a/keep.log", ""),
        ("a/\n!a/keep.log", "!keep.log"),
        ("*.log\n!a/", "/x.py"),
        ("/x.py\r\nb/ \r\n# x.log\r\n[", "!\n/\n\\"),
        ("a/*\n!a/b", "b/*.py"),
    ],
)
def test_files_are_ignored_as_git_ignores_them(tmp_path, outer, inner):
    files = {f"{folder}{name}": "" for folder in ("", "a/", "a/b/", "b/") for name in ("x.py", "x.log", "keep.log")}
    write(tmp_path, files | {".gitignore": outer, "a/.gitignore": inner})
    without_git = code(tmp_path).names
    git(tmp_path, "init")
    assert without_git == code(tmp_path).names == set(git(tmp_path, "ls-files", "-o", "--exclude-standard").split())


def test_a_project_inside_a_repository_has_its_rules_and_its_commit(tmp_path):
    files = {".gitignore": "*.log\n/shop/out", "shop/.tidemillignore": "docs/", "other": ""}
    write(tmp_path, files | {f"shop/{name}": "" for name in ("a.txt", "a.log", "out/b", "docs/c")})
    for words in (["init"], ["add", "."], ["commit", "-m", "a"]):
        git(tmp_path, *words)
    head = git(tmp_path, "rev-parse", "HEAD").strip()
    assert code(tmp_path / "shop").names == {"a.txt", ".tidemillignore"}
    assert commit_of(Project.at(write(tmp_path, {"other": "new"}) / "shop")) == head
    assert commit_of(Project.at(write(tmp_path / "shop", {"a.txt": "new"}))) == f"{head}-dirty"


def test_credentials_are_left_out_and_named(tmp_path):
    secret = {
        **dict.fromkeys(
            (".env", "a/.env.prod", "prod.env", ".envrc", "id_rsa", "tls.key", ".aws/config", ".netrc"), ""
        ),
        "notes.txt": f"see\n{KEY}",
        "account.json": '{"private_key": "' + KEY.replace("\n", "\\n") + '"}',
        "admin.conf": "apiVersion: v1\nkind: Config\nusers: [{user: {token: abc}}]",
        "db.yaml": "apiVersion: v1\nkind: Secret\nstringData: {a: b}",
    }
    harmless = {"ca.pem": KEY.replace("PRIVATE KEY", "CERTIFICATE"), "keys.py": f"HEAD = {KEY[:27]!r}", "env.py": ""}
    packed = code(write(tmp_path, secret | harmless | {".gitignore": "!.env"}))
    assert packed.left_out.keys() == secret.keys()
    assert {entry.name for entry, _ in archive.read([packed.data]) if not entry.is_folder} == {
        *harmless,
        ".gitignore",
        "tidemill/__init__.py",
    }


def test_a_link_gives_only_what_the_project_has_anyway(tmp_path):
    write(tmp_path, {"outside/private": "x"})
    project = write(tmp_path / "p", {"data/a": "a", ".aws/config": "x", "local": "x", ".gitignore": "/local"})
    links = {"out": "../outside", "file": "../outside/private", "up": ".", "gone": "no", "mine": "local", "me": "me"}
    for name, target in (links | {"cloud": ".aws/config", "copy": "data/a", "copies": "data"}).items():
        (project / name).symlink_to(target)
    os.mkfifo(project / "pipe")
    packed = code(project)
    assert packed.names == {".gitignore", "data/a", "copy", "copies/a"}
    assert packed.left_out.keys() == {*links, "cloud", ".aws/config", "pipe"}


def test_too_much_code_is_refused_with_its_largest_files(tmp_path):
    write(tmp_path, {"small": "x", "data/huge": ""})
    os.truncate(tmp_path / "data/huge", 100 * MAX_CODE_BYTES)
    with pytest.raises(ProjectError, match="the limit is 64 MiB") as error:
        code(tmp_path)
    assert error.value.__notes__[0] == "data/huge (6.2 GiB)"


def test_a_file_in_the_home_folder_takes_only_what_it_imports(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    flow = """
        import helpers
        from tidemill import Workflow, task
        @task
        def f():
            import later.module
            return helpers
        with Workflow("w"): f()
        """
    needed = {"flow.py": flow, "helpers.py": "", "later/__init__.py": "", "later/module.py": "", "later/data.csv": ""}
    write(tmp_path, needed | dict.fromkeys(("pyproject.toml", ".git/HEAD", "taxes.pdf", "other.py", "mail/a.py"), ""))
    project = Project.at(tmp_path / "flow.py")
    assert pinning.code_of(project, definitions.read(project)).names == needed.keys()
    with pytest.raises(ProjectError, match="more than a project"):
        Project.at(tmp_path)


def test_a_file_belongs_to_the_nearest_project(tmp_path):
    write(tmp_path, {"pyproject.toml": "[project]\nname = 'shop'", "flows/a.yaml": workflow("a")})
    project = Project.at(tmp_path / "flows/a.yaml")
    assert (project.root, project.name, project.whole) == (tmp_path, "shop", True)

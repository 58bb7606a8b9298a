"""What a deployment changes of a live object, and what it may remove."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.projects import workflow, write
from tidemill.api.names import PROJECT_LABEL
from tidemill.project import definitions
from tidemill.project.changes import change_for
from tidemill.project.deployment import Deployment
from tidemill.project.project import Project


def body(spec, kind="Workflow", **metadata):
    return {"kind": kind, "metadata": {"name": "w", **metadata}, "spec": spec}


def change(given, live=None):
    return change_for(given, live, "shop", "w.yaml", "origin")


@pytest.mark.parametrize(
    ("earlier", "by_hand", "now", "suspended"),
    [
        ({}, {"suspend": True}, {}, True),
        ({"suspend": False}, {"suspend": True}, {"suspend": False}, True),
        ({"suspend": True}, {}, {}, False),
        ({"suspend": True}, {"suspend": False}, {"suspend": True}, True),
    ],
)
def test_only_a_suspend_of_the_projects_own_is_lifted(earlier, by_hand, now, suspended):
    live = change(body(earlier)).wanted
    live["spec"] |= by_hand
    assert change(body(now), live).wanted["spec"].get("suspend", False) is suspended


def test_others_labels_stay_and_the_projects_old_ones_go():
    live = change(body({}, labels={"old": "1"})).wanted
    live["metadata"]["labels"]["theirs"] = "2"
    assert change(body({}), live).wanted["metadata"]["labels"] == {"theirs": "2", PROJECT_LABEL: "shop"}


def test_what_counts_as_a_change():
    live = change(body({"vars": {"a": 1}, "code": {"archive": "x", "commit": "1"}})).wanted
    assert change(body({"vars": {"a": 1}, "code": {"archive": "x", "commit": "2"}}), live).action == "unchanged"
    assert change(body({"vars": {"a": True}, "code": {"archive": "x"}}), live).action == "changed"
    run = change(body({"workflow": "w"}, "WorkflowRun")).wanted
    run["spec"]["requests"] = [{"action": "Cancel"}]
    assert change(body({"workflow": "w"}, "WorkflowRun"), run).action == "unchanged"


class Namespace:
    """It has workflows only, and accepts every dry run."""

    namespace = "n"

    def __init__(self):
        self.workflows, self.transport = {}, SimpleNamespace(request=lambda *_: asyncio.sleep(0, {"metadata": {}}))

    async def all(self, kind, labels=""):
        return list(self.workflows.values()) if kind.name == "Workflow" else []

    async def find(self, kind, name):
        return None

    def deploy(self, path, **options):
        project = Project.at(path)
        found = definitions.read(project)
        deployment = Deployment(self, project, found, **options)
        objects = [(each.file.rpartition("/shop/")[2], each.document.body) for each in found.manifests]
        asyncio.run(deployment.plan(objects, prune=True))
        for each in deployment.changes:
            if each.action == "added":
                self.workflows[each.name] = each.wanted
                each.wanted["metadata"]["uid"] = each.name
        return {each.name: each.action for each in deployment.changes if each.wanted is None}


@pytest.fixture
def deployed(tmp_path):
    files = {"pyproject.toml": "", "a.yaml": f"{workflow('a')}---\n{workflow('moved')}", "b.yaml": workflow("b")}
    (namespace := Namespace()).deploy(write(tmp_path / "shop", files))
    return namespace


def test_one_file_prunes_only_what_the_whole_project_has_lost(deployed, tmp_path):
    project = write(tmp_path / "shop", {"a.yaml": workflow("new"), "b.yaml": workflow("moved")})
    assert deployed.deploy(project / "a.yaml") == {"a": "removed"}
    write(project, {"b.yaml": workflow("moved", "{")})
    assert deployed.deploy(project / "a.yaml") == {"a": "kept", "moved": "kept"}


def test_a_workflow_whose_file_was_not_read_is_kept(deployed, tmp_path):
    assert deployed.deploy(write(tmp_path / "shop", {".gitignore": "b.yaml"})) == {"b": "kept"}


def test_a_clone_prunes_and_a_namesake_does_not(deployed, tmp_path):
    clone = write(tmp_path / "ci/shop", {"b.yaml": workflow("b")})
    assert deployed.deploy(clone) == {"a": "removed", "moved": "removed"}
    namesake = write(tmp_path / "other/shop", {"c.yaml": workflow("c")})
    assert set(deployed.deploy(namesake).values()) == {"kept"}
    assert set(deployed.deploy(namesake, trusts_name=True).values()) == {"removed"}

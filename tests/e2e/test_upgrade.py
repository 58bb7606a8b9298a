"""`helm upgrade` from the last release with work in flight, and the manual's way back."""

import json
import re

import pytest

from dev.history import extract_commit
from dev.kube import Kube, apply_crds, create_namespace, wait_for_crds
from dev.release import Release
from dev.shell import ROOT, run
from tests.e2e.namespace import name_of
from tests.e2e.work_in_progress import DAYS, WorkInProgress, emit, history, resource, runs_of
from tidemill.api.names import STORED_ANNOTATION

LAST_RELEASE = "76384bdbb7956251281184893b8f159db8c3f048"


@pytest.fixture
def released_sources(tmp_path):
    extract_commit(LAST_RELEASE, tmp_path)
    # The test cluster guards owner references, where that release starts no Backfill without this right.
    with (tmp_path / "helm/tidemill/files/rules.yaml").open("a") as rules:
        rules.write("- {apiGroups: [tidemill.dev], resources: [backfills], verbs: [delete]}\n")
    return tmp_path


@pytest.fixture
def release(unwatched):
    release = Release("tidemill", create_namespace(f"{unwatched.name}-system").namespace)
    yield release
    release.uninstall()
    unwatched.delete("namespace", release.namespace)
    apply_crds()


@pytest.mark.exclusive
def test_work_that_the_release_stored_goes_on(cluster, released_sources, release, unwatched):
    values, image = {"watchNamespaces": [unwatched.name]}, cluster.image()
    release.install(cluster.image(released_sources), values, chart=released_sources / "helm/tidemill")
    wait_for_crds()
    work = WorkInProgress(unwatched)
    tasks = [{"name": "a", "image": "busybox:1.36", "shell": "seq 3; exit 1"}]
    old = unwatched.finished(unwatched.start(unwatched.workflow("old", {"tasks": tasks}), logicalDate=DAYS[0]))

    release.install(image, values)
    # Only the new operator stores an identity.
    unwatched.wait(lambda: all(each["status"]["identity"] for each in unwatched.list("workflows")), "the new operator")

    def is_stored(run):
        return STORED_ANNOTATION in unwatched.get("workflowrun", name_of(run))["metadata"]["annotations"]

    unwatched.wait(lambda: all(map(is_stored, [old, *work.finished])), "the release's runs to be stored")
    unwatched.delete("workflowrun", name_of(old))
    unwatched.wait(lambda: not unwatched.pods(old), "its pod to go")
    assert unwatched.tidemill("logs", f"old@{DAYS[0][:10]}", "a").stdout == "1\n2\n3\n"
    stored = json.loads(unwatched.tidemill("status", name_of(old), "-o", "json", check=False).stdout)
    assert history(stored) == history(old)

    list_work, *roll_back = rollback_commands(release, unwatched)
    unwatched.wait(lambda: "has yet to take 1-2 of c" in run("sh", "-ec", list_work), "the list of waiting events")
    assert f"WorkflowRun {unwatched.name}/mixed is unfinished" in run("sh", "-ec", list_work)

    work.see_it_through()
    assert len(unwatched.pods("mixed", "running")) == 1
    assert work.counts["ended"] == 2

    # As if they were pruned long ago, so that no run's name keeps its event from being taken again.
    for consumed in (*runs_of(unwatched, "paused"), *runs_of(unwatched, "both")):
        unwatched.delete("workflowrun", name_of(consumed))
    unwatched.wait(lambda: not run("sh", "-ec", list_work), "all work to end")
    before = set(map(name_of, unwatched.list("workflowruns")))
    for command in roll_back:
        run("sh", "-ec", command)
    assert len(Kube(release.namespace).list("persistentvolumeclaims")) == 1

    emit(unwatched, "c", DAYS[3])
    unwatched.apply(resource("Backfill", "again", {"workflow": "daily", "from": DAYS[0], "to": DAYS[3]}))
    unwatched.wait(lambda: unwatched.get("backfill", "again")["status"]["phase"] == "Succeeded", "the backfill")
    assert "identity" not in unwatched.get("backfill", "again")["status"]
    assert (
        unwatched.finished(unwatched.wait(lambda: runs_of(unwatched, "paused"))[-1])["status"]["phase"] == "Succeeded"
    )
    new = [each["spec"] for each in unwatched.list("workflowruns") if name_of(each) not in before]
    assert [(spec["workflow"], spec["logicalDate"]) for spec in new] == [("paused", DAYS[3])]


def rollback_commands(release, watched):
    """The manual's own, turned to this release and its namespace."""
    page = (ROOT / "docs/rollback.md").read_text()
    page = page.replace("--all-namespaces", f"-n {watched.name}").replace("-n tidemill", f"-n {release.namespace}")
    return re.findall(r"```sh\n(.*?)```", page, re.DOTALL)

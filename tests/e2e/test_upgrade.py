"""`helm upgrade` from the last release, with work in flight."""

import pytest

from dev.kube import apply_crds, create_namespace, wait_for_crds
from dev.release import Release
from dev.shell import run
from tests.e2e.work_in_progress import WorkInProgress

LAST_RELEASE = "76384bdbb7956251281184893b8f159db8c3f048"


@pytest.fixture
def released_sources(tmp_path):
    """They come from Git's history, which a shallow clone lacks: `git fetch --unshallow`."""
    run("git", "archive", "--output", tmp_path / "sources.tar", LAST_RELEASE)
    run("tar", "--extract", "--file=sources.tar", cwd=tmp_path)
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

    release.install(image, values)
    # Only the new operator stores an identity.
    unwatched.wait(lambda: all(each["status"]["identity"] for each in unwatched.list("workflows")), "the new operator")

    work.see_it_through()
    assert len(unwatched.pods("mixed", "running")) == 1
    assert work.counts["ended"] == 2

from dev.history import extract_commit
from dev.shell import run

AUTHOR = ("-c", "user.name=Ann", "-c", "user.email=ann@example.com", "-c", "commit.gpgSign=false")


def test_a_shallow_clone_fetches_the_commit_that_it_lacks(tmp_path, monkeypatch):
    for name in run("git", "rev-parse", "--local-env-vars").split():  # a Git hook sets them to this repository
        monkeypatch.delenv(name, raising=False)
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    run("git", "init", origin)
    for version in ("old", "new"):
        (origin / "version").write_text(version)
        run("git", "add", "version", cwd=origin)
        run("git", *AUTHOR, "commit", "--message", version, cwd=origin)
    run("git", "clone", "--depth=1", origin.as_uri(), clone)
    extract_commit(run("git", "rev-parse", "HEAD~", cwd=origin).strip(), tmp_path, clone)
    assert (tmp_path / "version").read_text() == "old"

"""Sources from Git's history."""

from pathlib import Path

from dev.shell import ROOT, attempt, run, say


def extract_commit(commit: str, folder: Path, clone: Path = ROOT) -> None:
    """Write a commit's files into the folder. `commit` is a full hash, by which a shallow clone can fetch it."""
    if attempt("git", "cat-file", "-e", commit, cwd=clone).returncode:
        say(f"Fetching {commit}, which this clone lacks")
        run("git", "fetch", "origin", commit, cwd=clone)
    run("git", "archive", "--output", folder / "sources.tar", commit, cwd=clone)
    run("tar", "--extract", "--file=sources.tar", cwd=folder)

"""Environments for this machine's Python, which are kept in the user's cache."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from tidemill.api.base import Json
from tidemill.api.version import VERSION
from tidemill.project.errors import ProjectError
from tidemill.project.packages.recipe import INSTALLER_FILE, Recipe, needs_of
from tidemill.project.packages.requirements import Requirements, requirements_of
from tidemill.project.project import Project
from tidemill.runner.environment_site import add_packages

_UNUSED_SECONDS = 30 * 24 * 3600


def pin_local_environments(
    specs: Iterable[Json], requirements: Requirements, say: Callable[[str], None]
) -> dict[str, Path]:
    """Give tasks their `environment`, in place, and return the folder of each."""
    folders: dict[tuple[str, ...], Path] = {}
    for need in [need for spec in specs for need in needs_of(spec, requirements)]:
        if need.recipe.packages not in folders:
            folders[need.recipe.packages] = local_environment(need.recipe, say)
        need.written["environment"] = folders[need.recipe.packages].name
    return {folder.name: folder for folder in folders.values()}


def make_importable(project: Project, say: Callable[[str], None]) -> bool:
    """Put the project's packages on this process's path. False if it requires none."""
    if (requirements := requirements_of(project)).sources:
        add_packages(str(local_environment(Recipe(requirements, ()), say)))
    return bool(requirements.sources)


def local_environment(recipe: Recipe, say: Callable[[str], None]) -> Path:
    """uv goes by the user's own settings and credentials. Raises `ProjectError`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidemill" / "environments"
    folder = cache / recipe.digest(sys.executable, sys.version, VERSION)
    try:
        if not folder.is_dir():
            say(f"Installing packages for this machine: {recipe}")
            cache.mkdir(parents=True, exist_ok=True)
            _remove_unused(cache)
            _install(recipe, folder)
        folder.touch()
    except OSError as error:
        raise ProjectError(f"packages cannot be installed in {cache}: {error.strerror}; set XDG_CACHE_HOME") from None
    return folder


def _install(recipe: Recipe, folder: Path) -> None:
    with TemporaryDirectory(dir=folder.parent) as scratch:
        recipe.write(Path(scratch), {})
        built = Path(scratch, "environment")
        words = [sys.executable, "-I", INSTALLER_FILE, find_uv_bin(), str(built)]
        done = subprocess.run(words, cwd=scratch, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise install_failure(f"{recipe} could not be installed on this machine", done.stderr)
        # Another command may have been quicker.
        with suppress(OSError):
            built.rename(folder)
        folder.stat()


def install_failure(what: str, output: str) -> ProjectError:
    error = ProjectError(f"{what}:")
    for line in output.strip().splitlines():
        error.add_note(line)
    return error


def _remove_unused(cache: Path) -> None:
    for folder in cache.iterdir():
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                # Under its name, a half removed folder would be taken for an environment.
                shutil.rmtree(folder.rename(folder.with_suffix(".unused")))

"""Locks and installs packages for the Python that runs it: `python3 THIS UV ENVIRONMENT`, in a recipe's folder.

The same program serves a build's pod and `tidemill test`.
"""

import hashlib
import json
import os
import platform
import re
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

from tidemill.runner.masking import Secrets, supplied

RECIPE_FILE, SITE_FILE, FACTS_FILE = "recipe.json", "sitecustomize.py", "environment.json"
UV_VARIABLE, UV_FILE = "TIDEMILL_UV", "/tidemill/uv"
"""A script that has this variable gets the uv of the operator's image in that file."""
PROJECT_FOLDER, PACKAGES_FOLDER = "project", "packages"
FILE_VARIABLES = {"TIDEMILL_INDEX_NETRC": ("netrc", "NETRC"), "TIDEMILL_INDEX_CA": ("ca.crt", "SSL_CERT_FILE")}
"""For each variable that brings a file from the index's Secret: its key there, and the variable that uv reads."""

_OLDEST_PYTHON = (3, 8)
_PIN = re.compile(r"^([\w.-]+)==([^\s;]+)", re.MULTILINE)
_FROM_URL = re.compile(r"^[\w.-]+ @ [^\\\n]+", re.MULTILINE)
_NETRC_PASSWORD = re.compile(r"\bpassword\s+(\S+)")
_STALE = "uv.lock does not fit pyproject.toml; run `uv lock`"


class Failed(Exception):
    """Its text is for the user."""


class Installer:
    def __init__(self, uv: str, environment: str) -> None:
        self.uv, self.environment, self.home = uv, os.path.abspath(environment), os.getcwd()
        self.target = os.path.join(self.environment, PACKAGES_FOLDER)
        self.recipe = json.loads(_read(RECIPE_FILE))
        logins = _NETRC_PASSWORD.findall(os.environ.get("TIDEMILL_INDEX_NETRC", ""))
        self.secrets = Secrets([*supplied(), *(("password", each.encode()) for each in logins)])
        self.variables = dict(os.environ, UV_PYTHON_DOWNLOADS="never", UV_NO_PROGRESS="1", NO_COLOR="1")
        for variable, (key, read_by_uv) in FILE_VARIABLES.items():
            if variable in os.environ:
                self.variables[read_by_uv] = self.write(key, [os.environ[variable]])
        # A task gets what it needs of Tidemill from the operator, and an index may have another package of that name.
        self.excludes = ["--excludes", self.write("excluded.txt", ["tidemill"])]

    def install(self) -> None:
        sources, pins = self.lock()
        constraints = self.write("pins.txt", _lines(pins))
        # The sources come again, since only they have the hashes, and say which index a package is from.
        options = ["--constraints", constraints, "--no-editable", "--link-mode=copy", "--target", self.target]
        self.run("pip", "install", *_as_options(sources), *self.excludes, *options)
        versions = self.installed()
        if self.recipe["packages"] and versions:
            # Overriding the project's versions must not also have overridden what a package needs.
            offline = ["--dry-run", "--offline", "--no-index", "--target", self.target]
            self.run("pip", "install", *offline, *self.excludes, *_lines(versions))
        self.describe(versions)
        self.compile()

    def lock(self) -> tuple[list[str], dict[str, str]]:
        """uv's arguments that name the requirements, and the version of each package from an index."""
        recipe = self.recipe
        extras = [f"--extra={extra}" for extra in recipe["extras"]]
        sources, preferred = [*recipe["sources"], *extras], recipe["preferred"]
        if recipe["locked"]:
            options = ["--frozen", "--no-default-groups", "--no-emit-local", "--prune=tidemill", "--no-annotate"]
            exported = self.run("export", *options)
            # A branch may have moved since it was locked.
            sources.append("--overrides=" + self.write("urls.txt", _FROM_URL.findall(exported)))
            locked = [*sources, self.write("uv-lock.txt", [exported])]
            pins = self.follow_lock(locked, exported)
            if not recipe["packages"]:
                return locked, pins
            preferred = dict(preferred, **pins)
        if recipe["packages"]:
            own = self.write("task-packages.txt", recipe["packages"])
            sources.append(own)
            try:
                return sources, self.resolve(sources, preferred)
            except Failed:
                if not recipe["sources"]:
                    raise
            # Where the task and the project ask for different versions, the task wins.
            sources.append("--overrides=" + own)
        return sources, self.resolve(sources, preferred)

    def follow_lock(self, sources: list[str], exported: str) -> dict[str, str]:
        """`uv export --locked` would also refuse a lock that was made with another mirror of the index."""
        try:
            pins = self.resolve(sources, {})
        except Failed as error:
            hint = f"\nIf the versions conflict, {_STALE}" if "==" in str(error) else ""
            raise Failed(f"{error}{hint}") from None
        missing = sorted(set(pins) - {name for name, _ in _PIN.findall(exported)})
        if missing:
            raise Failed(f"{_STALE}. It lacks {', '.join(missing)}")
        return pins

    def resolve(self, sources: list[str], preferred: dict[str, str]) -> dict[str, str]:
        """uv keeps the versions that its output file has, wherever they still fit."""
        output = self.write("resolved.txt", _lines(preferred))
        return dict(_PIN.findall(self.run("pip", "compile", *sources, *self.excludes, "--output-file", output)))

    def installed(self) -> dict[str, str]:
        listed = json.loads(self.run("pip", "list", "--format=json", "--target", self.target))
        return {each["name"]: each["version"] for each in listed}

    def describe(self, versions: dict[str, str]) -> None:
        digest, is_native = hashlib.sha256(EXTENSION_SUFFIXES[0].encode()), False
        os.makedirs(self.target, exist_ok=True)
        for name in sorted(os.listdir(self.target)):
            if name.endswith(".dist-info"):
                info = os.path.join(self.target, name)
                digest.update(_read(os.path.join(info, "RECORD")).encode())
                is_native |= not re.search(r"^Tag: .*-none-any\s*$", _read(os.path.join(info, "WHEEL")), re.MULTILINE)
                # A URL may have a token in any of its parts.
                if os.path.exists(os.path.join(info, "direct_url.json")):
                    os.remove(os.path.join(info, "direct_url.json"))
        facts = {
            "python": platform.python_version(),
            "machine": platform.machine() if is_native else None,
            "digest": digest.hexdigest(),
            "packages": versions,
        }
        built_for = EXTENSION_SUFFIXES[0] if is_native else ""
        site = _read(SITE_FILE).replace("BUILT_FOR = ''", f"BUILT_FOR = {built_for!r}")
        self.write(os.path.join(self.environment, SITE_FILE), [site])
        self.write(os.path.join(self.environment, FACTS_FILE), [json.dumps(facts)])

    def compile(self) -> None:
        """An archive has no times to check bytecode against. Packages' own tests would nearly double its files."""
        options = ["-qq", "-f", "--invalidation-mode=unchecked-hash", r"-x(^|/)tests/", "-j2"]
        # Some packages hold templates or Python 2 in files that they never import, so a failure is no error.
        subprocess.call([sys.executable, "-I", "-Wignore", "-m", "compileall", *options, "."], cwd=self.target)

    def run(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.uv, *arguments, "--python", sys.executable],
            cwd=os.path.join(self.home, PROJECT_FOLDER),
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            said = self.secrets.hide(done.stderr).decode(errors="replace").replace(self.home + os.sep, "")
            said = re.sub(r"^Using C?Python .*\n", "", said, flags=re.MULTILINE).strip()
            raise Failed(said or f"uv ended with {done.returncode}")
        return done.stdout.decode()

    def write(self, name: str, lines: list[str]) -> str:
        path = os.path.join(self.home, name)
        with open(path, "w", encoding="utf-8") as file:
            file.writelines(line + "\n" for line in lines)
        return path


def _as_options(sources: list[str]) -> list[str]:
    return [each if each.startswith("--") else "--requirements=" + each for each in sources]


def _lines(versions: dict[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


def _read(path: Any) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


def main() -> None:
    try:
        if sys.version_info < _OLDEST_PYTHON:
            raise Failed(f"the image has Python {platform.python_version()}, and uv needs 3.8 or later")
        os.makedirs(PROJECT_FOLDER, exist_ok=True)
        Installer(*sys.argv[1:]).install()
    except Failed as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

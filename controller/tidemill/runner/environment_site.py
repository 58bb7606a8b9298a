"""An environment's `sitecustomize`: it gives each Python of the task the packages, as a virtual environment would."""

import os
import site
import sys
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from typing import Any

# The installer writes in the ending of compiled modules, which names the Python, the processor and the C library.
# It stays empty if no package has compiled code.
BUILT_FOR = ""


class _Mismatch:
    """Only an import fails, since a program of the image may bring a Python of its own and need no package."""

    def __init__(self, packages: str) -> None:
        self.packages = packages

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if path is None and PathFinder.find_spec(name, [self.packages]):
            then, now = (each.split(".")[1] for each in (BUILT_FOR, EXTENSION_SUFFIXES[0]))
            raise ImportError(
                f"{name} was installed for {then}, but this is {now}."
                " If the image has changed, run `tidemill deploy --reinstall`"
            )


def add_packages(root: str) -> None:
    packages = os.path.join(root, "packages")
    if BUILT_FOR and EXTENSION_SUFFIXES[0] != BUILT_FOR:
        sys.meta_path.append(_Mismatch(packages))
    elif packages not in sys.path:
        # After the standard library, which an old backport must not hide, and before the image's own packages.
        images = [at for at, path in enumerate(sys.path) if path.endswith(("site-packages", "dist-packages"))]
        sys.path.insert(min(images, default=len(sys.path)), packages)
        site.addsitedir(packages)


def run_hidden_namesake(root: str) -> None:
    """The image may have a `sitecustomize` too."""
    spec: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if os.path.abspath(path) != root])
    if spec and spec.origin:
        exec(spec.loader.get_code("sitecustomize"), {"__name__": "sitecustomize", "__file__": spec.origin})


if __name__ != "tidemill.runner.environment_site":
    add_packages(os.path.dirname(os.path.abspath(__file__)))
if __name__ == "sitecustomize":
    run_hidden_namesake(os.path.dirname(os.path.abspath(__file__)))

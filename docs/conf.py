"""Sphinx's settings for `make docs`, which builds the manual as a site and fails on a broken link or anchor.

The source folder is the repository's root, and the pages are plain Markdown that a Git host shows too.
"""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

from tidemill.api.version import VERSION

project = "Tidemill"
release = VERSION
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "examples/README.md"]
myst_heading_anchors = 4
smartquotes = False
html_theme = "furo"
html_title = f"Tidemill {VERSION}"
html_favicon = "../controller/tidemill/ui/static/icon.svg"
html_copy_source = False
html_show_copyright = False
html_use_index = False

_LINK = re.compile(r"\[([^]]+)\]\(([\w./-]+)\)")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _adapt)
    app.connect("build-finished", _write_front_page)


def _adapt(app: Sphinx, name: str, source: list[str]) -> None:
    folder = (app.srcdir / name).parent
    # A site has no page for a folder of the repository.
    text = _LINK.sub(lambda link: link[1] if (folder / link[2]).is_dir() else link[0], source[0])
    # Mermaid's script would come from the internet.
    text = text.replace("```mermaid", "```text")
    source[0] = text + _sidebar() if name == root_doc else text


def _sidebar() -> str:
    """The sections and pages of the manual's index. Sphinx warns of any page that they lack."""
    index = Path(__file__).with_name("README.md").read_text(encoding="utf-8")
    _, *parts = re.split(r"^## (.*)", index, flags=re.MULTILINE)
    trees = ["\nAll pages <docs/README>"]
    for caption, table in zip(parts[::2], parts[1::2], strict=True):
        pages = (f"docs/{path}" for _, path in _LINK.findall(table))
        trees.append("\n".join([f":caption: {caption}\n", *pages]))
    return "".join(f"\n```{{toctree}}\n:hidden:\n{tree}\n```\n" for tree in trees)


def _write_front_page(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")

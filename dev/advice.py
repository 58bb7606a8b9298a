"""The tables of docs/troubleshooting.md as data, so that `tidemill why` and the UI give the page's own cures."""

import json
import re

from dev.shell import ROOT

FILE = "controller/tidemill/client/advice.json"
_KINDS = {
    "Workflows": "workflow",
    "Runs": "run",
    "Tasks that wait": "task",
    "Tasks that are starting": "task",
    "Attempts that went wrong": "task",
    "Backfills": "backfill",
    "Datasets": "dataset",
}


def generated() -> str:
    _, *parts = re.split(r"^## (.*)", (ROOT / "docs/troubleshooting.md").read_text(), flags=re.MULTILINE)
    sections, tables = dict(zip(parts[::2], parts[1::2], strict=True)), dict[str, dict[str, str]]()
    for heading, kind in _KINDS.items():
        for reasons, cure in re.findall(r"^\| (`.*?) \|(?:.*\|)? (.*) \|$", sections[heading], re.MULTILINE):
            tables.setdefault(kind, {}).update(dict.fromkeys(re.findall(r"`(\w+)`", reasons), _plain(cure)))
    return json.dumps(tables, indent=1, ensure_ascii=False) + "\n"


def _plain(cure: str) -> str:
    """Without links, and without the advice to ask `why`, whose answer this is part of."""
    sentences = re.split(r"(?<=\.) (?=[A-Z`])", re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", cure))
    return " ".join(each for each in sentences if "`tidemill why" not in each)

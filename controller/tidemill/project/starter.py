"""The small project that `tidemill init` writes."""

from pathlib import Path

from tidemill.api.names import slug
from tidemill.project.errors import ProjectError
from tidemill.project.project import Project

_SETTINGS = {
    "pyproject.toml": """\
[project]
name = "{name}"
version = "0.1.0"
# The packages that tasks import. `tidemill deploy` installs them once.
dependencies = []
""",
    ".gitignore": ".venv/\n.env\n__pycache__/\n",
}
_CODE = {
    "workflow.py": """\
from tidemill import Workflow, task

from sales import read_sales


@task
def regions():
    return sorted({{sale.region for sale in read_sales()}})


@task(retries=2)
def total(region):
    return sum(sale.amount for sale in read_sales() if sale.region == region)


@task
def report(totals):
    print(f"Sold {{sum(totals)}} in {{len(totals)}} regions.")
    return sum(totals)


# Add schedule="@daily" to run it every day.
with Workflow("{name}"):
    report(total.map(regions()))
""",
    "sales.py": '''\
"""Plain Python that tasks import."""

import csv
from pathlib import Path
from typing import NamedTuple


class Sale(NamedTuple):
    region: str
    amount: int


def read_sales():
    with (Path(__file__).parent / "data" / "sales.csv").open(newline="") as file:
        return [Sale(row["region"], int(row["amount"])) for row in csv.DictReader(file)]
''',
    "data/sales.csv": "region,amount\neu,120\nus,200\neu,80\n",
}


def write_starter(folder: Path) -> tuple[str, list[str], list[str]]:
    """Gives the workflow's name, the files written, and the user's own that stand in for the others."""
    name, files = slug(folder.resolve().name, 40), _SETTINGS | _CODE
    kept = [each for each in files if (folder / each).exists() or (folder / each).is_symlink()]
    if taken := [str(folder / each) for each in kept if each in _CODE]:
        raise ProjectError(f"nothing was written, since {', '.join(taken)} would be overwritten; name a new folder")
    written = [each for each in files if each not in kept]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        Project.at(folder)
        (folder / "data").mkdir(exist_ok=True)
        for each in written:
            with (folder / each).open("x", encoding="utf-8", newline="") as file:
                file.write(files[each].format(name=name))
    except OSError as error:
        raise ProjectError(f"{error.filename} cannot be written: {error.strerror}") from None
    return name, written, kept

"""What a benchmark reports, and how that is shown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Any

from rich import box
from rich.table import Table

# Work that peers are measured on too.
IDLE_MEMORY, CPU_PER_TASK = "Idle memory", "CPU per task"
_ON_A_KUBELET = "real kubelet"


@dataclass(frozen=True)
class Target:
    """A bound on Tidemill's figure: `times` the floor, `plus` an amount in the row's unit."""

    times: float = 0
    plus: float = 0
    at_least: bool = False

    def holds(self, figure: float, floor: float | None) -> bool:
        bound = self.times * (floor or 0) + self.plus
        return figure >= bound if self.at_least else figure <= bound

    def describe(self, unit: str) -> str:
        terms = (self.times and f"{self.times:g} x floor", self.plus and f"{self.plus:g} {unit}")
        return f"{'>=' if self.at_least else '<='} {' + '.join(term for term in terms if term) or 0}"


CPU_PER_TASK_TARGET = Target(plus=12)


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    tidemill: float
    floor: float | None = None
    target: Target | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """The samples behind the figures. Only the JSON has them."""
    where: str = _ON_A_KUBELET
    chart: str = ""
    """The title of its panel, if the chart shows it."""
    peer: str = ""
    """Whose figure it is, if not Tidemill's. The chart puts it beside Tidemill's row for the same work."""

    def __str__(self) -> str:
        beside = "" if self.floor is None else f", beside {amount(self.floor, self.unit)}"
        return f"{self.title}: {amount(self.tidemill, self.unit)}{beside}{' (MISSED)' if self.met is False else ''}"

    @property
    def title(self) -> str:
        return f"{self.work} ({self.peer})" if self.peer else self.work

    @property
    def ratio(self) -> float | None:
        return self.tidemill / self.floor if self.floor else None

    @property
    def met(self) -> bool | None:
        return self.target.holds(self.tidemill, self.floor) if self.target else None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio, "met": self.met}


def writes_row(
    title: str, trials: Sequence[Counter[str]], tasks: int, target: Target | None, where: str = _ON_A_KUBELET
) -> Row:
    """The floor writes each Job and nothing else."""
    per_task = median(each.total() for each in trials) / tasks
    return Row(f"{title}: per task", "writes", per_task, 1, target, {"tidemill": list(map(dict, trials))}, where)


def table(rows: Sequence[Row]) -> Table:
    shown = Table("Work", "Where", "Floor", "Measured", "Ratio", "Target", "Met", box=box.MARKDOWN)
    for row in rows:
        shown.add_row(
            row.title,
            row.where,
            amount(row.floor, row.unit),
            amount(row.tidemill, row.unit),
            amount(row.ratio),
            row.target.describe(row.unit) if row.target else "",
            {True: "yes", False: "NO", None: ""}[row.met],
        )
    return shown


def amount(value: float | None, unit: str = "") -> str:
    return (
        "" if value is None else f"{value:,.{2 if value < 100 and not isinstance(value, int) else 0}f} {unit}".rstrip()
    )

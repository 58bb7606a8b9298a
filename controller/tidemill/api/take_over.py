"""What another scheduler ran before a Workflow took over its schedule."""

from typing import Annotated, Literal

from pydantic import Field

from tidemill.api.base import Model
from tidemill.api.times import Time

MAX_EARLIER_RUNS = 1000


class EarlierRuns(Model):
    start: Time
    """The start of the first of some neighbouring intervals."""
    end: Time
    """The end of the last. For a run of no interval, both are its logical date."""
    phase: Literal["Succeeded", "Failed"]
    """How their runs ended. It also stands for each of their tasks."""


class TakeOver(Model):
    after: Time | None = None
    """The end of the last interval that was scheduled there. All intervals from then until the workflow is first
    resumed are run, with or without `catchup`, and `every` counts from it."""
    runs: Annotated[list[EarlierRuns], Field(max_length=MAX_EARLIER_RUNS)] | None = None
    """The results that `dependsOnPast`, sensors and backfills go by, wherever the workflow has none of its own."""

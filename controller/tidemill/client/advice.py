"""What the troubleshooting page says about a reason. `make generate` copies its tables to advice.json."""

import re
import shlex
from functools import cache
from importlib.resources import files

import orjson

from tidemill.api.reasons import Reason

# An object may show the reason of what it waits for, and so its own table is only the first to look in.
_TABLES = {
    "workflow": ("workflow", "run"),
    "run": ("run", "workflow", "task"),
    "task": ("task", "run", "workflow"),
    "backfill": ("backfill", "run", "workflow", "task"),
    "dataset": ("dataset", "run"),
}
# Of these the page says no more than the message, or the causes that follow it.
_SELF_EXPLANATORY = {
    "workflow": (Reason.SUSPENDED, Reason.WAITING_FOR_DATASETS),
    "run": (Reason.CANCELLED, Reason.FUTURE_DATE, Reason.MAX_ACTIVE_RUNS),
    "task": (
        *(Reason.ERROR, Reason.CANCELLED, Reason.DELAY, Reason.UNTIL, Reason.RERUN),
        *(Reason.DATASET, Reason.WORKFLOW, Reason.CHILD_RUN),
    ),
    "backfill": (Reason.CANCELLED, Reason.COUNTING, Reason.DONE, Reason.GIVING_WAY, Reason.RUNS_FAILED),
    "dataset": (),
}


def advice_for(kind: str, reason: str, **names: str) -> str:
    """Sentences with code between backticks. `names` fill in RUN, TASK and NAME."""
    if reason in _SELF_EXPLANATORY[kind]:
        return ""
    text = next(filter(None, (_tables()[table].get(reason) for table in _TABLES[kind])), "")
    return re.sub(r"\b(RUN|TASK|NAME)\b", lambda word: shlex.quote(names.get(word[0].lower(), word[0])), text)


@cache
def _tables() -> dict[str, dict[str, str]]:
    tables: dict[str, dict[str, str]] = orjson.loads(files(__package__).joinpath("advice.json").read_bytes())
    return tables

"""What the troubleshooting page says about a reason. `make generate` copies its tables to advice.json."""

import re
import shlex
from functools import cache
from importlib.resources import files

import orjson

# An object may show the reason of what it waits for, and so its own table is only the first to look in.
_TABLES = {"workflow": ("workflow", "run"), "run": ("run", "workflow", "task"), "task": ("task", "run", "workflow")}


def advice_for(kind: str, reason: str, **names: str) -> str:
    """Sentences with code between backticks. `names` fill in RUN, TASK and NAME."""
    text = next(filter(None, (_tables()[table].get(reason) for table in _TABLES[kind])), "")
    return re.sub(r"\b(RUN|TASK|NAME)\b", lambda word: shlex.quote(names.get(word[0].lower(), word[0])), text)


@cache
def _tables() -> dict[str, dict[str, str]]:
    tables: dict[str, dict[str, str]] = orjson.loads(files(__package__).joinpath("advice.json").read_bytes())
    return tables

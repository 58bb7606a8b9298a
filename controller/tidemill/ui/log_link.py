"""Links to the logging system in which a team can look for a log that Tidemill lacks."""

import re
from datetime import datetime, timedelta
from urllib.parse import quote

from tidemill.api.base import Json
from tidemill.api.names import label_value
from tidemill.api.times import parse_time
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.task.table import TaskRef

FIELDS = ("namespace", "workflow", "run", "task", "index", "attempt", "from", "to")
# Other braces stay as they are, since query languages are full of them.
_FIELD = re.compile(r"\{([A-Za-z_]+)\}")
_MARGIN = timedelta(minutes=1)


class LogLink:
    def __init__(self, template: str) -> None:
        """Raises `ValueError`."""
        if not template.lower().startswith(("http://", "https://")):
            raise ValueError("it must start with http:// or https://")
        for field in _FIELD.findall(template):
            if field not in FIELDS:
                raise ValueError(f"{{{field}}} is not one of {', '.join(FIELDS)}.{did_you_mean(field, FIELDS)}")
        self._template = template

    def link(self, run: Json, ref: TaskRef, attempt: int, now: datetime) -> str:
        metadata, ended = run["metadata"], run.get("status", {}).get("finishedAt")
        values = {
            "namespace": metadata["namespace"],
            "workflow": label_value(run["spec"]["workflow"]),
            "run": label_value(metadata["name"]),
            "task": label_value(ref.task),
            "index": "" if ref.map_index is None else ref.map_index,
            "attempt": attempt,
            "from": int(parse_time(metadata["creationTimestamp"]).timestamp()) * 1000,
            "to": int(((parse_time(ended) if ended else now) + _MARGIN).timestamp()) * 1000,
        }
        return _FIELD.sub(lambda field: quote(str(values[field[1]]), safe=""), self._template)

"""Logs, one JSON object a line."""

import logging
from datetime import UTC, datetime

import orjson


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "object": getattr(record, "object", None),
            "reason": getattr(record, "reason", None),
            "message": record.getMessage(),
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return orjson.dumps({key: value for key, value in entry.items() if value}, option=orjson.OPT_UTC_Z).decode()


def is_not_kopfs_task(record: logging.LogRecord) -> bool:
    """When several of kopf's tasks fail at once it abandons all but one, and asyncio would log each."""
    trace = record.exc_info[2] if record.exc_info else None
    return not (trace and trace.tb_frame.f_globals.get("__name__", "").startswith("kopf."))


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    # kopf would log each failed request, and a traceback when it exits. The watches report both in a line.
    logging.getLogger("kopf").setLevel(logging.CRITICAL)
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)
    logging.getLogger("asyncio").addFilter(is_not_kopfs_task)

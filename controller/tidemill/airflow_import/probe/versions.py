"""Finding Airflow's classes, which move between its versions."""

from __future__ import annotations

import importlib
from typing import Any


def find(*places: str) -> list[Any]:
    """Those of these `module:name` that this version of Airflow has."""
    found = []
    for place in places:
        module, _, name = place.partition(":")
        try:
            found.append(getattr(importlib.import_module(module), name))
        except (ImportError, AttributeError):
            continue
    return found


def is_airflows(kind: type) -> bool:
    return kind.__module__.startswith("airflow.") and "example_dags" not in kind.__module__

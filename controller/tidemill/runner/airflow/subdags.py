"""Lets a file with Airflow 2's SubDagOperator load without a database. The importer uses this too."""

from __future__ import annotations

import functools
from typing import Any


class _NoPools:
    """The constructor asks a session whether its pool has a single slot, with which Airflow would deadlock."""

    def scalar(self, query: Any) -> None:
        return None


@functools.lru_cache(maxsize=1)
def allow_subdags() -> None:
    from airflow.operators.subdag import SubDagOperator

    construct = SubDagOperator.__init__

    @functools.wraps(construct)
    def without_session(operator: Any, **arguments: Any) -> None:
        construct(operator, **{"session": _NoPools(), **arguments})

    SubDagOperator.__init__ = without_session

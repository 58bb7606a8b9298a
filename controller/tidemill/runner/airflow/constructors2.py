"""Lets a file with Airflow 2's SubDAGs or dataset aliases load without a database."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any


class _NoPools:
    """The constructor asks a session whether its pool has a single slot, with which Airflow would deadlock."""

    def scalar(self, query: Any) -> None:
        return None


@functools.lru_cache(maxsize=1)
def construct_without_database() -> None:
    """The importer uses this too."""
    from airflow.operators.subdag import SubDagOperator

    with suppress(ImportError):
        from airflow import datasets

        # A schedule looks up what its alias stands for. Tidemill runs no such DAG, but its file may hold others.
        datasets.expand_alias_to_datasets = lambda *_, **__: []
    construct = SubDagOperator.__init__

    @functools.wraps(construct)
    def without_session(operator: Any, **arguments: Any) -> None:
        construct(operator, **{"session": _NoPools(), **arguments})

    SubDagOperator.__init__ = without_session

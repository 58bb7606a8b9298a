"""Quotes a Variable in its error."""

from airflow.models import Variable

raise ValueError(f"no DAG for {Variable.get('alerts')}")

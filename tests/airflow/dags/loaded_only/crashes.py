"""Ends the Airflow process that loads it, before any DAG."""

import os

os._exit(7)

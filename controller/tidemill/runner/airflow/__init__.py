"""Runs one task of a DAG file with the team's own Airflow 2 or 3, and with no Airflow database or API server.

`main.py` is the way in. The code must run under every Python that those Airflows do, which begins with 3.8.
"""

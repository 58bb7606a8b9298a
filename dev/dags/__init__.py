"""Measures how much of a folder of DAGs needs no work, and compares each `airflow` task's rendering with Airflow's."""

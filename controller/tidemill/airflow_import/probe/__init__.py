"""Loads DAG files and describes them as JSON.

These modules run under the user's Airflow, so they import nothing else of Tidemill's and keep to Python 3.8.
"""

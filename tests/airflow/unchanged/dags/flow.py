"""How values and skips flow between tasks. The subjects share a DAG, since each run has to import Airflow."""

from shop import branches, mapping, values
from shop.common import START
from shop.compat import DAG

with DAG("flow", schedule=None, start_date=START):
    for subject in (values, mapping, branches):
        subject.add_tasks()

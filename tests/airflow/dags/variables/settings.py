"""A module that several DAG files share."""

from airflow.models import Variable

IS_PROD = Variable.get("env") == "production"

"""A folder of Airflow DAGs as a project: what it consists of, what its tasks run in, and taking over from Airflow."""

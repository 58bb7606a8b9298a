"""A team's own secrets backend, which asks the HTTP server."""

from contextlib import closing
from http.client import HTTPConnection

from airflow.secrets.base_secrets import BaseSecretsBackend


class Vault(BaseSecretsBackend):
    def __init__(self, address):
        super().__init__()
        self.address = address

    def get_variable(self, key, **_):
        return self._read(f"variables/{key}")

    def get_conn_value(self, conn_id, **_):
        return self._read(f"connections/{conn_id}")

    def _read(self, path):
        with closing(HTTPConnection(self.address)) as connection:
            connection.request("GET", f"/vault/{path}")
            return connection.getresponse().read().decode() or None

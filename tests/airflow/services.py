"""The PostgreSQL, S3 and HTTP servers that the DAGs in `unchanged/` work with."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from dev.cluster import listening_address
from dev.s3 import BUCKET, seaweedfs
from tests.e2e.servers import LOOPBACK, PASSWORD, postgres_server, web_server

API_KEY = "s3cret-api-key"
SECRETS = (PASSWORD, API_KEY)
VARIABLES = {"lake.bucket": BUCKET, "env": "overruled", "Limits": {"rows": 7}, "api_key": API_KEY}
_TABLES = {"orders": "day text, region text, quarter text, amount int", "counts": "name text PRIMARY KEY, n int"}


@dataclass
class Services:
    host: str
    postgres: Any
    s3: Any
    web: Any

    @property
    def connections(self):
        keys = self.s3.environment
        lake = {
            "conn_type": "aws",
            "login": keys["AWS_ACCESS_KEY_ID"],
            "password": keys["AWS_SECRET_ACCESS_KEY"],
            "extra": json.dumps({"endpoint_url": keys["AWS_ENDPOINT_URL"], "region_name": keys["AWS_REGION"]}),
        }
        return {"lake": lake, "web": f"http://{self.web.address}"}

    @property
    def environment(self):
        """Airflow's variables for the secrets backend. No client looks for an instance's keys or a package index."""
        return {
            "AIRFLOW__SECRETS__BACKEND": "include.vault.Vault",
            "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"address": self.web.address}),
            "AWS_EC2_METADATA_DISABLED": "true",
            "PIP_NO_INDEX": "1",
            "AIRFLOW__STANDARD__VENV_INSTALL_METHOD": "pip",
            "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
        }

    @property
    def told(self):
        """What the DAGs' callbacks have posted."""
        return sorted(each.body.decode() for each in self.web.requests if each.path == "/told")

    def exports(self, folder):
        """The files for `--variables` and `--connections`."""
        files = folder / "variables.json", folder / "connections.json"
        for file, content in zip(files, (VARIABLES, self.connections), strict=True):
            file.write_text(json.dumps(content))
        return files

    def clear(self):
        for name, columns in _TABLES.items():
            self.postgres.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
        for key in self._keys():
            self.s3.client.delete_object(Bucket=BUCKET, Key=key)
        self.web.requests.clear()

    def written(self):
        """All that the DAGs have left since `clear`."""
        with psycopg.connect(self.postgres.url, host=listening_address(self.host)) as database:
            tables = {name: sorted(database.execute(f"SELECT * FROM {name}")) for name in _TABLES}
        objects = {
            key: self.s3.client.get_object(Bucket=BUCKET, Key=key)["Body"].read().decode() for key in self._keys()
        }
        return {**tables, "objects": objects, "told": self.told}

    def _keys(self):
        return [each["Key"] for each in self.s3.client.list_objects_v2(Bucket=BUCKET).get("Contents", ())]


@contextmanager
def services(host=LOOPBACK):
    """Pods reach them if `host` is the cluster's `host_address()`."""
    with postgres_server(host) as postgres, web_server(host) as web, seaweedfs(host) as s3:
        pages = {"/amounts": "[3, 4]", "/told": "", "/vault/variables/env": "prod"}
        pages["/vault/connections/warehouse"] = postgres.url.replace("postgresql:", "postgres:")
        web.pages.update({path: (200, text, {}) for path, text in pages.items()})
        found = Services(host, postgres, s3, web)
        found.clear()
        yield found

"""The Secrets in which a namespace keeps Airflow's Variables and connections."""

from dataclasses import dataclass

from tidemill.airflow_import.exports import Exports
from tidemill.api.airflow import CONNECTIONS_SECRET, VARIABLES_SECRET
from tidemill.api.base import Json
from tidemill.api.kinds import SECRET, Kind
from tidemill.client.cluster import Cluster
from tidemill.kube.errors import ApiError
from tidemill.project.changes import Action
from tidemill.text import some


@dataclass(frozen=True)
class SecretChange:
    name: str
    action: Action
    reason: str
    """The names of the entries that are new or differ. Never a value."""
    kind: Kind = SECRET

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}"


class Secrets:
    """Entries are added and replaced, as by `airflow variables import`, since projects share a namespace's."""

    def __init__(self, live: list[Json], given: Exports) -> None:
        self._live = {each["metadata"]["name"]: each for each in live}
        before = Exports.from_secrets(live)
        self.exports = before | given
        """What tasks will get."""
        self._wanted = {each["metadata"]["name"]: each for each in self.exports.secrets()}
        parts = (
            (VARIABLES_SECRET, given.variables, before.variables),
            (CONNECTIONS_SECRET, given.connections, before.connections),
        )
        self.changes = [
            SecretChange(name, "changed" if name in self._live else "added", some(differing, 10))
            for name, new, old in parts
            if (differing := sorted(key for key, text in new.items() if old.get(key) != text))
        ]

    @classmethod
    async def read(cls, cluster: Cluster, given: Exports) -> "Secrets":
        """Raises `ExportError`."""
        try:
            live = [await cluster.find(SECRET, name) for name in (VARIABLES_SECRET, CONNECTIONS_SECRET)]
        except ApiError as error:
            if error.code != 403 or given.variables or given.connections:
                raise
            cluster.warn("you may not read Secrets, so DAG files get no Variables or connections as they load")
            live = []
        return cls(list(filter(None, live)), given)

    async def write(self, cluster: Cluster, *, dry_run: bool) -> None:
        """Fails if somebody else has changed a Secret since it was read."""
        query = {"fieldManager": "tidemill-deploy"} | ({"dryRun": "All"} if dry_run else {})
        for change in self.changes:
            body, path = self._wanted[change.name], SECRET.path(cluster.namespace)
            if live := self._live.get(change.name):
                version = {"resourceVersion": live["metadata"]["resourceVersion"]}
                patch = {"metadata": version, "data": body["data"]}
                await cluster.transport.request("PATCH", f"{path}/{change.name}", query, patch)
            else:
                await cluster.transport.request("POST", path, query, body)

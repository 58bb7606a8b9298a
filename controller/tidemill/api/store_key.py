"""StoreKey: where the server is, and a key that it accepts for one namespace."""

from typing import Literal

from tidemill.api.base import Model, Resource

Access = Literal["runs", "logs", "rerun", "deploy"]
"""The names of a namespace's StoreKeys."""

# A StoreKey that a user creates, with no key, to have the server write the others in a namespace that has had no run.
WANTED = "wanted"

# The API server drops the `Authorization` header from what it proxies.
KEY_HEADER = "Tidemill-Key"
# The answer is the same whatever is wrong, so it does not tell whether a namespace exists.
KEY_REFUSED = "the key is wrong or has expired"
LOG_START_HEADER = "Tidemill-Log-Start"


class ServiceAddress(Model):
    namespace: str
    """The Service's namespace."""
    name: str
    """Its name."""
    port: str
    """The name of its port."""


class Key(Model):
    value: str
    """Random text."""
    expires_at: str
    """When the server stops accepting it."""


class StoreKeySpec(Model):
    service: ServiceAddress
    """Where the server answers."""
    keys: list[Key]
    """The newest first. A client uses that one."""


class StoreKey(Resource):
    """Written by Tidemill's server. Whoever may read `runs` may read the namespace's stored runs, and with `logs` its
    logs, code and files. `rerun` brings a pruned run back, and `deploy` uploads code and keeps environments."""

    api_version: Literal["store.tidemill.dev/v1"]  # type: ignore[assignment]
    """The API group and version."""
    spec: StoreKeySpec
    """The address and the keys."""

"""StoreKey: where the server is, and a key that it accepts for one namespace."""

from typing import Literal

from tidemill.api.base import Model, Resource

Access = Literal["runs", "logs", "rerun"]
"""The names of a namespace's StoreKeys."""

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
    """Written by Tidemill's server. Whoever may read `runs`, `logs` or `rerun` may read the namespace's stored runs,
    read its stored logs, or bring a pruned run back."""

    api_version: Literal["store.tidemill.dev/v1"]  # type: ignore[assignment]
    """The API group and version."""
    spec: StoreKeySpec
    """The address and the keys."""

"""How the server is started."""

from dataclasses import dataclass
from datetime import timedelta

from tidemill.api.store_key import ServiceAddress
from tidemill.store.store import Store


@dataclass(frozen=True)
class Options:
    store: Store
    retention: timedelta
    address: tuple[str, int]
    metrics_address: tuple[str, int]
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    """Empty means all."""
    service: ServiceAddress | None = None
    """Without one, the server publishes no keys, and so no client finds it."""
    files_retention: timedelta = timedelta(days=7)
    code_retention: timedelta = timedelta(days=7)
    quota: int = 5 * 2**30
    lease: tuple[str, str] | None = None

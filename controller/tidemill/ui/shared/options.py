"""How the shared UI is started."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from tidemill.ui.log_link import LogLink
from tidemill.ui.shared.claims import ClaimRules
from tidemill.ui.shared.site import Site


@dataclass(frozen=True)
class ProviderOptions:
    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    scopes: tuple[str, ...] = ()
    """Empty means the usual ones that the provider has."""
    claims: ClaimRules = field(default_factory=ClaimRules)


@dataclass(frozen=True)
class Options:
    site: Site
    address: tuple[str, int]
    metrics_address: tuple[str, int]
    sessions: tuple[str, str]
    """The Secret's namespace and name."""
    session_lifetime: timedelta
    provider: ProviderOptions | None = None
    """With none, people sign in with a Kubernetes token."""
    log_link: LogLink | None = None
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    """Empty means all."""

"""How the operator is started."""

import operator
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tidemill.engine.cluster.view import Installation


@dataclass(frozen=True)
class Options:
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    """Empty means all."""
    metrics_address: tuple[str, int] = ("127.0.0.1", 8080)
    lease: tuple[str, str] | None = None
    """Its namespace and name. Unset, operators that watch the same namespaces share one."""
    max_finished_jobs: int = 5000
    checks_per_second: float = 2
    timer: Callable[[], float] = time.perf_counter
    """Tells how long a computation has held the event loop."""
    call_engine: Callable[..., Any] = operator.call
    """The simulation replaces it, to check that the engine is pure."""
    installation: Installation = field(default_factory=Installation)

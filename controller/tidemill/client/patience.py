"""When a command gives up on a stream that fails."""

import time

from tidemill.kube.errors import ApiError, KubeError, Unreachable

_PATIENCE_SECONDS = 300


class Patience:
    def __init__(self) -> None:
        self._failing_since: float | None = None

    def report(self, error: KubeError | None) -> None:
        """Raises an error that no retry cures, or one that has lasted for minutes. None says that the stream works."""
        if error is None:
            self._failing_since = None
            return
        self._failing_since = self._failing_since or time.monotonic()
        busy = isinstance(error, ApiError) and (error.code >= 500 or error.code == 429)
        if not (busy or isinstance(error, Unreachable)) or time.monotonic() - self._failing_since > _PATIENCE_SECONDS:
            raise error

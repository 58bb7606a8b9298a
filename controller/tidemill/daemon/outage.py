"""Logging an outage of the API server once, however many watches it interrupts and however often they retry."""

import logging

from tidemill.kube.errors import ApiError, KubeError

log = logging.getLogger(__name__)


class OutageLog:
    def __init__(self) -> None:
        self._failing: set[str] = set()
        self._logged: set[int | None] = set()
        """The HTTP statuses of this outage. None stands for no answer."""

    def report(self, path: str, error: KubeError | None) -> None:
        if error:
            self._failing.add(path)
            code = error.code if isinstance(error, ApiError) else None
            if code not in self._logged:
                self._logged.add(code)
                log.warning("cannot watch %s, and will keep trying: %s", path, error)
        elif path in self._failing:
            self._failing.remove(path)
            if not self._failing:
                self._logged.clear()
                log.info("the watches work again")

"""Spacing out the attempts at a stream that keeps failing or ending."""

import asyncio
import math

from tidemill.kube.errors import ApiError, KubeError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_HEALTHY_AFTER = 10


class Backoff:
    def __init__(self) -> None:
        self._pause, self._retry_after, self._began = 0.0, 0.0, -math.inf

    def failed(self, error: KubeError) -> None:
        self._retry_after = error.retry_after if isinstance(error, ApiError) else 0

    async def before_attempt(self) -> None:
        """The first attempt does not wait, nor does one that follows a stream which lasted."""
        time = asyncio.get_running_loop().time
        lasted = time() - self._began > _HEALTHY_AFTER
        self._pause = 0 if lasted else min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        await asyncio.sleep(max(self._pause, self._retry_after))
        self._retry_after, self._began = 0, time()

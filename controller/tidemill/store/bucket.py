"""Objects in S3, Google Cloud Storage or Azure Blob Storage."""

import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import from_url

from tidemill.store.errors import Cause, StoreError

_FULL = re.compile(r"quota|StorageFull|Insufficient Storage", re.IGNORECASE)
_REFUSED = re.compile(r"status code: 4\d\d")
_KEY = re.compile(r"namespaces(/|%2F)[^\s<]*")
_LONGEST_MESSAGE = 600


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        # obstore would try for three minutes. The server tries again by itself, and says meanwhile what is wrong.
        with self._explained():
            self._store = from_url(url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)})

    async def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(await (await self._store.get_async(key)).bytes_async())
        return None

    async def exists(self, key: str) -> bool:
        with self._explained(), suppress(FileNotFoundError):
            await self._store.head_async(key)
            return True
        return False

    async def put(self, key: str, data: bytes) -> None:
        with self._explained():
            await self._store.put_async(key, data, use_multipart=False)

    async def delete(self, keys: Sequence[str]) -> None:
        # Google and Azure report a key that is already gone, which would end a deletion of several.
        for key in keys:
            with self._explained(), suppress(FileNotFoundError):
                await self._store.delete_async(key)

    async def keys(self, folder: str, after: str) -> AsyncGenerator[str]:
        with self._explained():
            async for page in self._store.list(folder, offset=after or None, chunk_size=100):
                for found in page:
                    # SeaweedFS and Azure Data Lake put the folder `a` before `a-b`. The index is in order either way.
                    if found["path"] <= after and found["path"].split("/") <= after.split("/"):
                        raise StoreError("refused", f"the bucket {self._url} does not list its keys in order")
                    yield (after := found["path"])

    async def folders(self, folder: str) -> list[str]:
        with self._explained():
            listed = await self._store.list_with_delimiter_async(folder)
        return sorted(prefix.rpartition("/")[2] for prefix in listed["common_prefixes"])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            # Every tenant can read the server's health, and a key names another's namespace and tasks.
            text = _KEY.sub("...", " ".join(str(error).partition("\n\nDebug source")[0].split()))
            denied = isinstance(error, PermissionDeniedError | UnauthenticatedError | FileNotFoundError | ValueError)
            cause: Cause = "refused" if denied or _REFUSED.search(text) else "unreachable"
            if _FULL.search(text.rpartition("status code")[2]) and "status code" in text:
                cause = "full"
            state = {"full": "is full", "refused": "refuses", "unreachable": "does not answer"}[cause]
            raise StoreError(cause, f"the bucket {self._url} {state}: {text[:_LONGEST_MESSAGE]}") from error

"""Opening a store, and the version of its format."""

import re
from pathlib import Path

import orjson

from tidemill.store.archives import Archives
from tidemill.store.errors import StoreError
from tidemill.store.folder import Folder
from tidemill.store.logs import Logs
from tidemill.store.objects import Backend, Objects, decode, key_part
from tidemill.store.runs import Runs

FORMAT = 1
_FORMAT_KEY = "format.json"
_BUCKET = re.compile(r"(s3|gs|az)://[^/@?#\s]+(/[^?#\s]*)?")


class NamespaceStore(Runs, Logs, Archives):
    """What is stored of one namespace."""


class Store:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._readable = False

    @classmethod
    def open(cls, url: str) -> "Store":
        """Nothing is read yet, so a store that is down can be opened. Raises `ValueError` for what names no store."""
        if _BUCKET.fullmatch(url):
            from tidemill.store.bucket import Bucket

            return cls(Bucket(url))
        path = url.removeprefix("file://")
        if not path or re.match(r"\w+:/", path):
            raise ValueError("a store is a folder, or s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX")
        return cls(Folder(Path(path).absolute()))

    @property
    def folder(self) -> Path | None:
        return self.backend.root if isinstance(self.backend, Folder) else None

    def namespace(self, name: str, uid: str) -> NamespaceStore:
        """With the Namespace's UID in every key, a namespace that is made again starts empty."""
        return self.stored_namespace(key_part(name), key_part(uid))

    def stored_namespace(self, name: str, uid: str) -> NamespaceStore:
        """One of those that `namespaces` gives."""
        return NamespaceStore(Objects(self._checked_backend, f"namespaces/{name}/{uid}"))

    async def namespaces(self) -> list[tuple[str, str]]:
        """The name and UID of each namespace of which something is stored."""
        backend = await self._checked_backend()
        names = await backend.folders("namespaces")
        return [(name, uid) for name in names for uid in await backend.folders(f"namespaces/{name}")]

    async def check(self) -> None:
        """Raises `StoreError` unless the store can be read and written now."""
        self._readable = False
        backend = await self._checked_backend()
        await backend.put("check", b"Tidemill writes this object to see whether the store works.\n")

    async def _checked_backend(self) -> Backend:
        if not self._readable:
            if (text := await self.backend.get(_FORMAT_KEY)) is None:
                await self.backend.put(_FORMAT_KEY, orjson.dumps({"format": FORMAT}))
            elif (found := decode(text, _FORMAT_KEY).get("format")) != FORMAT:
                cure = "upgrade Tidemill, or name another store"
                raise StoreError("format", f"the store has format {found}, and this release reads {FORMAT}; {cure}")
            self._readable = True
        return self.backend

"""Sessions, which every replica shares through one Secret.

A cookie is a random key. The Secret has its hash, and a record that only the cookie decrypts, so whoever reads
the Secret gets no session and no token.
"""

import asyncio
import base64
import hashlib
import math
import re
import secrets
import time
import zlib
from contextlib import suppress
from datetime import timedelta

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tidemill.api.base import Json
from tidemill.api.kinds import SECRET
from tidemill.kube.errors import ApiError, KubeError
from tidemill.kube.transport import Transport
from tidemill.ui.shared.person import Authority, Person, Proven, Refused

MOST_FOR_A_PERSON = 10
# A Secret holds 1 MiB. These count the characters of base64, which leaves room for renewals that grow.
_MOST_BYTES, _LONGEST_RECORD = 2**20, 64 * 2**10
_READ_EVERY_SECONDS = 2
_RENEWAL_SECONDS = 20
_NONCE_BYTES = 12
_COOKIE = re.compile(r"(?P<prefix>\d{10}\.[0-9a-f]{12})\.(?P<secret>[0-9a-f]{64})")


class Sessions:
    def __init__(self, transport: Transport, place: tuple[str, str], authority: Authority, lifetime: timedelta) -> None:
        """`place` is the Secret's namespace and name."""
        self._transport, self._path, self._authority = transport, SECRET.path(*place), authority
        self._records: dict[str, str] = {}
        self._read_at, self._reading = -math.inf, asyncio.Lock()
        self._renewals: dict[str, asyncio.Task[Proven | None]] = {}
        self.lifetime = lifetime

    async def begin(self, proven: Proven) -> str:
        """Gives the cookie. Its parts are when it ends, whose it is, and the key."""
        ends = int(time.time() + self.lifetime.total_seconds())
        cookie = f"{ends}.{_hash(proven.person.name)[:12]}.{secrets.token_hex(32)}"
        key, record = _key_of(cookie), _seal(cookie, proven)
        if len(record) > _LONGEST_RECORD:
            raise Refused("you are in too many groups; have the provider name only those that Kubernetes uses")
        await self.read(since=time.monotonic())
        await self._patch({"data": dict.fromkeys(self._surplus(key, record)) | {key: record}})
        return cookie

    async def end(self, cookie: str) -> None:
        if await self._record(cookie):
            await self._patch({"data": {_key_of(cookie): None}})

    async def person(self, cookie: str) -> Person | None:
        """None if the session has ended, or never was."""
        if not ((record := await self._record(cookie)) and (proven := _unseal(cookie, record))):
            return None
        if proven.good_until > time.time():
            return proven.person
        renewal = self._renewals.get(record)
        if renewal is None or (renewal.done() and not _is_good(renewal)):
            renewal = self._renewals[record] = asyncio.create_task(self._renew(cookie, record, proven))
        renewed = await asyncio.shield(renewal)
        return renewed and renewed.person

    async def read(self, since: float) -> None:
        """Callers share a read that began after `since`, so a flood of false cookies makes one call at a time."""
        if self._read_at >= since:
            return
        async with self._reading:
            if self._read_at < since:
                began = time.monotonic()
                self._records = (await self._transport.request("GET", self._path)).get("data") or {}
                self._read_at = began
                kept = set(self._records.values())
                self._renewals = {old: each for old, each in self._renewals.items() if old in kept or not each.done()}

    async def _record(self, cookie: str) -> str | None:
        if not _COOKIE.fullmatch(cookie) or _has_ended(cookie):
            return None
        # Another replica may have begun it a moment ago.
        key = _key_of(cookie)
        await self.read(since=time.monotonic() - (_READ_EVERY_SECONDS if key in self._records else 0))
        return self._records.get(key)

    async def _renew(self, cookie: str, record: str, old: Proven) -> Proven | None:
        is_shared = self._authority.spends_proofs
        held = _seal(cookie, old._replace(good_until=time.time() + _RENEWAL_SECONDS))
        # A provider that is shown a refresh token twice takes it as stolen, so only one replica may go on.
        if is_shared and not await self._replace(cookie, record, held):
            theirs = await self._record(cookie)
            return _unseal(cookie, theirs) if theirs else None
        try:
            renewed = await self._authority.confirm(old.proof)
        except Refused:
            await self.end(cookie)
            return None
        if is_shared and not await self._replace(cookie, held, _seal(cookie, renewed)):
            return None
        return renewed

    async def _replace(self, cookie: str, old: str, new: str) -> bool:
        path = f"/data/{_key_of(cookie)}"
        try:
            await self._patch([{"op": "test", "path": path, "value": old}, {"op": "add", "path": path, "value": new}])
        except ApiError as error:
            if error.code != 422:
                raise
            return False
        return True

    async def _patch(self, patch: Json | list[Json]) -> None:
        try:
            await self._transport.request("PATCH", self._path, None, patch)
        finally:
            with suppress(KubeError):
                await self.read(since=time.monotonic())

    def _surplus(self, key: str, record: str) -> list[str]:
        """The sessions that have expired, and the oldest of those that leave no room for this one."""
        surplus, size, own, whose = [], len(key) + len(record), 1, key.split(".")[1]
        for each in sorted(self._records, reverse=True):
            is_own = f".{whose}." in each
            grown = size + len(each) + len(self._records[each])
            if (
                not _COOKIE.fullmatch(each)
                or _has_ended(each)
                or own + is_own > MOST_FOR_A_PERSON
                or grown > _MOST_BYTES
            ):
                surplus.append(each)
            else:
                size, own = grown, own + is_own
        return surplus


def _is_good(renewal: asyncio.Task[Proven | None]) -> bool:
    return not renewal.exception() and (proven := renewal.result()) is not None and proven.good_until > time.time()


def _has_ended(cookie_or_key: str) -> bool:
    return int(cookie_or_key.partition(".")[0]) <= time.time()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _key_of(cookie: str) -> str:
    return f"{cookie.rpartition('.')[0]}.{_hash(cookie)}"


def _cipher(cookie: str) -> AESGCM:
    return AESGCM(bytes.fromhex(cookie.rpartition(".")[2]))


def _seal(cookie: str, proven: Proven) -> str:
    nonce, text = secrets.token_bytes(_NONCE_BYTES), zlib.compress(orjson.dumps(proven, default=list))
    return base64.b64encode(nonce + _cipher(cookie).encrypt(nonce, text, _key_of(cookie).encode())).decode()


def _unseal(cookie: str, record: str) -> Proven | None:
    data = base64.b64decode(record)
    try:
        text = _cipher(cookie).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], _key_of(cookie).encode())
    except (InvalidTag, ValueError):
        return None
    (name, groups, uid, extra), good_until, proof = orjson.loads(zlib.decompress(text))
    return Proven(Person(name, tuple(groups), uid, tuple((key, tuple(each)) for key, each in extra)), good_until, proof)

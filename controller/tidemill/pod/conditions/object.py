"""An object exists in S3, Google Cloud Storage or Azure Blob Storage."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError
from obstore.store import ObjectStore, from_url

from tidemill.pod import connection
from tidemill.pod.globs import alternatives, literal_start, matches_key
from tidemill.pod.listing import objects_below
from tidemill.pod.outcome import CONNECT_SECONDS, Failure, NotYet
from tidemill.pod.quiet import Entry, match_when_quiet

if TYPE_CHECKING:
    from obstore import ObjectMeta

_NO_ANSWER = re.compile(r"error sending request|timed out|request or response body")
_ENDPOINT = re.compile("ENDPOINT|^GOOGLE_BASE_URL$")
_BUSY = re.compile(r"5\d\d|429|408")
_URL = re.compile(r"https?://\S+")
_METADATA = re.compile(r"https?://[^/\s]+/(latest/api/token|computeMetadata/v1/|metadata/identity/oauth2/)")
_ANSWER = re.compile(r"status code: (\d+ [A-Za-z ]+)(?:.*?<Code>(.*?)</Code>\s*<Message>(.*?)</Message>)?", re.DOTALL)
_IDENTITY_PAUSES = (1, 2, 4, 8)


class _NoIdentityYet(NotYet):
    """GKE's metadata server does not answer a pod in its first seconds."""


def check(url: str, quiet_for: float, listing: str = "") -> dict[str, Any]:
    # The next check is in a new pod, which would be just as early.
    for pause in _IDENTITY_PAUSES:
        with suppress(_NoIdentityYet):
            return _check_once(url, quiet_for, listing)
        time.sleep(pause)
    return _check_once(url, quiet_for, listing)


def _check_once(url: str, quiet_for: float, listing: str) -> dict[str, Any]:
    scheme, _, rest = url.partition("://")
    bucket, _, pattern = rest.partition("/")
    root = f"{scheme.lower()}://{bucket}"
    if "//" in pattern:
        raise Failure(f"{url}: a key that holds // cannot be read; remove one slash")
    try:
        store, in_order = _open(root), not bucket.endswith("--x-s3")
        matches = (found for each in alternatives(pattern) for found in _matches(store, each, in_order))
        first = next((found for found in matches if not _is_folder_marker(store, found)), None)
        entries = (
            Entry(f"{root}/{found['path']}", (found["size"], found["e_tag"], changed), changed)
            for found in chain([first] if first else [], matches)
            for changed in [found["last_modified"].timestamp()]
        )
        # S3 dates an upload in parts by its start, and lists it only after its end.
        return match_when_quiet(
            first and f"{root}/{first['path']}", entries, url, quiet_for, listing, exact_dates=False
        )
    except (BaseError, OSError) as error:
        raise _explain(root, str(error)) from None


@cache
def _open(root: str) -> ObjectStore:
    """A checker opens each store once, so its checks share connections and temporary credentials."""
    given = connection.variables()
    # EKS gives pods AWS_REGION, which ranks above AWS_DEFAULT_REGION.
    if region := given.get("AWS_DEFAULT_REGION"):
        given.setdefault("AWS_REGION", region)
    os.environ.update(given.items() - os.environ.items())
    is_plain = any(_ENDPOINT.search(name) and value.startswith("http://") for name, value in os.environ.items())
    return from_url(
        root,
        client_options={"allow_http": is_plain, "connect_timeout": timedelta(seconds=CONNECT_SECONDS)},
        retry_config={"max_retries": 2},
    )


def _matches(store: ObjectStore, pattern: str, in_order: bool) -> Iterator["ObjectMeta"]:
    start, is_whole = literal_start(pattern)
    folder, _, name = start.rpartition("/")
    if is_whole and name:
        with suppress(FileNotFoundError):
            yield store.head(start)
            return
        # It may be a folder. Only a listing tells that, or a missing bucket, from a missing key.
        folder, name = start, ""
    # A listing takes whole folders only, so it is entered just before the first name that can match.
    after = start[:-1] if in_order and len(name) > 1 else ""
    parts = pattern.split("/")
    for found in objects_below(store, folder, after):
        key = found["path"]
        if matches_key(parts, key.split("/")):
            yield found
        elif in_order and key > start and not key.startswith(start):
            return


def _is_folder_marker(store: ObjectStore, found: "ObjectMeta") -> bool:
    """Consoles and Hadoop make a folder as the empty object `NAME/`, which a listing gives as `NAME`."""
    try:
        return not found["size"] and not store.head(found["path"])
    except FileNotFoundError:
        return True


def _explain(root: str, text: str) -> Exception:
    summary = text.partition("\n\nDebug source")[0]
    # The rest of a refusal's body repeats the request, with its signature and token.
    answer = _ANSWER.search(summary)
    cause = ": ".join(filter(None, answer.groups())) if answer else summary
    # A URL holds the user's key, which may have any word in it.
    passing = _BUSY.match(answer[1]) if answer else _NO_ANSWER.search(_URL.sub("", summary))
    if not answer and "certificate" in _URL.sub("", text).lower():
        return Failure(f"{root}: the server's certificate is not trusted: {cause}")
    if metadata := _METADATA.search(summary):
        # The servers of EC2 and Azure are older than any pod, so there silence means that there is none.
        if passing and (answer or metadata[1].startswith("computeMetadata")):
            return _NoIdentityYet(f"{root}: no credentials yet, from a connection or the metadata server: {cause}")
        return Failure(f"{root}: no credentials were found: {cause}")
    return NotYet(f"the store of {root} is not available: {cause}") if passing else Failure(f"{root}: {cause}")

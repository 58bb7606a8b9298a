"""An object exists in S3, Google Cloud Storage or Azure Blob Storage."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError
from obstore.store import ObjectStore, from_url

from tidemill.pod import connection
from tidemill.pod.globs import alternatives, literal_start, matches_key
from tidemill.pod.outcome import CONNECT_SECONDS, Failure, NotYet
from tidemill.pod.quiet import Entry, match_when_quiet

if TYPE_CHECKING:
    from obstore import ObjectMeta

_UNAVAILABLE = re.compile(r"status code: (5\d\d|429|408)|error sending request|timed out|request or response body")
_LASTING = re.compile(r"certificate|/latest/api/token|/computeMetadata/|/metadata/identity/", re.IGNORECASE)
_ANSWER = re.compile(r"status code: (\d+ [A-Za-z ]+)(?:.*?<Code>(.*?)</Code>\s*<Message>(.*?)</Message>)?", re.DOTALL)


def check(url: str, quiet_for: float, listing: str = "") -> dict[str, Any]:
    scheme, _, rest = url.partition("://")
    bucket, _, pattern = rest.partition("/")
    root = f"{scheme.lower()}://{bucket}"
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


def _open(root: str) -> ObjectStore:
    given = connection.variables()
    os.environ.update(given)
    is_plain = any("ENDPOINT" in name and value.startswith("http://") for name, value in os.environ.items())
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
    offset = start[:-1] if in_order and len(name) > 1 else None
    parts = pattern.split("/")
    for page in store.list(folder or None, offset=offset, chunk_size=1000):
        for found in page:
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
    if lasting := _LASTING.search(text):
        cure = "the server's certificate is not trusted" if lasting[0].isalpha() else "no credentials were found"
        return Failure(f"{root}: {cure}: {cause}")
    if _UNAVAILABLE.search(summary):
        return NotYet(f"the store of {root} is not available: {cause}")
    return Failure(f"{root}: {cause}")

"""The connection's Secret, and keeping what is in it out of messages."""

import os
import re
from collections.abc import Iterable
from urllib.parse import SplitResult, urlsplit

from tidemill.pod.outcome import Failure
from tidemill.protocol import CONNECTION_PREFIX
from tidemill.runner.masking import Secrets, supplied

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(?<=\S)\?[\w.%-]+=[^\s'\")]*")
_LONGEST_MESSAGE = 600


def variables() -> dict[str, str]:
    """A Secret made from a file usually ends with a newline, and may start with a byte order mark."""
    return {
        name.removeprefix(CONNECTION_PREFIX).upper(): value.removeprefix("\ufeff").strip()
        for name, value in os.environ.items()
        if name.startswith(CONNECTION_PREFIX)
    }


def url_text() -> str:
    if not (text := variables().get("URL")):
        raise Failure("the connection's Secret has no key URL, or does not exist")
    return text


def split_url(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        # A "/" or "#" in a password cuts it short, and its start then reads as a port.
        if url.hostname and (url.port is None or url.username or "@" not in url.path + url.fragment):
            return url
    except ValueError:
        pass
    raise Failure("the URL should look like scheme://user:password@host:port/path, with / ? # @ in a password encoded")


def address(url: SplitResult) -> str:
    return url.netloc.rpartition("@")[2]


def secrets(credentials: Iterable[str] = ()) -> Secrets:
    named = (*variables().items(), *(("token", each) for each in credentials))
    return Secrets([*supplied(), *((name, os.fsencode(value)) for name, value in named)])


def redact(message: str, also: Iterable[str] = ()) -> str:
    """One short line with no credential in it."""
    message = secrets(also).hide(message.encode(errors="replace")).decode(errors="replace")
    line = " ".join(_QUERY.sub("?***", _USER_INFO.sub("***@", message)).split())
    return line.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore")

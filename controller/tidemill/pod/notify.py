"""Sends one notification to every URL of the connection, through Apprise."""

import json
import logging
import os
import re
from functools import partial
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode

import apprise

from tidemill.pod import connection
from tidemill.pod.limit import within
from tidemill.pod.outcome import Failure
from tidemill.protocol import NOTIFICATION_VARIABLE, SENT_TO

_SEND_SECONDS = 60
_NO_RECIPIENT = "there is no recipient; add `to`"
_NEXT_URL = re.compile(r"\s*[\s,]\s*(?=[A-Za-z][A-Za-z0-9+]*://)")


def run() -> None:
    notification = json.loads(os.environ[NOTIFICATION_VARIABLE])
    urls = _NEXT_URL.split(connection.url_text())
    causes, sent = [], _sent_earlier(notification.get("sentTo", ""), len(urls))
    for number, url in enumerate(urls, 1):
        if str(number) in sent:
            continue
        label = f"URL {number} of {len(urls)}" if len(urls) > 1 else "the URL"
        try:
            print(f"sent by {within(_SEND_SECONDS, partial(_send, url, notification))}", flush=True)
            sent.append(str(number))
        except (Failure, TimeoutError) as error:
            cause = str(error) or f"no answer in {_SEND_SECONDS}s"
            causes.append(f"could not send to {label}: {connection.redact(cause, _tokens(url))}")
    if causes:
        raise Failure("; ".join(causes) + (f"{SENT_TO}{', '.join(sent)} of {len(urls)}" if sent else ""))


def _sent_earlier(places: str, count: int) -> list[str]:
    """Once a URL has been added to the Secret or removed, a place no longer tells which one was reached."""
    numbers, _, earlier_count = places.partition(" of ")
    return numbers.split(", ") if earlier_count == str(count) else []


def _send(url: str, notification: dict[str, Any]) -> str:
    """Returns the name of the service. Apprise gives the cause of a failure only to its log."""
    causes = _Causes()
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    logging.getLogger("apprise").addHandler(causes)
    asset = apprise.AppriseAsset(async_mode=False)
    asset.app_id = asset.app_desc = "Tidemill"
    sender = apprise.Apprise(asset=asset)
    if not sender.add(_for_apprise(url, notification.get("to") or [])):
        raise Failure(f"it is not one that Apprise can use. {causes}")
    causes.lines.clear()
    if not sender.notify(
        title=notification["title"],
        body=notification["body"],
        notify_type=apprise.NotifyType(notification["type"]),
        body_format=apprise.NotifyFormat.TEXT,
    ):
        raise Failure(str(causes) or _NO_RECIPIENT)
    return str(sender[0].service_name)


class _Causes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if record.levelno >= logging.WARNING or line.startswith("Socket Exception"):
            self.lines.append(line)

    def __str__(self) -> str:
        return " ".join(dict.fromkeys(self.lines))


def _for_apprise(text: str, to: list[str]) -> str:
    scheme = text.partition("://")[0].lower()
    if scheme in ("http", "https"):
        # Apprise knows the webhooks of Slack, Teams and others by their address.
        return text if apprise.Apprise.instantiate(text) else _webhook(connection.split_url(text))
    if scheme in ("smtp", "smtps"):
        url = connection.split_url(text)
        if not (to or url.path.strip("/") or "to" in dict(parse_qsl(url.query))):
            raise Failure(_NO_RECIPIENT)
        text = _mail(url)
    elif scheme not in ("mailto", "mailtos"):
        return text
    options = {"to": ",".join(to)} if to else {}
    if "format=" not in text:
        options["format"] = "text"
    return f"{text}{'&' if '?' in text else '?'}{urlencode(options, quote_via=quote)}"


def _webhook(url: SplitResult) -> str:
    """A "-" marks an option that Apprise passes on and does not read."""
    query = urlencode([(f"-{name}", value) for name, value in parse_qsl(url.query, True)], quote_via=quote)
    return url._replace(scheme="jsons" if url.scheme == "https" else "json", query=query).geturl()


def _mail(url: SplitResult) -> str:
    """A password is sent only over TLS, unless the URL says `mode=insecure`."""
    user = unquote(url.username or "")
    mode = "ssl" if url.scheme == "smtps" or url.port == 465 else "starttls" if url.password else "insecure"
    sender = user if "@" in user else "tidemill@localhost"
    options = {"smtp": url.hostname, "mode": mode, "from": sender} | dict(parse_qsl(url.query))
    return url._replace(scheme="mailto", query=urlencode(options, quote_via=quote)).geturl()


def _tokens(url: str) -> list[str]:
    """Services keep their secrets in any part of a URL, so only short parts and the server's name may be shown."""
    parts = re.split(r"[/:@?&=,#]", url.partition("://")[2] or url)
    server = re.findall(r"://(?:[^/]*@)?([\w-]+(?:\.[\w-]+)+)", url)[:1]
    return [url, *(part for part in parts if len(part) > 5 and part not in server)]

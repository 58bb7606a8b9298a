"""What a task may ask Tidemill's server about its run. Nothing is asked until the task needs it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from tidemill.runner import archive, transfer


class _Body:
    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    def __iter__(self) -> Iterator[bytes]:
        yield self._data


def outputs(task_id: str, map_index: int | None) -> dict[str, Any]:
    """The outputs of a task's instances, or of one of them."""
    query = urlencode({"task": task_id, **({} if map_index is None else {"index": map_index})})
    return dict(json.loads(_ask(f"pull the XComs of {task_id}", _whole, f"outputs?{query}")))


def run() -> dict[str, Any]:
    """The states of the run's tasks, and the dataset events that started it."""
    return dict(json.loads(_ask("read the run", _whole, "run")))


def save_state(check: int, text: str) -> None:
    _ask("keep the deferred task's state", _whole, f"state/{check}", _Body(text.encode()))


def load_state(check: int) -> str:
    return _ask("read the deferred task's state", _whole, f"state/{check}").decode()


def keep_xcoms(folder: str, texts: dict[str, str]) -> None:
    """Makes each XCom one of the task's files."""
    settings = _settings("keep an XCom that is large or holds a secret")
    os.makedirs(folder, exist_ok=True)
    for key, text in texts.items():
        with open(os.path.join(folder, _file_name(key)), "w", encoding="utf-8") as file:
            file.write(text)
    # A task with `files` has its folder uploaded when it ends.
    if "files" not in settings:
        transfer.upload({**settings, "files": folder})


def kept_xcom(task: str, map_index: int | None, key: str) -> Any:
    index = {} if map_index is None else {"index": map_index}
    query = urlencode({"name": _file_name(key), "xcom": "true", **index})
    return json.loads(_ask(f"download the XCom {key} of {task}", _one_file, f"files/{task}?{query}", _file_name(key)))


def _file_name(key: str) -> str:
    return f"xcom-{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"


def _settings(what: str) -> dict[str, Any]:
    if transfer.TRANSFER_VARIABLE not in os.environ:
        raise transfer.Refused(f"cannot {what}: that needs Tidemill's server. Install the chart with server.enabled")
    return dict(json.loads(os.environ[transfer.TRANSFER_VARIABLE]))


def _ask(what: str, request: Any, *arguments: Any) -> bytes:
    return bytes(transfer.patiently(_settings(what), what, request, *arguments))


def _whole(settings: Any, path: str, body: _Body | None = None) -> bytes:
    with closing(transfer.Exchange(settings, path, body)) as exchange:
        return exchange.rest()


def _one_file(settings: Any, path: str, name: str) -> bytes:
    with closing(transfer.Exchange(settings, path)) as exchange:
        head = exchange.line()
        if "error" in head:
            raise transfer.error_of(head["status"], head["error"])
        if "size" not in head:
            raise transfer.Refused("the store does not have it")
        entries = archive.read(exchange.chunks(head["size"], head["sha256"]))
        return b"".join(piece for entry, piece in entries if entry.name == name)

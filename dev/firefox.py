"""Firefox, driven over WebDriver BiDi, since Playwright drives only a build of its own."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from websocket import WebSocket, create_connection

from dev.shell import DevError, environment, wait_for
from dev.tools import can_use_apt, require_debian

_INSTALLED = ("firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox")
_PATIENCE = 180
# With no names and no proxy, it reaches only the addresses that a test gives it.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


class Firefox:
    def __init__(self, socket: WebSocket, downloads: Path) -> None:
        self._socket, self._ids, self.downloads = socket, count(), downloads
        self.errors: list[str] = []
        """Those of the pages' scripts."""
        self._call("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def goto(self, url: str) -> None:
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, script: str) -> Any:
        """Gives a plain value."""
        done = self._call("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True)
        if done["type"] != "success":
            raise DevError(done["exceptionDetails"]["text"])
        return done["result"].get("value")

    def cookies(self) -> dict[str, str]:
        return {each["name"]: each["value"]["value"] for each in self._call("storage.getCookies")["cookies"]}

    def shows(self, text: str, selector: str = "body") -> None:
        self._until(f"{_find(selector, text)} !== undefined", f"{selector} to show {text}")

    def click(self, text: str, selector: str = "a, button:enabled") -> None:
        self._until(f"((found) => (found?.click(), Boolean(found)))({_find(selector, text)})", f"{text} to click on")

    def _until(self, script: str, what: str) -> None:
        def holds() -> bool:
            # A script fails while the page changes.
            with suppress(DevError):
                return bool(self.evaluate(script))
            return False

        try:
            wait_for(holds, what, _PATIENCE)
        except DevError as error:
            raise DevError(f"{error}; the page says: {self.evaluate('document.body.innerText')}") from None

    def _call(self, method: str, **params: object) -> Any:
        self._socket.send(json.dumps({"id": (own := next(self._ids)), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != own:
            entry = message.get("params", {})
            # Firefox lists a WebSocket that cannot connect among them.
            if entry.get("type") == "javascript" and "wss://" not in entry["text"]:
                self.errors.append(entry["text"])
        if message["type"] == "error":
            raise DevError(f"Firefox refused {method}: {message['message']}")
        return message["result"]


def _find(selector: str, text: str) -> str:
    each = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return f"{each}.find((each) => each.textContent.includes({json.dumps(text)}))"


@contextmanager
def open_firefox() -> Iterator[Firefox]:
    if not any(map(shutil.which, _INSTALLED)) and can_use_apt():
        require_debian("firefox-esr")
    if not (program := next(filter(None, map(shutil.which, _INSTALLED)), None)):
        raise DevError("this test needs Firefox on the PATH")
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (downloads := Path(folder, "downloads")).mkdir()
        preferences = _PREFERENCES | {"browser.download.dir": str(downloads)}
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        Path(folder, "user.js").write_text("".join(lines))
        command = [
            program,
            "--headless",
            "--no-remote",
            "--profile",
            folder,
            "--remote-debugging-port=0",
            "about:blank",
        ]
        env, place = environment() | {"HOME": folder}, Path(folder, "WebDriverBiDiServer.json")
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                port = json.loads(wait_for(lambda: place.read_text() if place.exists() else "", "Firefox", _PATIENCE))[
                    "ws_port"
                ]
                address = f"ws://127.0.0.1:{port}/session"
                socket = create_connection(address, _PATIENCE, suppress_origin=True, http_no_proxy=["127.0.0.1"])
                with closing(socket):
                    yield Firefox(socket, downloads)
            finally:
                process.terminate()

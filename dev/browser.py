"""Chromium, installed on first use, and a running `tidemill ui` for it to visit."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from dev.shell import KUBECONFIG, DevError, environment, lock, run
from dev.tools import can_use_apt, require_debian

_INSTALLED = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def chromium() -> str | None:
    """The machine's own Chrome or Chromium, or else Debian's. None stands for the build that Playwright downloads."""
    if not any(map(shutil.which, _INSTALLED)) and can_use_apt():
        require_debian("chromium")
    for found in filter(None, map(shutil.which, _INSTALLED)):
        return found
    with lock("browser"):
        run(sys.executable, "-m", "playwright", "install", "--only-shell", "chromium")
    return None


@contextmanager
def open_browser() -> Iterator[Browser]:
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=chromium(), args=_QUIET)) as browser,
    ):
        yield browser


@contextmanager
def serve_ui(*arguments: str, kubeconfig: Path = KUBECONFIG) -> Iterator[str]:
    """Gives the address that it prints."""
    command = [str(Path(sys.executable).parent / "tidemill"), "ui", "--port=0", *arguments]
    env = environment() | {"KUBECONFIG": str(kubeconfig)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := process.stdout and process.stdout.readline().strip()):
                raise DevError("tidemill ui printed no address")
            yield url
        finally:
            process.terminate()

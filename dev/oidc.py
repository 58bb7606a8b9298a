"""A real OpenID Connect provider, installed from npm on first use."""

import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import trustme

from dev.cluster import listening_address
from dev.shell import CACHE, DevError, lock, run, say
from dev.tools import require_server

LIBRARY, NODE = "oidc-provider@9.13.3", "nodejs==22.13.0"
CLIENT_ID = "tidemill"


@dataclass
class OidcServer:
    settings_file: Path
    settings: dict[str, Any]
    ca_file: Path
    issuer: str = field(init=False)

    @property
    def client_secret(self) -> str:
        return str(self.settings["client"]["client_secret"])

    def set_person(self, login: str, *groups: str, **claims: object) -> None:
        known = {"email": f"{login}@example.com", "email_verified": True, "groups": groups}
        self.change(people=self.settings["people"] | {login: known | claims})

    def change(self, **settings: object) -> None:
        """`seconds` is how long an ID token lasts."""
        self.settings |= settings
        (draft := self.settings_file.with_suffix(".new")).write_text(json.dumps(self.settings))
        draft.replace(self.settings_file)


@contextmanager
def oidc_provider(host: str, redirect_uri: str) -> Iterator[OidcServer]:
    programs, authority = _node(), trustme.CA()
    with TemporaryDirectory() as folder:
        settings = {
            "library": _library(programs).as_uri(),
            "host": host,
            "listen": listening_address(host),
            "pem": authority.issue_cert(host).private_key_and_cert_chain_pem.bytes().decode(),
            "client": {"client_id": CLIENT_ID, "client_secret": secrets.token_hex(16), "redirect_uris": [redirect_uri]},
        }
        server = OidcServer(Path(folder, "settings.json"), settings, Path(folder, "ca.crt"))
        authority.cert_pem.write_to_path(server.ca_file)
        server.change(people={}, seconds=3600)
        command = [programs / "node", Path(__file__).with_name("oidc_provider.mjs"), server.settings_file]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                server.issuer = next((line.strip() for line in process.stdout or () if line.startswith("https:")), "")
                if not server.issuer:
                    raise DevError("the OpenID Connect provider did not start")
                yield server
            finally:
                process.terminate()


def _node() -> Path:
    """The folder of `node` and `npm`."""
    node = shutil.which("node")
    if node and Path(node).with_name("npm").exists() and int(run(node, "--version")[1:].partition(".")[0]) >= 20:
        return Path(node).parent
    if programs := require_server(NODE):
        return programs
    raise DevError("the OpenID Connect provider needs Node 20 or later, with npm, on the PATH")


def _library(programs: Path) -> Path:
    folder = CACHE / "npm" / LIBRARY
    with lock("npm"):
        if not (folder / ".installed").exists():
            say(f"Installing {LIBRARY}")
            folder.mkdir(parents=True, exist_ok=True)
            options = "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", f"--prefix={folder}"
            run(programs / "npm", "install", *options, LIBRARY, env={"PATH": f"{programs}:{os.environ['PATH']}"})
            (folder / ".installed").touch()
    return folder / "node_modules/oidc-provider/lib/index.js"

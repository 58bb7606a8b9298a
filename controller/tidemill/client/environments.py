"""What a stored environment holds."""

from dataclasses import dataclass, field

import orjson

from tidemill.client.server import Server
from tidemill.kube.errors import NotFound
from tidemill.runner.install import FACTS_FILE


@dataclass(frozen=True)
class Environment:
    python: str | None
    """Its version, or None if the image has no Python."""
    machine: str | None = None
    """The processor, if a package has compiled code."""
    digest: str = ""
    """The same for two installs of the same files."""
    packages: dict[str, str] = field(default_factory=dict)
    """The version of each."""


async def read_environment(server: Server, name: str) -> Environment:
    if not (facts := await server.read_file("environments", name, FACTS_FILE)):
        raise NotFound(f"the environment {name[:12]} was not made by `tidemill deploy`")
    found = orjson.loads(facts)
    return Environment(found["python"], found.get("machine"), found.get("digest", ""), found.get("packages", {}))

"""Finds Debian's PostgreSQL and MariaDB for the tests, and installs them on first use."""

import os
import shutil
from pathlib import Path

from dev.shell import DevError, run
from dev.tools import can_use_apt, require_debian


def postgres_programs() -> Path:
    """The folder that holds initdb and postgres."""
    versions = Path("/usr/lib/postgresql")
    if not any(versions.glob("*/bin/initdb")):
        _install("postgresql")
    return max(versions.glob("*/bin/initdb")).parent


def mariadb_server() -> Path:
    """The core packages set up no service. `mariadb-install-db` calls `my_print_defaults`, from the client's."""
    server = Path("/usr/sbin/mariadbd")
    if not server.exists() or not shutil.which("my_print_defaults"):
        _install("mariadb-server-core", "mariadb-client-core")
    return server


def _install(*packages: str) -> None:
    if can_use_apt():
        require_debian(*packages)
    elif os.environ.get("CI") and shutil.which("apt-get"):
        run("sudo", "--non-interactive", "apt-get", "update", "-qq")
        run("sudo", "--non-interactive", "apt-get", "install", "-qq", "--no-install-recommends", *packages)
    else:
        raise DevError(f"these tests need a database server: sudo apt-get install {' '.join(packages)}")

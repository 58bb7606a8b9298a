"""The tests' database servers, installed on first use: conda-forge's, or Debian's where it has no build."""

from pathlib import Path

from dev.shell import DevError
from dev.tools import MYSQL, POSTGRES, can_use_apt, require_debian, require_server


def postgres_programs() -> Path:
    """The folder that holds initdb and postgres."""
    return require_server(POSTGRES) or _from_debian("lib/postgresql/*/bin/initdb", "postgresql").parent


def mysql_commands() -> tuple[list[str | Path], list[str | Path]]:
    """The command that fills a new data folder, and the one that serves it. Debian's MySQL is MariaDB."""
    if programs := require_server(MYSQL):
        # The X protocol would listen on every address.
        server: list[str | Path] = [programs / "mysqld", "--no-defaults", "--mysqlx=OFF"]
        return [*server, "--initialize-insecure"], server
    # The core packages set up no service. `mariadb-install-db` calls `my_print_defaults`, from the client's.
    _from_debian("bin/my_print_defaults", "mariadb-client-core")
    mariadb = _from_debian("sbin/mariadbd", "mariadb-server-core")
    return ["mariadb-install-db", "--no-defaults", "--skip-test-db"], [mariadb, "--no-defaults"]


def _from_debian(pattern: str, package: str) -> Path:
    if not any(Path("/usr").glob(pattern)):
        if not can_use_apt():
            raise DevError(f"conda-forge has no such database server for this machine: sudo apt-get install {package}")
        require_debian(package)
    return max(Path("/usr").glob(pattern))

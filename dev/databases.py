"""The tests' database servers, installed on first use: conda-forge's, or Debian's where it has no build."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dev.cluster import listening_address
from dev.shell import DevError, wait_for
from dev.tools import MYSQL, POSTGRES, can_use_apt, require_debian, require_server


class Postgres(NamedTuple):
    url: str
    execute: Callable[[str], None]
    log: Path


@contextmanager
def postgres_server(host: str, port: int, password: str) -> Iterator[Postgres]:
    import psycopg

    programs, url = postgres_programs(), f"postgresql://ann:{password}@{host}:{port}/postgres"

    def execute(statement: str) -> None:
        with psycopg.connect(url, host=listening_address(host), autocommit=True) as database:
            database.execute(statement)

    with data_folder() as (folder, user):
        (folder / "password").write_text(password)
        options = ("--username=ann", "--pwfile=password", "--no-sync", "--encoding=UTF8", "--locale=C")
        subprocess.run([programs / "initdb", *options, "data"], cwd=folder, user=user, check=True)
        (folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        options_to_serve = ("-D", "data", "-F", "-h", listening_address(host), "-p", str(port), "-k", "")
        command: list[str | Path] = [programs / "postgres", *options_to_serve]
        with serving(command, folder, user, signal.SIGINT, execute, psycopg.OperationalError):
            yield Postgres(url, execute, folder / "log")


@contextmanager
def data_folder() -> Iterator[tuple[Path, str | None]]:
    """With the user to run as, since database servers refuse to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), user


@contextmanager
def serving(
    command: Sequence[str | Path],
    folder: Path,
    user: str | None,
    stop_signal: int,
    execute: Callable[[str], None],
    not_up: type[Exception],
) -> Iterator[None]:
    log = folder / "log"

    def answers() -> bool:
        assert process.poll() is None, log.read_text()
        with suppress(not_up):
            execute("SELECT 1")
            return True
        return False

    with log.open("w") as out, subprocess.Popen(command, cwd=folder, user=user, stdout=out, stderr=out) as process:
        try:
            wait_for(answers, f"{command[0]} to answer", 120)
            yield
        finally:
            process.send_signal(stop_signal)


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

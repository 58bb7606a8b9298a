"""The first cell of a query's result is true."""

import re
from contextlib import closing
from decimal import Decimal
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, unquote_to_bytes

from tidemill.api.limits import MAX_CHECK_SECONDS
from tidemill.pod import connection
from tidemill.pod.outcome import CONNECT_SECONDS, Failure, NotYet

Row = tuple[Any, ...] | None

# The server gives up just before the pod does, so that no query is left running.
_QUERY_SECONDS = MAX_CHECK_SECONDS - 2 * CONNECT_SECONDS
_FALSE_TEXT = ("", "0", "f", "false")
# A failure to connect has no SQLSTATE in libpq.
_POSTGRES_DOWN = re.compile(
    r"connection refused|timeout|timed out|no route|unreachable|resolve host|translate host|closed the connection"
    r"|connection reset|eof detected|the database system is|too many|connection slots"
    # A proxy that has yet to make its socket, and a failover while `target_session_attrs` asks for the primary.
    r'|socket "[^"]*" failed: no such file|session is read-only|server is in hot standby',
    re.IGNORECASE,
)
_POSTGRES_HOST = re.compile(r"(\[[^]]+]|[^][:]*)(:\d*)?")
_POSTGRES_PASSING = ("08", "40", "53", "55P03", "57")
_MYSQL_PASSING = (1040, 1053, 1203, 1205, 1213, 1927, 1969, 2002, 2003, 2006, 2013, 3024)
_MYSQL_TLS = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")


def check(parts: list[str], values: list[Any]) -> dict[str, Any]:
    url = connection.url_text()
    scheme, _, rest = url.partition("://")
    # SQLAlchemy's URLs name a driver after a "+".
    match scheme.lower().partition("+")[0]:
        case "postgresql" | "postgres":
            row = _postgres(rest, parts, values)
        case "mysql" | "mariadb":
            row = _mysql(connection.split_url(url), parts, values)
        case _:
            raise Failure("the connection's URL must start with postgresql:// or mysql://")
    if not row:
        raise NotYet("the query gave no row")
    cell = row[0]
    if isinstance(cell, bytes):  # MySQL's BIT
        cell = cell.strip(b"\0").decode(errors="replace")
    if not cell or (isinstance(cell, str) and cell.strip().lower() in _FALSE_TEXT):
        raise NotYet(f"the query gave {'NULL' if cell is None else str(cell).strip() or 'empty text'}")
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        cell = int(cell)
    return {"value": cell if isinstance(cell, int | float) else str(cell)}


def _postgres(after_scheme: str, parts: list[str], values: list[Any]) -> Row:
    import psycopg

    query = parts[0] + "".join(f" ${number} {part}" for number, part in enumerate(parts[1:], 1))
    url, hosts = _libpq_url(after_scheme)
    try:
        with closing(psycopg.connect(url, connect_timeout=CONNECT_SECONDS)) as database:
            database.read_only = True
            database.execute(f"SET LOCAL statement_timeout = '{_QUERY_SECONDS}s'")
            rows = psycopg.RawCursor(database).stream(query, values)
            return next(rows, None)
    except psycopg.Error as error:
        state, cause = error.sqlstate, error.diag.message_primary or str(error)
        if state.startswith(_POSTGRES_PASSING) and state != "08P01" if state else _is_down(cause):
            raise NotYet(f"{hosts or 'PostgreSQL'} is not available: {cause}") from None
        cure = "; give the value a type, with CAST(… AS text)" if state == "42P18" else ""
        raise Failure(f"PostgreSQL: {cause}{cure}") from None


def _libpq_url(after_scheme: str) -> tuple[str, str]:
    """The URL and its hosts. Unlike other URLs it may have several, or none and a socket's folder in its query."""
    authority = re.split("[/?#]", after_scheme)[0]
    login, at, hosts = authority.rpartition("@")
    rest = after_scheme.removeprefix(authority)
    # A "/" in a password cuts it short. Its start then reads as a port, and libpq would show it.
    is_cut_short = not at and ":" in hosts and "@" in rest.partition("=")[0]
    if is_cut_short or not all(map(_POSTGRES_HOST.fullmatch, hosts.split(","))):
        raise Failure("the URL should look like postgresql://user:password@host:port/db, with / ? # @ encoded")
    # libpq ends the password at the first "@", and would then show the rest as a host's name.
    return f"postgresql://{login.replace('@', '%40')}{at}{hosts}{rest}", hosts


def _is_down(cause: str) -> bool:
    """A host can have several addresses, of which one refuses the connection and another the password."""
    return bool(_POSTGRES_DOWN.search(cause)) and not re.search("password|does not exist|pg_hba", cause)


def _mysql(url: SplitResult, parts: list[str], values: list[Any]) -> Row:
    import pymysql

    try:
        database = pymysql.connect(
            host=url.hostname,
            port=url.port or 3306,
            user=unquote(url.username or ""),
            password=unquote_to_bytes(url.password or ""),
            database=unquote(url.path.lstrip("/")) or None,
            connect_timeout=CONNECT_SECONDS,
            **_mysql_tls(url),
        )
        with closing(database):
            return _first_mysql_row(database, parts, values)
    except pymysql.Error as error:
        cause = str(error.args[-1])
        if error.args[0] in _MYSQL_PASSING and "CERTIFICATE" not in cause:
            raise NotYet(f"{connection.address(url)} is not available: {cause}") from None
        raise Failure(f"MySQL: {cause}") from None


def _first_mysql_row(database: Any, parts: list[str], values: list[Any]) -> Row:
    cursor = database.cursor()
    is_mariadb = "MariaDB" in database.get_server_info()
    limit = f"max_statement_time = {_QUERY_SECONDS}" if is_mariadb else f"max_execution_time = {_QUERY_SECONDS}000"
    # The driver would paste escaped values into the query. PREPARE has the server bind them.
    names = [f"@tidemill_{number}" for number in range(len(values))]
    cursor.execute(", ".join([f"SET {limit}, sql_select_limit = 1", *(f"{name} = %s" for name in names)]), values)
    cursor.execute("START TRANSACTION READ ONLY")
    cursor.execute("PREPARE tidemill FROM %s", [" ? ".join(parts)])
    cursor.execute("EXECUTE tidemill" + (f" USING {', '.join(names)}" if names else ""))
    row: Row = cursor.fetchone()
    return row


def _mysql_tls(url: SplitResult) -> dict[str, Any]:
    import ssl

    options = {name.lower().replace("_", "-"): value for name, value in parse_qsl(url.query)}
    mode = options.get("ssl-mode", "VERIFY_IDENTITY" if "ssl-ca" in options else "PREFERRED").upper()
    if options.keys() - {"ssl-mode", "ssl-ca", "charset"} or mode not in _MYSQL_TLS:
        raise Failure(f"a mysql:// URL takes the options ssl-ca and ssl-mode, which is one of {', '.join(_MYSQL_TLS)}")
    if mode in ("DISABLED", "PREFERRED"):
        return {"ssl_disabled": mode == "DISABLED"}
    context = ssl.create_default_context(cafile=options.get("ssl-ca"))
    context.check_hostname = mode == "VERIFY_IDENTITY"
    context.verify_mode = ssl.CERT_NONE if mode == "REQUIRED" else ssl.CERT_REQUIRED
    return {"ssl": context}

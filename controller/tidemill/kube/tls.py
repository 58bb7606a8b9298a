"""Whom a connection trusts, and the certificate that it shows."""

import ssl
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Pem = Path | bytes


class _Context(ssl.SSLContext):
    """Checks the server against `server_name`. aiohttp's own setting for that is lost on the way through SOCKS."""

    server_name = ""

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: Any = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name or server_hostname, session)


def trusting(authority: bytes, server_name: str = "", verify: bool = True) -> ssl.SSLContext:
    """With no `authority`, the system's are trusted."""
    tls = _Context(ssl.PROTOCOL_TLS_CLIENT)
    tls.server_name = server_name
    # An intermediate authority is enough for kubectl.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif not authority:
        tls.load_default_certs()
    else:
        try:
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except ssl.SSLError:
            raise ValueError("the certificate authority is not a certificate in PEM form") from None
    return tls


def show_certificate(tls: ssl.SSLContext, certificate: Pem, key: Pem) -> None:
    with ExitStack() as stack:

        def as_file(pem: Pem) -> Path:
            """`ssl` reads certificates only from files."""
            if isinstance(pem, Path):
                return pem
            file = Path(stack.enter_context(TemporaryDirectory())) / "pem"
            file.write_bytes(pem)
            return file

        try:
            # With no password, OpenSSL would ask the terminal for one.
            tls.load_cert_chain(as_file(certificate), as_file(key), password="")
        except ssl.SSLError:
            raise ValueError("the client certificate and its key are not an unencrypted pair in PEM form") from None

"""Real servers for sensors and notifications. Each listens on one address, and stops when its block ends."""

import base64
import email
import email.policy
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from dev import databases
from dev.cluster import listening_address
from dev.providers import choose_cluster

LOOPBACK = "127.0.0.1"
PASSWORD = "s3cret-Pa55word"


def host_address():
    return choose_cluster().host_address()


def free_port(host):
    with socket.create_server((listening_address(host), 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def closed_port(host):
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind((listening_address(host), 0))
        yield f"{host}:{holder.getsockname()[1]}"


@contextmanager
def web_server(host, tls=None):
    """Answers from `pages`, a map of path to (status, body, headers). Paths under /private need ann's password."""
    pages, seen = {}, []
    login = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            status, text, headers = pages.get(self.path.partition("?")[0], (404, "", {}))
            if self.path.startswith("/private") and self.headers["Authorization"] != login:
                status, text, headers = 401, "", {}
            self.send_response(status)
            for name, value in {"Content-Length": len(text.encode()), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((listening_address(host), 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield SimpleNamespace(address=f"{host}:{server.server_port}", pages=pages, requests=seen)
        finally:
            server.shutdown()


@contextmanager
def smtp_server(host):
    """Keeps what it receives in `messages`, each with its `recipients` and the parsed `mail`."""
    from aiosmtpd.controller import Controller

    messages = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
            messages.append(SimpleNamespace(recipients=envelope.rcpt_tos, mail=mail))
            return "250 OK"

    port = free_port(host)
    controller = Controller(
        Handler(), hostname=listening_address(host), port=port, server_hostname="mail", ready_timeout=60
    )
    controller.start()
    try:
        yield SimpleNamespace(address=f"{host}:{port}", messages=messages)
    finally:
        controller.stop()


@contextmanager
def s3_server(host):
    """Moto, with the bucket `lake`. `secret` is a connection to it, and `checking_keys()` makes it refuse that."""
    import boto3
    from moto import settings
    from moto.s3.models import s3_backends
    from moto.server import ThreadedMotoServer

    # Moto keeps its buckets for the whole process.
    for regions in s3_backends.values():
        for backend in regions.values():
            backend.reset()
    server = ThreadedMotoServer(listening_address(host), 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    endpoint = f"http://{host}:{port}"
    secret = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test-key-id",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        # So that not even a broken check asks a real instance for credentials.
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": endpoint,
    }

    @contextmanager
    def checking_keys():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)
            yield

    try:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in secret.items():
                patch.setenv(name, value)
            patch.setenv("no_proxy", listening_address(host))
            client = boto3.Session("test-key-id", PASSWORD).client(
                "s3", endpoint_url=f"http://{listening_address(host)}:{port}"
            )
            client.create_bucket(Bucket="lake")
            yield SimpleNamespace(
                secret=secret, put=lambda key: client.put_object(Bucket="lake", Key=key), checking_keys=checking_keys
            )
    finally:
        server.stop()


def postgres_server(host):
    return databases.postgres_server(host, free_port(host), PASSWORD)


@contextmanager
def mysql_server(host):
    """The same, for MySQL or MariaDB."""
    import pymysql

    (initialize, server), port = databases.mysql_commands(), free_port(host)

    def execute(statement):
        with pymysql.connect(
            host=listening_address(host), port=port, user="ann", password=PASSWORD, database="shop"
        ) as database:
            database.cursor().execute(statement)
            database.commit()

    with databases.data_folder() as (folder, user):
        options = [f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--skip-name-resolve"]
        subprocess.run([*initialize, *options], cwd=folder, user=user, check=True)
        (folder / "init.sql").write_text(
            "CREATE DATABASE shop CHARACTER SET utf8mb4;\n"
            f"CREATE USER ann IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON shop.* TO ann;\n"
        )
        options += (
            f"--bind-address={listening_address(host)}",
            f"--port={port}",
            f"--socket={folder}/s",
            f"--init-file={folder}/init.sql",
        )
        with databases.serving([*server, *options], folder, user, signal.SIGTERM, execute, pymysql.OperationalError):
            yield SimpleNamespace(url=f"mysql://ann:{PASSWORD}@{host}:{port}/shop", execute=execute)

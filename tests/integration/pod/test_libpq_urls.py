"""The URLs that only libpq knows: several hosts, and a socket's folder."""

import socket
import threading
from contextlib import suppress
from urllib.parse import quote, urlsplit

import pytest

from tests.e2e.servers import LOOPBACK, PASSWORD, postgres_server


@pytest.fixture(scope="module")
def server():
    with postgres_server(LOOPBACK) as server:
        yield urlsplit(server.url)


@pytest.fixture
def ask(check):
    return lambda url: check({"sql": {"connection": "db", "query": "SELECT 1"}}, {"URL": f"postgresql://{url}"})


def test_several_hosts_are_tried_in_turn(ask, server, down):
    up = f"{server.hostname}:{server.port}"
    assert ask(f"ann:{PASSWORD}@{down},{up}/postgres?target_session_attrs=read-write").yes
    assert f"{down},{down} is not available" in ask(f"ann:{PASSWORD}@{down},{down}/postgres").not_yet
    assert "authentication failed" in ask(f"ann:x{PASSWORD}@{down},{up}/postgres").error
    read_only = "target_session_attrs=read-write&options=-c%20default_transaction_read_only%3Don"
    assert "read-only" in ask(f"ann:{PASSWORD}@{up}/postgres?{read_only}").not_yet
    for cut_short in (f"{PASSWORD}/x", f"12/{PASSWORD}", f"12?{PASSWORD}"):
        assert "encoded" in ask(f"ann:{cut_short}@{down},{up}/postgres").error


def test_a_socket_is_waited_for_and_used(ask, server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("p:r")
    in_query = f"ann:{PASSWORD}@/postgres?host={folder}"
    assert "is not available" in ask(in_query).not_yet

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(4096):
                target.sendall(data)

    def forward_one():
        with proxy.accept()[0] as client, socket.create_connection((server.hostname, server.port)) as database:
            threading.Thread(target=copy, args=(database, client), daemon=True).start()
            copy(client, database)

    with socket.create_server(f"{folder}/.s.PGSQL.5432", family=socket.AF_UNIX) as proxy:
        for url in (in_query, f"ann:{PASSWORD}@{quote(str(folder), safe='')}/postgres"):
            threading.Thread(target=forward_one, daemon=True).start()
            assert ask(url).yes

"""The checker's program, as a process with pipes."""

import os
import select
import socket
import ssl
import subprocess
import sys
from collections import deque
from contextlib import ExitStack

import pytest
import trustme

from dev.shell import wait_for
from tests.e2e.servers import LOOPBACK, PASSWORD, web_server
from tidemill.protocol import CONNECTION_PREFIX
from tidemill.runner.checker_protocol import LONGEST_REPORT, PREFIX, Answered, Garbled, Parser, Term, report, request
from tidemill.runner.masking import SECRET_OUTPUT


class Checker:
    def __init__(self, env=(), **secret):
        env = dict(env) | {CONNECTION_PREFIX + name: value for name, value in secret.items()}
        command = [sys.executable, "-m", "tidemill.pod", "checker"]
        self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        self.parser, self.reports, self.said = Parser(), deque(), b""

    def __enter__(self):
        self.send(request(5, "hello"))
        assert self.next() == Term(5)
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def send(self, data):
        self.process.stdin.write(data)

    def add(self, id, condition, term=5, deadline=3600, **settings):
        self.send(request(term, "add", id, condition, settings, [0, [1]], True, deadline, None))

    def file(self, id, path, **options):
        self.add(id, "file", pattern=str(path), quiet_for=0, **options)

    def http(self, id, url, has_base=False):
        self.add(id, "http", url=url, has_base=has_base, status=None, contains="")

    def next(self):
        while not self.reports:
            assert select.select([self.process.stderr], [], [], 120)[0], "the checker says nothing"
            chunk = os.read(self.process.stderr.fileno(), 4096)
            assert chunk, self.said
            self.said += chunk
            self.reports += self.parser.feed(chunk)
        return self.reports.popleft()

    def answer(self):
        found = self.next()
        return found.id, found.answer.kind, found.answer.text


def test_only_a_change_is_reported_and_a_check_that_hangs_delays_no_other():
    with web_server(LOOPBACK) as web, socket.create_server((LOOPBACK, 0)) as silent:
        with Checker(URL=f"http://ann:{PASSWORD}@{web.address}/private") as checker:
            checker.http("hangs", f"http://{LOOPBACK}:{silent.getsockname()[1]}/")
            checker.http("a", "export", has_base=True)
            assert checker.answer() == ("a", "not yet", f"export at {web.address} answered 404 Not Found")
            wait_for(lambda: len(web.requests) >= 3, "two more checks", 120)
            web.pages["/private/export"] = (200, "", {})
            assert checker.answer() == ("a", "yes", '{"status": 200}')
        assert PASSWORD.encode() not in checker.said


def test_checks_share_their_trust_and_each_still_verifies_its_server(tmp_path):
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(bundle := str(tmp_path / "ca.pem"))
    certificates = {
        "right": trusted.issue_cert(LOOPBACK),
        "another name": trusted.issue_cert("example.com"),
        "untrusted": trustme.CA().issue_cert(LOOPBACK),
    }
    with ExitStack() as servers, Checker({"REQUESTS_CA_BUNDLE": bundle}) as checker:
        for name, certificate in certificates.items():
            certificate.configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            web = servers.enter_context(web_server(LOOPBACK, tls))
            web.pages |= {"/": (302, "", {"Location": "/moved"}), "/moved": (200, "", {})}
            checker.http(name, f"https://{web.address}/")
            _, kind, text = checker.answer()
            assert (kind, "certificate verify failed" in text) == (
                ("yes", False) if name == "right" else ("error", True)
            )


def test_an_error_a_secret_or_an_odd_name_harms_no_other_check(tmp_path):
    (tmp_path / PASSWORD).touch()
    (tmp_path / os.fsdecode(b"odd-\xff\n")).touch()
    with Checker(TOKEN=PASSWORD) as checker:
        checker.file("relative", "in/*")
        checker.add("unknown", "nonsense")
        checker.file("secret", tmp_path / "s3*")
        checker.file("odd", tmp_path / "odd*")
        checker.file("last", tmp_path / "never", deadline=-1)
        answers = {each.id: each.answer for each in (checker.next() for _ in range(5))}
    assert answers["relative"].kind == answers["unknown"].kind == "error"
    assert answers["secret"].text == f"{SECRET_OUTPUT}TOKEN" and PASSWORD.encode() not in checker.said
    assert answers["odd"].kind == "yes" and answers["last"].is_last


def test_an_older_term_and_half_a_request_do_nothing(tmp_path):
    with Checker() as checker:
        checker.file("kept", tmp_path)
        assert checker.answer()[:2] == ("kept", "yes")
        checker.send(request(5, "drop", "kept")[:-3] + request(6, "hello") + request(4, "hello"))
        assert [checker.next() for _ in range(3)] == [Garbled(), Term(6), Term(6)]
        checker.send(request(5, "drop", "kept") + request(5, "retire"))
        checker.file("stale", tmp_path)
        checker.file("kept", tmp_path / "missing", term=6)
        assert checker.answer()[:2] == ("kept", "yes")
        checker.send(request(6, "retire"))
        assert checker.process.wait(120) == 0 and b"stale" not in checker.process.stderr.read()


@pytest.mark.parametrize(
    "line",
    [
        b"a library's warning",
        PREFIX + b"[" * 5000,
        PREFIX + b'["term", 1' + b" " * LONGEST_REPORT + b"]",
        report("answer", "a", ["yes", 1, "", False], [0, [1]]),
        report("answer", "a", ["yes", "", "", False], [0, [0]]),
        report("answer", "a", ["yes", "", "", False], [float("nan"), [1]]),
        report("answer", "a", ["yes", "", "", False], [0, []]),
    ],
    ids=range(7),
)
def test_the_operator_passes_over_what_is_no_report(line):
    parser, stream = Parser(), line + report("answer", "a", ["not yet", "\ud800", "", False], [1, [2]])
    [found] = [each for at in range(0, len(stream), 100) for each in parser.feed(stream[at : at + 100])]
    assert isinstance(found, Answered) and found.answer.text == "?"

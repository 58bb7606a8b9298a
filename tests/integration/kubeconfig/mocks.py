"""An API server, an OIDC provider and three kinds of proxy, which record what they are sent."""

import base64
import json
import select
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

import trustme

AUTHORITY = trustme.CA()
NAMES = ("127.0.0.1", "localhost", "api.corp.test", "idp.corp.test", "only-proxied.test", "192.0.2.7", "2001:db8::7")


def jwt(subject, seconds):
    claims = json.dumps({"sub": subject, "exp": int(time.time() + seconds)}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


FRESH_ID_TOKEN = jwt("fresh", 3600)


def client_pair(name):
    issued = AUTHORITY.issue_cert(f"{name}.test", common_name=name)
    return issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()


class Mock(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler=None, names=NAMES, host="127.0.0.1", port=0):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), handler or Api)
        self.port, self.tls = self.server_address[1], None
        self.reset()
        if names:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self.tls.verify_mode = ssl.CERT_OPTIONAL
            AUTHORITY.issue_cert(*names).configure_cert(self.tls)
            AUTHORITY.configure_trust(self.tls)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self, refusals=()):
        self.seen, self.refusals, self.refresh_token = [], list(refusals), "refresh-1"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
            super().finish_request(stream, client_address)


class _Http(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, code, body, headers=None):
        content = json.dumps(body).encode()
        self.send_response(code)
        for each in {"Content-Type": "application/json", "Content-Length": len(content), **(headers or {})}.items():
            self.send_header(*each)
        self.end_headers()
        self.wfile.write(content)


class Api(_Http):
    def do_GET(self):
        self.body()
        seen = {"host": self.headers["Host"].rpartition(":")[0]}
        if "/namespaces/" in self.path:
            before, _, after = self.path.partition("/namespaces/")
            seen |= {"prefix": before.partition("/api")[0], "namespace": after.partition("/")[0]}
        for name in map(str.lower, self.headers):
            if name.startswith(("authorization", "impersonate-", "proxy-")):
                seen[name] = ", ".join(self.headers.get_all(name))
        if self.server.tls and (certificate := self.connection.getpeercert()):
            seen["certificate"] = dict(each[0] for each in certificate["subject"])["commonName"]
        self.server.seen.append(seen)
        if self.server.refusals:
            code, headers = self.server.refusals.pop(0)
            self.reply(code, {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code}, headers)
        else:
            self.reply(200, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "items": []})

    do_POST = do_GET


class Provider(_Http):
    """Each refresh token works once. The client `form` must name itself in the form, and any other in a header."""

    def do_GET(self):
        self.reply(200, {"token_endpoint": f"https://{self.headers['Host']}/token"})

    def do_POST(self):
        form = dict(parse_qsl(self.body().decode()))
        client = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if client.startswith("form:"):
            return self.reply(401, {"error": "invalid_client"})
        if form["refresh_token"] != self.server.refresh_token:
            return self.reply(400, {"error": "invalid_grant"})
        self.server.seen.append({"client": client, **form})
        self.server.refresh_token += "+"
        tokens = {"access_token": "a", "id_token": FRESH_ID_TOKEN, "refresh_token": self.server.refresh_token}
        return self.reply(200, tokens)


def _relay(client, port):
    """Whatever name a proxy is asked for, it connects to loopback."""
    with socket.create_connection(("127.0.0.1", port)) as server:
        while ready := select.select([client, server], [], [], 10)[0]:
            if not (data := ready[0].recv(65536)):
                return
            (server if ready[0] is client else client).sendall(data)


class Proxy(_Http):
    def do_CONNECT(self):
        host, _, port = self.path.rpartition(":")
        tunnel = {"host": host, "login": self.headers.get("Proxy-Authorization")}
        if tunnel not in self.server.seen:
            self.server.seen.append(tunnel)
        self.close_connection = True
        if self.server.refusals:
            return self.reply(407, {})
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return _relay(self.connection, int(port))

    do_GET = do_POST = Api.do_GET


class Socks(socketserver.StreamRequestHandler):
    def handle(self):
        read, login = self.rfile.read, None
        with_password = 2 in read(read(2)[1])
        self.wfile.write(b"\5\2" if with_password else b"\5\0")
        if with_password:
            login = f"{read(read(2)[1]).decode()}:{read(read(1)[0]).decode()}"
            self.wfile.write(b"\1\0")
        host = read(read(1)[0]).decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        port = int.from_bytes(read(2))
        self.server.seen.append({"host": host, "login": login})
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        _relay(self.connection, port)

"""What an ingress controller is to the shared UI: TLS on loopback, with connections dealt out to its pods in turn."""

import asyncio
import re
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import trustme

from dev.kube import Kube
from dev.operators import START_TIMEOUT
from dev.shell import DevError, environment, wait_for

_HOST, _UI_PORT = "127.0.0.1", 8470


class Ingress:
    def __init__(self, port: int, authority: trustme.CA, forwards: ExitStack) -> None:
        self.url, self.tls = f"https://{_HOST}:{port}", ssl.create_default_context()
        authority.configure_trust(self.tls)
        self.authority, self._forwards, self._turns = authority, forwards, count()
        self.ports: list[int] = []
        """Of loopback, one for each pod."""

    def reach(self, kube: Kube, replicas: int) -> list[str]:
        """Wait for this many ready pods of the namespace's UI, and lead to them. Gives their names."""

        def ready() -> list[str]:
            pods = kube.list("pods", "app.kubernetes.io/name=tidemill-ui")
            living = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
            names = [
                pod["metadata"]["name"]
                for pod in living
                if pod["status"].get("containerStatuses", [{}])[0].get("ready")
            ]
            return names if len(names) == replicas else []

        names = wait_for(ready, "the UI to become ready", START_TIMEOUT)
        self._forwards.close()
        self.ports = [self._forwards.enter_context(_forwarded(kube.namespace, name)) for name in names]
        return names

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, asyncio.CancelledError):
                port = self.ports[next(self._turns) % len(self.ports)]
                pod_reader, pod_writer = await asyncio.open_connection(_HOST, port)
                await asyncio.gather(_pipe(reader, pod_writer), _pipe(pod_reader, writer))
        finally:
            writer.close()


@contextmanager
def open_ingress() -> Iterator[Ingress]:
    """Its address is known before there is a UI, which needs it."""
    authority, tls, stopped = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), threading.Event()
    authority.issue_cert(_HOST).configure_cert(tls)
    with socket.create_server((_HOST, 0)) as listener, ExitStack() as forwards:
        ingress = Ingress(listener.getsockname()[1], authority, forwards)

        async def serve() -> None:
            server = await asyncio.start_server(ingress.relay, sock=listener, ssl=tls)
            await asyncio.to_thread(stopped.wait)
            server.close()

        (thread := threading.Thread(target=lambda: asyncio.run(serve()))).start()
        try:
            yield ingress
        finally:
            stopped.set()
            thread.join()


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()


@contextmanager
def _forwarded(namespace: str, pod: str) -> Iterator[int]:
    command = ["kubectl", "port-forward", f"--namespace={namespace}", f"--address={_HOST}", pod, f":{_UI_PORT}"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (found := re.search(r":(\d+) ->", process.stdout.readline())):
                raise DevError(f"cannot forward a port to {pod}")
            # It prints a line for each connection, and would stop once the pipe is full.
            threading.Thread(target=process.stdout.read, daemon=True).start()
            yield int(found[1])
        finally:
            process.terminate()

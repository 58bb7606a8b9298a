"""A real S3 server, SeaweedFS, for the tests and benchmarks of the store."""

import json
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

from dev.cluster import LOOPBACK, listening_address
from dev.shell import PROGRAMS, DevError, wait_for
from dev.tools import require

BUCKET = "tidemill"
_KEY_ID, _SECRET_KEY, _REGION = "test-key-id", "test-secret-key", "us-east-1"
_PARTS = ("master", "volume", "filer", "s3")
_TIMEOUT = 120


class S3Server:
    """`url` names its bucket, and `environment` is all that a client of it needs."""

    url = f"s3://{BUCKET}"

    def __init__(self, host: str, folder: Path) -> None:
        address = listening_address(host)
        ports = _free_ports(address)
        # SeaweedFS puts these in /tmp whatever it is told, and a kill leaves them there.
        self._sockets = [Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock") for part in _PARTS]
        endpoint = f"http://{host}:{ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": _REGION,
            "AWS_ACCESS_KEY_ID": _KEY_ID,
            "AWS_SECRET_ACCESS_KEY": _SECRET_KEY,
            # So that not even a client that has lost its keys asks a real instance for some.
            "AWS_METADATA_ENDPOINT": endpoint,
        }
        self.client = boto3.Session(_KEY_ID, _SECRET_KEY, region_name=_REGION).client(
            "s3",
            endpoint_url=f"http://{address}:{ports['s3.port']}",
            config=Config(proxies={}, read_timeout=30, retries={"total_max_attempts": 1}),
        )
        keys = [{"accessKey": _KEY_ID, "secretKey": _SECRET_KEY}]
        identity = {"name": "tidemill", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *(str(PROGRAMS / "weed"), "server", "-dir=.", "-master.peers=none", "-master.telemetry=false"),
            *(f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", f"-s3.ip.bind={address}"),
            *(f"-{name}={port}" for name, port in ports.items()),
            *("-s3", "-s3.config=s3.json", "-s3.iam=false", "-s3.port.iceberg=0"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=100", "-volume.minFreeSpace=0"),
        ]
        # SeaweedFS would prefer any AWS keys in its environment to these.
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log)

    @contextmanager
    def refusing_writes(self) -> Iterator[None]:
        """Within the block a policy of the bucket answers each write with 403."""
        rule = {"Effect": "Deny", "Principal": "*", "Action": "s3:PutObject", "Resource": f"arn:aws:s3:::{BUCKET}/*"}
        self.client.put_bucket_policy(Bucket=BUCKET, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
        wait_for(lambda: not self._takes_writes(), "the S3 server to refuse writes", _TIMEOUT)
        try:
            yield
        finally:
            self.client.delete_bucket_policy(Bucket=BUCKET)
            self.wait_until_writable()

    def wait_until_writable(self) -> None:
        wait_for(self._takes_writes, "the S3 server to take writes", _TIMEOUT)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for path in self._sockets:
            path.unlink(missing_ok=True)

    def _takes_writes(self) -> bool:
        if self._process.poll() is not None:
            raise DevError(f"the S3 server exited with {self._process.returncode}")
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            self.client.put_object(Bucket=BUCKET, Key="probe", Body=b"probe")
            self.client.delete_object(Bucket=BUCKET, Key="probe")
            return True
        return False


@contextmanager
def seaweedfs(host: str = LOOPBACK) -> Iterator[S3Server]:
    """A server with one empty bucket. Pods reach it if `host` is the cluster's `host_address()`."""
    require("weed")
    with TemporaryDirectory() as folder:
        server = S3Server(host, Path(folder))
        try:
            try:
                # It takes one write at once, and then holds up the next until its 15 s of warming up are over.
                for _ in range(2):
                    server.wait_until_writable()
            except DevError as error:
                raise DevError(f"{error}; its log ends with:\n{Path(folder, 'log').read_text()[-4000:]}") from None
            yield server
        finally:
            server.kill()


def _free_ports(s3_address: str) -> dict[str, int]:
    parts = dict.fromkeys(_PARTS, LOOPBACK) | {"s3": s3_address}
    with ExitStack() as taken:
        return {
            f"{part}.{port}": taken.enter_context(socket.create_server((address, 0))).getsockname()[1]
            for part, address in parts.items()
            for port in ("port", "port.grpc")
        }

"""Running the program that a kubeconfig's `exec` names, which prints credentials."""

import asyncio
import base64
import json
import os
import subprocess
from contextlib import suppress

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tidemill.api.base import Json
from tidemill.api.limits import MAX_EXEC_PLUGIN_SECONDS
from tidemill.kube.kubeconfig import Cluster, Exec, cause_of

_EXTENSION = "client.authentication.k8s.io/exec"


class Status(BaseModel, defer_build=True):
    token: str | None = Field(None, repr=False)
    certificate: str | None = Field(None, alias="clientCertificateData")
    key: str | None = Field(None, alias="clientKeyData", repr=False)
    expires: AwareDatetime | None = Field(None, alias="expirationTimestamp")


class _ExecCredential(BaseModel, defer_build=True):
    api_version: str = Field(alias="apiVersion")
    status: Status


async def run(plugin: Exec, cluster: Cluster) -> Status:
    """Raises ValueError unless the plugin gives a token or a certificate."""
    try:
        printed = _ExecCredential.model_validate_json(await _output(plugin, cluster))
    except ValidationError as error:
        raise ValueError(f"{plugin.command} printed no ExecCredential: {cause_of(error)}") from None
    if printed.api_version != plugin.api_version:
        raise ValueError(f"{plugin.command} printed {printed.api_version}, and not {plugin.api_version}")
    status = printed.status
    if bool(status.certificate) != bool(status.key) or not (status.token or status.key):
        raise ValueError(f"{plugin.command} printed neither a token nor a certificate with its key")
    return status


async def _output(plugin: Exec, cluster: Cluster) -> bytes:
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ValueError(f"{plugin.command} has interactiveMode: Always, and standard input is not a terminal")
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    info = json.dumps({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    try:
        # The plugin shares standard error, where it prompts and says why it fails.
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={**os.environ, **{each.name: each.value for each in plugin.env}, "KUBERNETES_EXEC_INFO": info},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise ValueError(f"cannot run {plugin.command}: {error.strerror}. {plugin.install_hint}") from None
    try:
        async with asyncio.timeout(MAX_EXEC_PLUGIN_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise ValueError(f"{plugin.command} did not end within {MAX_EXEC_PLUGIN_SECONDS} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise ValueError(f"{plugin.command} failed with exit code {process.returncode}")
    return output


def _cluster_info(cluster: Cluster) -> Json:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(cluster.authority()).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((each.get("extension") for each in cluster.extensions if each.get("name") == _EXTENSION), None)
    return {key: value for key, value in info.items() if value} | {"config": config}

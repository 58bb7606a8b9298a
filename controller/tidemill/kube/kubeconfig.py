"""Reading the kubeconfig by kubectl's rules: which server to call, as whom, and in which namespace."""

import base64
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator
from yarl import URL

from tidemill.api.base import Json
from tidemill.kube.errors import NoCluster

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_SECTIONS = ("cluster", "context", "user")


def _beside_its_kubeconfig(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath((info.context or Path()) / path))


def _command(command: str, info: ValidationInfo) -> str:
    """A bare name is looked up in PATH."""
    return str(_beside_its_kubeconfig(Path(command), info)) if os.sep in command else command


def _server(address: str) -> str:
    url = URL(address if "://" in address else f"http://{address}")
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must be an https:// or http:// address")
    return str(url).rstrip("/")


_File = Annotated[Path, AfterValidator(_beside_its_kubeconfig)]
_Data = Annotated[bytes, BeforeValidator(lambda text: base64.b64decode("".join(str(text).split()), validate=True))]


class _Entry(pydantic.BaseModel, frozen=True, defer_build=True, alias_generator=lambda name: name.replace("_", "-")):
    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, given: Any) -> Any:
        return {key: each for key, each in given.items() if each not in (None, "")} if type(given) is dict else given

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """Entries hold secrets, which a traceback or a log must not show."""
        return []


def _at_most_one(settings: dict[str, object]) -> None:
    if len(given := [name for name, value in settings.items() if value]) > 1:
        raise ValueError(f"{' and '.join(given)} cannot be used together")


class Cluster(_Entry, frozen=True):
    server: Annotated[str, AfterValidator(_server)]
    certificate_authority: _File | None = None
    certificate_authority_data: _Data = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Json, ...] = ()

    @model_validator(mode="after")
    def _one_way_to_trust(self) -> Self:
        _at_most_one(
            {
                "certificate-authority": self.certificate_authority,
                "certificate-authority-data": self.certificate_authority_data,
                "insecure-skip-tls-verify": self.insecure_skip_tls_verify,
            }
        )
        return self

    @property
    def uses_tls(self) -> bool:
        return self.server.startswith("https:")

    def authority(self) -> bytes:
        file = self.certificate_authority
        return file.read_bytes() if file else self.certificate_authority_data


class _Variable(_Entry, frozen=True):
    name: str
    value: str = ""


class Exec(_Entry, frozen=True):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    command: Annotated[str, AfterValidator(_command)]
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field("IfAvailable", alias="interactiveMode")


class Oidc(_Entry, frozen=True):
    idp_issuer_url: str
    client_id: str
    client_secret: str = ""
    id_token: str = ""
    refresh_token: str = ""
    idp_certificate_authority: Path | None = None
    idp_certificate_authority_data: _Data = b""


class _AuthProvider(_Entry, frozen=True):
    config: Oidc

    @model_validator(mode="before")
    @classmethod
    def _is_oidc(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("name") != "oidc":
            raise ValueError(f'kubectl no longer has "{given.get("name")}"; use your cloud\'s exec plugin')
        return given


class User(_Entry, frozen=True):
    token: str = ""
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File | None = None
    client_certificate_data: _Data = b""
    client_key: _File | None = None
    client_key_data: _Data = b""
    exec: Exec | None = None
    auth_provider: _AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, list[str]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_identity(self) -> Self:
        _at_most_one({"token": self.token or self.token_file, "username": self.username or self.password})
        _at_most_one({"exec": self.exec, "auth-provider": self.auth_provider})
        _at_most_one(
            {"client-certificate": self.client_certificate, "client-certificate-data": self.client_certificate_data}
        )
        _at_most_one({"client-key": self.client_key, "client-key-data": self.client_key_data})
        if (self.client_certificate or self.client_certificate_data) and not (self.client_key or self.client_key_data):
            raise ValueError("a client certificate needs client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("as-uid, as-groups and as-user-extra need as")
        return self


class _Names(_Entry, frozen=True):
    cluster: str
    user: str = ""
    namespace: str = ""


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    user: User = field(default_factory=lambda: User.model_validate({}))
    namespace: str = "default"
    name: str | None = None
    """None for a pod's service account."""
    user_name: str = ""
    user_file: Path | None = None
    files: tuple[Path, ...] = ()


class _Loader(yaml.CSafeLoader):
    """kubectl reads an unquoted date as text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_E = TypeVar("_E", bound=_Entry)


class File:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._blamed():
            content = path.read_bytes()
            try:
                # JSON may be indented with tabs, which YAML forbids.
                self.document = json.loads(content)
            except ValueError:
                self.document = next(yaml.load_all(content, _Loader), None) or {}
            if not isinstance(self.document, dict):
                raise ValueError("it is not a map of clusters, contexts and users")
            self.entries = {section: self._by_name(section) for section in _SECTIONS}

    def entry(self, section: str, name: str, model: type[_E]) -> _E:
        with self._blamed(f'{section} "{name}": '):
            return model.model_validate(self.entries[section][name], context=self.path.absolute().parent)

    def _by_name(self, section: str) -> dict[str, Json]:
        listed, entries = self.document.get(f"{section}s") or [], {}
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise ValueError(f"{section}s must be a list of entries with a name")
        for each in listed:
            if (name := str(each.get("name") or "")) in entries:
                raise ValueError(f'it has two {section}s named "{name}"')
            entries[name] = each.get(section) or {}
        return entries

    @contextmanager
    def _blamed(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise NoCluster(f"cannot use the kubeconfig {self.path}: {place}{cause_of(error)}") from None


def cause_of(error: Exception) -> str:
    """One line, without the input that pydantic would quote, which may be a secret."""
    if isinstance(error, pydantic.ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    return " ".join(str(error).replace('in "<byte string>", ', "at ").split())


def load(name: str | None = None, paths: str | None = None) -> Context:
    """The named or current context of the files in `paths` or KUBECONFIG, and otherwise the pod's service account."""
    paths = paths or os.environ.get("KUBECONFIG") or "~/.kube/config"
    listed = (Path(each).expanduser() for each in paths.split(os.pathsep) if each)
    files = [File(path) for path in listed if os.path.exists(path)]  # noqa: PTH110 (Path.exists raises if forbidden)

    def first_with(section: str, wanted: str) -> File:
        for file in files:
            if wanted in file.entries[section]:
                return file
        raise NoCluster(f'there is no {section} "{wanted}" in {paths}')

    name = name or next((str(current) for file in files if (current := file.document.get("current-context"))), None)
    if not name:
        if _in_pod():
            return _of_pod()
        if any(file.entries["context"] for file in files):
            raise NoCluster(f"there is no current context in {paths}; pass --context")
        raise NoCluster(f"no cluster is configured in {paths}; set KUBECONFIG")
    names = first_with("context", name).entry("context", name, _Names)
    cluster = first_with("cluster", names.cluster).entry("cluster", names.cluster, Cluster)
    namespace = names.namespace or (_pod_namespace() if _in_pod() else "default")
    read = tuple(file.path for file in files)
    # A server without TLS is sent no credentials, so its user need not exist.
    if not names.user or not (cluster.uses_tls or any(names.user in file.entries["user"] for file in files)):
        return Context(cluster, namespace=namespace, name=name, files=read)
    file = first_with("user", names.user)
    return Context(cluster, file.entry("user", names.user, User), namespace, name, names.user, file.path, read)


def _in_pod() -> bool:
    told = os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT")
    return bool(told) and (_SERVICE_ACCOUNT / "token").is_file()


def _pod_namespace() -> str:
    with suppress(OSError):
        return os.environ.get("POD_NAMESPACE") or (_SERVICE_ACCOUNT / "namespace").read_text().strip() or "default"
    return "default"


def _of_pod() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster.model_validate({"server": server, "certificate-authority": _SERVICE_ACCOUNT / "ca.crt"})
    user = User.model_validate({"tokenFile": _SERVICE_ACCOUNT / "token"})
    return Context(cluster, user, _pod_namespace(), user_name="the pod's service account")

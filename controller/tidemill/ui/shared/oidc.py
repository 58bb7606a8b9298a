"""Signing in with OpenID Connect: the code flow with PKCE. Authlib speaks the protocol and checks the ID token."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from joserfc.errors import JoseError

from tidemill.api.base import Json
from tidemill.ui.shared.options import ProviderOptions
from tidemill.ui.shared.person import Proven, Refused

log = logging.getLogger(__name__)

T = TypeVar("T")

# Some providers refuse a scope that they do not list. The last one asks for a refresh token.
_USUAL_SCOPES, _SCOPES_IF_LISTED = ("openid", "email", "profile"), ("groups", "offline_access")
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_CALL_SECONDS, _KEPT_SECONDS, _CLOCK_SKEW_SECONDS, _SHORTEST_SECONDS = 10, 600, 60, 5


class Attempt(NamedTuple):
    state: str
    nonce: str
    verifier: str


class _Session(OAuth2Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """`REQUESTS_CA_BUNDLE` would otherwise win over the provider's own authority."""
        options["verify"] = self.verify
        return super().send(request, **options)


class _Client(OAuth2Mixin, OpenIDMixin, BaseApp):
    client_cls = _Session


class Provider:
    spends_proofs = True

    def __init__(self, options: ProviderOptions) -> None:
        self._options = options
        self._verify = str(options.ca_file) if options.ca_file else True
        self._known: tuple[float, _Client] | None = None
        # A provider that hangs must not take the threads that draw graphs.
        self._threads = ThreadPoolExecutor(8)

    async def begin(self, callback: str) -> tuple[str, Attempt]:
        """Gives the address to send the browser to."""
        made = await self._call(lambda client: client.create_authorization_url(callback))
        return made["url"], Attempt(made["state"], made["nonce"], made["code_verifier"])

    async def finish(self, callback: str, attempt: Attempt, answer: Mapping[str, str]) -> Proven:
        if "code" not in answer:
            said = answer.get("error_description") or answer.get("error") or "nothing"
            raise Refused(f"the provider answered: {said[:300]!r}")
        if answer.get("iss", self._options.issuer) != self._options.issuer:
            raise Refused("the answer came from another provider")
        return await self._redeem(
            attempt.nonce, "", redirect_uri=callback, code=answer["code"], code_verifier=attempt.verifier
        )

    async def confirm(self, proof: str) -> Proven:
        """As kubectl does, it gets a new ID token when the last one has expired."""
        if not proof:
            raise Refused("the provider gave no refresh token")
        return await self._redeem(None, proof, grant_type="refresh_token", refresh_token=proof)

    async def sign_out_address(self) -> str:
        address = str(await self._call(lambda client: client.server_metadata.get("end_session_endpoint")))
        return address if address.startswith("https://") else ""

    async def _redeem(self, nonce: str | None, old_proof: str, **grant: str) -> Proven:
        options = self._options
        wanted: dict[str, Any] = {
            "iss": {"essential": True, "values": [options.issuer]},
            "aud": {"essential": True, "value": options.client_id},
        }

        def redeem(client: _Client) -> tuple[Json, Json | None]:
            tokens = client.fetch_access_token(**grant)
            return tokens, client.parse_id_token(tokens, nonce, wanted, CodeIDToken, _CLOCK_SKEW_SECONDS)

        tokens, claims = await self._call(redeem)
        if not claims:
            raise Refused("the provider gave no ID token")
        good_until = max(claims["exp"], time.time() + _SHORTEST_SECONDS)
        return Proven(options.claims.person(claims), good_until, tokens.get("refresh_token") or old_proof)

    async def _call(self, work: Callable[[_Client], T]) -> T:
        try:
            async with asyncio.timeout(1.5 * _CALL_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, lambda: work(self._client()))
        except (AuthlibBaseError, JoseError) as error:
            raise Refused(f"the provider's answer does not sign you in: {error}") from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            log.warning("cannot use the provider %s: %r", self._options.issuer, error)
            raise Refused("the provider does not answer as it should; the log of Tidemill's UI says more") from None

    def _client(self) -> _Client:
        """It is made anew from time to time, so that a key that the provider has withdrawn is forgotten."""
        if self._known is None or time.monotonic() > self._known[0]:
            self._known = time.monotonic() + _KEPT_SECONDS, self._discover()
        return self._known[1]

    def _discover(self) -> _Client:
        options = self._options
        address = f"{options.issuer.rstrip('/')}/.well-known/openid-configuration"
        response = requests.get(address, verify=self._verify, timeout=_CALL_SECONDS)
        response.raise_for_status()
        metadata = response.json()
        if metadata["issuer"] != options.issuer:
            raise ValueError(f"it calls itself {metadata['issuer']}, and the two must be the same")
        if plain := [name for name in _ENDPOINTS if not metadata[name].startswith("https://")]:
            raise ValueError(f"its {plain[0]} is not an https:// address")
        listed = (each for each in _SCOPES_IF_LISTED if each in metadata.get("scopes_supported", ()))
        # Only a sign-in names scopes. A refresh that named one that was not granted would be refused.
        asked = {"scope": " ".join(dict.fromkeys(("openid", *(options.scopes or (*_USUAL_SCOPES, *listed)))))}
        settings: dict[str, Any] = {
            "code_challenge_method": "S256",
            "verify": self._verify,
            "default_timeout": _CALL_SECONDS,
        }
        methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if options.client_secret and "client_secret_basic" not in methods:
            settings["token_endpoint_auth_method"] = "client_secret_post"
        client = _Client(
            FrameworkIntegration("provider"),
            client_id=options.client_id,
            client_secret=options.client_secret,
            authorize_params=asked,
            client_kwargs=settings,
        )
        client.server_metadata.update(metadata)
        return client

"""Signing in with a token that the API server accepts."""

import re
import time
from contextlib import aclosing

from tidemill.api.kinds import SELF_REVIEW
from tidemill.kube.client import Client
from tidemill.kube.connection import Connection
from tidemill.kube.errors import ApiError
from tidemill.kube.transport import HttpTransport
from tidemill.ui.shared.person import AUTHENTICATED, Person, Proven, Refused

_TOKEN = re.compile(r"[!-~]{1,16384}")
_GOOD_SECONDS = 30


class Tokens:
    spends_proofs = False

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def confirm(self, proof: str) -> Proven:
        if not _TOKEN.fullmatch(proof):
            raise Refused("that is not a token; paste it whole, with nothing around it")
        began = time.time()
        try:
            # Unlike a TokenReview it is made with the token itself, so the UI needs no right in the whole cluster.
            async with aclosing(HttpTransport(self._connection.with_token(proof))) as transport:
                user = (await Client(transport).create(SELF_REVIEW, "", {}))["status"]["userInfo"]
        except ApiError as error:
            if error.code not in (401, 403):
                raise
            user = {}
        if AUTHENTICATED not in user.get("groups", ()):
            raise Refused("the cluster does not accept that token; it may have expired")
        extra = tuple((key, tuple(values)) for key, values in sorted(user.get("extra", {}).items()))
        person = Person(user["username"], tuple(user["groups"]), user.get("uid", ""), extra)
        return Proven(person, began + _GOOD_SECONDS, proof)

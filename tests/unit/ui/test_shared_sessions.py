"""Who somebody is, and how long their session holds."""

import asyncio
import base64
import time
from datetime import timedelta
from unittest.mock import Mock

import pytest

from tidemill.kube.errors import ApiError
from tidemill.ui.shared import sessions as sessions_module
from tidemill.ui.shared.claims import ClaimRules
from tidemill.ui.shared.person import AUTHENTICATED, Person, Proven, Refused
from tidemill.ui.shared.sessions import MOST_FOR_A_PERSON, Sessions
from tidemill.ui.shared.site import Site, page_path

CLAIMS = {"iss": "https://id", "sub": "7", "email": "ann@x", "groups": ["data", "system:masters"], "hd": "x"}
ANN = Person("ann", ("data",), "uid", (("scopes", ("a",)),))


@pytest.mark.parametrize(
    ("rules", "claims", "name", "groups"),
    [
        ({}, {}, "ann@x", ["data"]),
        ({"required": {"hd": "x"}}, {"groups": "one"}, "ann@x", ["one"]),
        ({"username_claim": "sub"}, {"groups": None}, "https://id#7", []),
        ({"username_claim": "sub", "username_prefix": "-"}, {"email_verified": False}, "7", ["data"]),
        ({"username_prefix": "o:", "groups_prefix": "o:"}, {}, "o:ann@x", ["o:data", "o:system:masters"]),
    ],
)
def test_claims_give_the_name_and_groups_that_the_api_server_would(rules, claims, name, groups):
    assert ClaimRules(**rules).person(CLAIMS | claims) == Person(name, (*groups, AUTHENTICATED))


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "system:admin"},
        {"email": ""},
        {"email": ["ann"]},
        {"email": "a\nb"},
        {"email_verified": False},
        {"email_verified": "false"},
        {"groups": [{"name": "data"}]},
        {"hd": "y"},
    ],
)
def test_claims_that_name_nobody_are_refused(claims):
    with pytest.raises(Refused):
        ClaimRules(required={"hd": "x"}).person(CLAIMS | claims)


@pytest.mark.parametrize(
    "address", ["http://ui.example", "https://ui.example/ui", "https://a@ui.example", "ui.example"]
)
def test_an_address_that_is_not_safe_or_not_an_origin_is_refused(address):
    with pytest.raises(ValueError, match="https"):
        Site(address)


@pytest.mark.parametrize("wanted", ["https://b.example", "@b.example", ".b.example", "/a\r\nb: c", "/auth/sign-in", ""])
def test_a_sign_in_leads_only_to_a_page_of_the_ui(wanted):
    assert Site("https://UI.example:443/").redirect(page_path(wanted)).headers["Location"] == "https://ui.example/"


class Scene:
    """The Secret, a provider whose refresh tokens work once, and the time."""

    spends_proofs = True

    def __init__(self, monkeypatch):
        self.data, self.now, self.shown, self.refuses = {}, time.time(), [], False
        monkeypatch.setattr(sessions_module, "time", Mock(time=lambda: self.now, monotonic=self.tick))
        self.one, self.other = (Sessions(self, ("home", "s"), self, timedelta(hours=1)) for _ in range(2))

    def tick(self):
        self.now += 0.001
        return self.now

    def proven(self, person=ANN, proof="secret-0"):
        return Proven(person, self.now + 600, proof)

    async def confirm(self, proof):
        self.shown.append(proof)
        if self.refuses:
            raise Refused
        return self.proven(ANN._replace(groups=()), f"secret-{len(self.shown)}")

    async def request(self, method, path, query=None, body=None):
        await asyncio.sleep(0)
        if isinstance(body, list):
            key = body[0]["path"].removeprefix("/data/")
            if self.data.get(key) != body[0]["value"]:
                raise ApiError(422, "the test failed")
            self.data[key] = body[1]["value"]
        elif body:
            self.data = {key: value for key, value in (self.data | body["data"]).items() if value}
        return {"data": dict(self.data)}


@pytest.fixture
def scene(monkeypatch):
    return Scene(monkeypatch)


@pytest.mark.parametrize("end", ["sign-out", "lifetime", "refusal"])
def test_a_session_holds_on_every_replica_until_it_ends(scene, end):
    async def play():
        cookie = await scene.one.begin(scene.proven())
        assert await scene.other.person(cookie) == ANN
        [(key, record)] = scene.data.items()
        assert b"secret" not in base64.b64decode(record)
        for false in (key, f"2{cookie[1:]}", cookie[:-1], ""):
            assert await scene.other.person(false) is None
        if end == "sign-out":
            await scene.one.end(cookie)
        scene.now += {"sign-out": 3, "lifetime": 3600, "refusal": 601}[end]
        scene.refuses = end == "refusal"
        assert [await each.person(cookie) for each in (scene.other, scene.one)] == [None, None]

    asyncio.run(play())


def test_replicas_show_a_refresh_token_only_once(scene):
    async def play():
        cookie = await scene.one.begin(scene.proven())
        for _ in range(2):
            scene.now += 601
            assert all(await asyncio.gather(*(each.person(cookie) for each in (scene.one, scene.other) * 3)))
            scene.now += 3
            assert [(await each.person(cookie)).groups for each in (scene.one, scene.other)] == [(), ()]
        assert scene.shown == ["secret-0", "secret-1"]

    asyncio.run(play())


def test_the_oldest_sessions_make_room(scene, monkeypatch):
    async def play():
        others, own = await scene.one.begin(scene.proven(Person("otto", ()))), []
        for _ in range(MOST_FOR_A_PERSON + 1):
            scene.now += 1
            own.append(await scene.one.begin(scene.proven()))
        assert [each for each in (others, *own) if not await scene.one.person(each)] == own[:1]
        monkeypatch.setattr(sessions_module, "_MOST_BYTES", 1000)
        await scene.one.begin(scene.proven(Person("vera", ())))
        assert len(str(scene.data)) < 1100 and await scene.one.person(own[-1])

    asyncio.run(play())

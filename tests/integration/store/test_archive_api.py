"""Users' calls for code, environments and files, and what a key of another kind or namespace gets."""

import asyncio

import aiohttp
import pytest

from tests.archives import archive_of, code_upload, files_upload, sha256
from tests.served_store import PROXY, SERVICE, a_run, served_store
from tests.unit.test_watches import until
from tidemill.api import limits
from tidemill.api.store_key import KEY_HEADER, WANTED
from tidemill.client.server import summon_server
from tidemill.kube.errors import ApiError
from tidemill.server.keys import Keys
from tidemill.store.records import Attempt

CODE = archive_of({"flows/orders.py": b"print('private')\n", "rows.bin": bytes(range(256)) * 2000, "empty": b""})
NAME, RECIPE = sha256(CODE), "e" * 64
BUILD = Attempt("uid-build", "install", None, 2)


async def refusal(call):
    with pytest.raises(ApiError) as raised:
        await call
    return raised.value.code, str(raised.value)


async def test_code_is_uploaded_once_and_read_by_file(url):
    async with served_store(url) as world:
        server = world.server
        assert not await server.has_archive("code", NAME)
        assert (await refusal(server.list_archive("code", NAME)))[0] == 410
        for _ in range(2):
            await server.put_code(NAME, CODE)
        assert await server.has_archive("code", NAME)
        assert not await server.has_archive("environments", NAME)
        assert await server.usage() == {"usedBytes": len(CODE), "quotaBytes": 2**30}
        read = [await server.read_file("code", NAME, path) for path in ("flows/orders.py", "empty", "flows", "../x")]
        assert read == [b"print('private')\n", b"", None, None]


async def test_each_refusal_of_code_says_why(tmp_path, monkeypatch):
    async with served_store(tmp_path, quota=100_000) as world:
        small = archive_of({"a": b"a"})
        wrong = (400, f"the archive's SHA-256 is {sha256(small)}, and not {NAME}")
        assert await refusal(world.server.put_code(NAME, small)) == wrong
        code, message = await refusal(world.server.put_code(NAME, CODE))
        assert (code, "quota of 97.7 KiB" in message) == (507, True)
        monkeypatch.setattr(limits, "MAX_CODE_BYTES", 1024)
        assert await refusal(world.server.put_code(NAME, small)) == (
            413,
            "the archive has 2 KiB, and the limit is 1 KiB",
        )
        assert (await world.server.usage())["usedBytes"] == 0


async def test_a_builds_files_become_an_environment_and_the_first_one_stays(url):
    async with served_store(url) as world:
        uploads, server = world.transfers.uploads(world.stored), world.server
        await uploads.put(files_upload(BUILD, CODE))
        world.runs["team", "build"] = a_run("build", tasks={"install": {"phase": "Failed", "attempt": 2}})
        for run in ("build", "missing"):
            assert (await refusal(server.keep_environment(RECIPE, run, "install")))[0] == 410

        world.runs["team", "build"] = a_run("build", tasks={"install": {"phase": "Succeeded", "attempt": 2}})
        await server.keep_environment(RECIPE, "build", "install")
        assert [each async for each in server.list_files("uid-build", "install")] == []
        assert (await server.usage())["usedBytes"] == len(CODE)

        await uploads.put(files_upload(BUILD, archive_of({"other": b""})))
        await server.keep_environment(RECIPE, "build", "install")
        assert await server.read_file("environments", RECIPE, "flows/orders.py") == b"print('private')\n"


async def test_no_route_gives_another_namespaces_archives_or_takes_a_key_of_another_kind(tmp_path):
    async with served_store(tmp_path) as world, aiohttp.ClientSession() as session:
        uploads = world.transfers.uploads(world.stored)
        await uploads.put(code_upload(CODE))
        await uploads.put(files_upload(BUILD, CODE))
        world.runs["team", "build"] = a_run("build", tasks={"install": {"phase": "Succeeded", "attempt": 2}})
        await world.server.keep_environment(RECIPE, "build", "install")
        await uploads.put(files_upload(BUILD, CODE))

        async def ask(namespace, method, path, key_of):
            key = world.store_keys[key_of]["spec"]["keys"][0]["value"]
            address = f"{world.url}{PROXY}/v1/namespaces/{namespace}/{path}"
            async with session.request(method, address, headers={KEY_HEADER: key}) as response:
                return response.status, await response.read()

        files = "run=uid-build&task=install&attempt=2"
        routes = {
            **{
                ("GET", f"{path}{end}"): "logs"
                for path in (f"code/{NAME}", f"environments/{RECIPE}")
                for end in ("", "/listing")
            },
            **{("GET", f"files{end}?{files}"): "logs" for end in ("", "/listing")},
            ("POST", f"code/{NAME}/use"): "deploy",
            ("POST", f"code/{NAME}"): "deploy",
            ("POST", f"environments/{RECIPE}?run=build&task=install"): "deploy",
        }
        for (method, path), access in routes.items():
            own = await ask("team", method, path, ("team", access))
            assert own[0] == 200, path
            for key_of in set(world.store_keys) - {("team", access)}:
                assert (await ask("team", method, path, key_of))[0] == 403, (path, key_of)
            elsewhere = await ask("other", method, path, ("other", access))
            assert elsewhere != own and b"orders.py" not in elsewhere[1], path
        climbing = files.replace("run=", "run=../../../team/uid-team/files/")
        assert (await ask("other", "GET", f"files?{climbing}", ("other", "logs")))[0] == 410


async def test_a_namespace_that_has_had_no_run_gets_its_keys_by_asking(tmp_path, monkeypatch):
    async def serve():
        await until(lambda: world.store_keys)
        world.keys = Keys(world.cluster.transport, None, world.uids.get)
        world.keys._note(world.store_keys["team", WANTED])
        world.keys.listed.set()
        await world.keys.renew_forever(SERVICE, list, world.store)

    async with served_store(tmp_path) as world:
        assert await summon_server(world.cluster)
        assert ("team", WANTED) not in world.store_keys

        world.store_keys.clear()
        with monkeypatch.context() as patch:
            patch.setattr("tidemill.client.server._KEYS_APPEAR_SECONDS", 0.01)
            assert await summon_server(world.cluster) is None

        world.store_keys.clear()
        monkeypatch.setattr("tidemill.client.server._KEYS_APPEAR_SECONDS", 120)
        serving = asyncio.create_task(serve())
        await (await summon_server(world.cluster)).put_code(NAME, CODE)
        serving.cancel()
        assert {namespace for namespace, _ in world.store_keys} == {"team"}

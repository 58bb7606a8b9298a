import asyncio
from hashlib import sha256

from tests.archives import archive_of
from tests.served_store import served_store
from tidemill.ui.past import Past
from tidemill.ui.views.changes import in_code


def test_two_archives_are_compared_by_content(tmp_path):
    same = {"big.txt": b"x" * 300_000}
    versions = same | {"load.py": b"n = 1\n", "gone.py": b""}, same | {"load.py": b"n = 2\n"}

    async def story():
        async with served_store(tmp_path) as world:
            codes = []
            for archive in map(archive_of, versions):
                codes.append({"archive": sha256(archive).hexdigest()})
                await world.server.put_code(codes[-1]["archive"], archive)
            found = await in_code(Past(), world.cluster, *codes)
            assert [(each["name"], each["change"], each["lines"][1:]) for each in found["parts"]] == [
                ("load.py", "changed", ["-n = 1", "+n = 2"]),
                ("gone.py", "removed", []),
            ]
            expired = await in_code(Past(), world.cluster, {"archive": "0" * 64}, codes[1])
            assert "cannot be compared" in expired["absent"]

    asyncio.run(story())

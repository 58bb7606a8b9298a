import asyncio

from tidemill.server import folder_lock


def test_a_second_server_writes_only_once_the_first_has_stopped(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(folder_lock, "_TRY_EVERY", 0)

    async def second():
        async with folder_lock.locked(tmp_path):
            return "written"

    async def both():
        async with folder_lock.locked(tmp_path):
            waiting = asyncio.create_task(second())
            while not (waiting.done() or "another server" in caplog.text):
                await asyncio.sleep(0)
            assert not waiting.done()
        return await waiting

    assert asyncio.run(both()) == "written"

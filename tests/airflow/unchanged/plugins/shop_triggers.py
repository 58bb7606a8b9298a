import asyncio

from airflow.triggers.base import BaseTrigger, TriggerEvent


class ThirdLookTrigger(BaseTrigger):
    """Stands for a job elsewhere, which is done when it is asked for the third time."""

    def __init__(self, job, token, pause):
        super().__init__()
        self.job, self.token, self.pause = job, token, pause

    def serialize(self):
        return "shop_triggers.ThirdLookTrigger", {"job": self.job, "token": self.token, "pause": self.pause}

    async def run(self):
        from shop.common import count

        while (looks := await asyncio.to_thread(count, self.job)) < 3:
            await asyncio.sleep(self.pause)
        yield TriggerEvent({"looks": looks, "token_length": len(self.token)})

    async def on_kill(self):
        """Only Airflow 3 knows this method."""
        from shop.common import tell

        await asyncio.to_thread(tell, event="on_kill", job=self.job)

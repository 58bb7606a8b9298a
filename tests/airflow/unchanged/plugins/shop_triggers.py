import asyncio

from airflow.triggers.base import BaseTrigger, TriggerEvent


class ThirdLookTrigger(BaseTrigger):
    """Stands for a job elsewhere, which is done when it is asked for the third time."""

    def __init__(self, job, token):
        super().__init__()
        self.job, self.token = job, token

    def serialize(self):
        return "shop_triggers.ThirdLookTrigger", {"job": self.job, "token": self.token}

    async def run(self):
        from shop.common import count

        while (looks := await asyncio.to_thread(count, self.job)) < 3:
            await asyncio.sleep(1.5)
        yield TriggerEvent({"looks": looks, "token_length": len(self.token)})

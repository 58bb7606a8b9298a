import time

from shop_triggers import ThirdLookTrigger

from shop.common import count, tell
from shop.compat import BaseOperator, Variable


class SlowOperator(BaseOperator):
    def __init__(self, tells_of_start=False, **arguments):
        super().__init__(**arguments)
        self.tells_of_start = tells_of_start

    def execute(self, context):
        if self.tells_of_start:
            tell(event="started", task=self.task_id)
        time.sleep(3600)

    def on_kill(self):
        tell(event="on_kill", task=self.task_id)


class JobOperator(BaseOperator):
    template_fields = ("job",)

    def __init__(self, job, pause=1.5, **arguments):
        super().__init__(**arguments)
        self.job, self.pause = job, pause

    def execute(self, context):
        context["ti"].xcom_push("submitted", count("submissions"))
        context["ti"].xcom_push("header", f"Bearer {Variable.get('api_key')}")
        self.defer(trigger=ThirdLookTrigger(self.job, Variable.get("api_key"), self.pause), method_name="collect")

    def collect(self, context, event):
        return [self.job, event, context["ti"].try_number]

"""The Job of a worker, and what makes two attempts' pods the same."""

import hashlib
from typing import NamedTuple

import orjson

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.common.status import without
from tidemill.engine.jobs.worker_pod import split_job, worker_spec
from tidemill.runner.worker_protocol import Grant, GrantId

_OF_ONE_ATTEMPT = (names.TASK_LABEL, names.ATTEMPT_LABEL, names.INDEX_LABEL)
# Leaves room for six digits, and for the six characters that a pod's name adds.
_RUN_IN_NAME = 23


class SharedPod(NamedTuple):
    """An attempt's Job, taken apart."""

    job: Json
    template: Json
    """The Job's pod template, less what differs between attempts."""
    digest: str
    grant: Grant

    @classmethod
    def of(cls, job: Json, id: GrantId, timeout: float) -> "SharedPod":
        """Raises `NeedsOwnPod`."""
        split, given = split_job(job, id, timeout), job["spec"]["template"]["metadata"]
        metadata = given | {"labels": without(given["labels"], _OF_ONE_ATTEMPT)}
        template = {"metadata": metadata, "spec": split.spec}
        # Long enough that no item's image can be made to pass for another.
        digest = hashlib.blake2b(orjson.dumps(template, option=orjson.OPT_SORT_KEYS), digest_size=12).hexdigest()
        return cls(job, template, digest, split.grant)

    def worker_job(self, run: StoredRun, number: int) -> Json:
        labels = self.template["metadata"]["labels"] | {names.WORKER_LABEL: str(number)}
        template = {
            "metadata": self.template["metadata"] | {"labels": labels},
            "spec": worker_spec(self.template["spec"], worker_secret(run, number)),
        }
        return self.job | {
            "metadata": self.job["metadata"] | {"name": worker_name(run.name, run.uid, number), "labels": labels},
            "spec": self.job["spec"] | {"template": template},
        }


def worker_name(run: str, run_uid: str, number: int) -> str:
    return f"{names.WORKER_PREFIX}{names.slug(run, _RUN_IN_NAME)}-{number}-{names.digest(run_uid, 'worker', number)}"


def worker_secret(run: StoredRun, number: int) -> str:
    """It follows from the run's UID, which no task is told, so every leader knows it."""
    return hashlib.blake2b(f"{run.uid} {number}".encode(), digest_size=8).hexdigest()

"""The record of an attempt that ran on a worker. The server stores it, and a client makes it from the live log."""

from tidemill.api.reasons import Reason
from tidemill.api.times import format_time
from tidemill.runner.worker_log import Section
from tidemill.store.records import AttemptRecord

START_ROTATED = "the kubelet had rotated its worker's log before the start of this part was read"
END_ROTATED = "the kubelet had rotated its worker's log before the end of this part was read"
_OF_THE_POD = ("pod", "podUID", "jobUID", "node", "container", "image")
_OF_ITS_END = ("finishedAt", "exitCode", "reason", "gap")


def record_of(section: Section, worker: AttemptRecord) -> AttemptRecord:
    """`worker` is the record of the worker's pod. It is complete once the pod's whole log has been read."""
    record = AttemptRecord(startedAt=format_time(section.started_at), phase="Running", complete=False)
    copied: tuple[str, ...] = _OF_THE_POD
    if ending := section.ending:
        reason = Reason.OOM_KILLED if ending.out_of_memory else Reason.ERROR if ending.code else "Completed"
        phase = "Succeeded" if reason == "Completed" else "Failed"
        record.update({"phase": phase, "finishedAt": format_time(ending.at), "exitCode": ending.code})
        record.update({"reason": str(reason), "complete": True})
    elif section.lacks_end:
        del record["phase"]
        record.update({"complete": True, "gap": END_ROTATED})
    elif worker.get("complete"):
        # The worker died under the task.
        record.update({"phase": "Failed", "complete": True})
        copied += _OF_ITS_END
    record.update({key: value for key, value in worker.items() if key in copied})  # type: ignore[typeddict-item]
    if section.lacks_start:
        record["gap"] = START_ROTATED
    return record

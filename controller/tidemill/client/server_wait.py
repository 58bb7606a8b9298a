"""Whether a task's pod waits for the server. Only its log tells that a transfer is being tried again."""

import re

from tidemill.api.base import Json
from tidemill.api.kinds import POD
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.reasons import Reason
from tidemill.api.task_status import TaskStatus
from tidemill.client.cluster import Cluster
from tidemill.client.explanation import Explanation
from tidemill.engine.jobs.transfers import IDENTITY_VOLUME
from tidemill.kube.errors import ApiError
from tidemill.protocol import DOWNLOAD_CONTAINER, UPLOAD_CONTAINER
from tidemill.runner.transfer import WAITING_FOR_SERVER
from tidemill.runner.worker_protocol import PREFIX

TRANSFERRING: dict[str, str] = {Reason.DOWNLOADING: DOWNLOAD_CONTAINER, Reason.UPLOADING: UPLOAD_CONTAINER}


async def awaited_server(cluster: Cluster, pod: Json, status: TaskStatus) -> list[Explanation]:
    if not any(each["name"] == IDENTITY_VOLUME for each in pod["spec"].get("volumes", ())):
        return []
    query = {
        "container": TRANSFERRING.get(status.get("reason", ""), MAIN_CONTAINER),
        # A worker adds a line of its own every five seconds.
        "tailLines": "500" if "worker" in status else "1",
        "limitBytes": "64000",
    }
    try:
        log = await cluster.transport.read(POD.path(cluster.namespace, pod["metadata"]["name"], "log"), query)
    except ApiError:
        return []
    last = re.sub(rf"{PREFIX}\w+ running .*", "", log.decode(errors="replace")).strip().rpartition("\n")[2]
    _, waits, cause = last.partition(WAITING_FOR_SERVER)
    message = waits.removeprefix("tidemill: ") + cause
    return [Explanation("server", "", "Awaited", "Unavailable", message, "tidemill doctor")] if waits else []

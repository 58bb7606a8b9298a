"""Stands in for Airflow 3's supervisor and API server, at the other end of the task runner's socket.

A socket rather than a call, since the Python of a virtualenv operator and a task's forks ask through it too.
"""

from __future__ import annotations

import os
import socket
import sys
import threading
from collections.abc import Iterator
from typing import Any

import msgspec
from airflow.sdk import Connection
from airflow.sdk.execution_time import comms
from airflow.sdk.log import mask_secret

from tidemill.runner.airflow import run_facts, surroundings
from tidemill.runner.airflow.attempt import Unsupported
from tidemill.runner.airflow.xcoms import LENGTH, MISSING, SKIP_DECISION

Message = Any
# What these tell is in the task runner's own result, or is only for Airflow's UI.
_NEED_NO_ANSWER = {
    *("AwaitInputTask", "DeferTask", "RescheduleTask", "RetryTask", "SucceedTask", "TaskState"),
    *("SetExecutionTimeout", "SetRenderedFields", "SetRenderedMapIndex", "UpdateDagRunNote"),
}
_IN_USERS_WORDS = {
    "PutVariable": "Variable.set()",
    "DeleteVariable": "Variable.delete()",
    "TriggerDagRun": "Triggering a DAG from Python",
    "GetAssetEventByAsset": "inlet_events",
    "GetAssetEventByAssetAlias": "inlet_events",
    "GetPreviousDagRun": "get_previous_dagrun()",
    "GetPreviousTI": "get_previous_ti()",
}
_CONNECTION_FIELDS = ("conn_id", "conn_type", "host", "schema", "login", "password", "port", "extra")


class _OwnComms:
    """In this process the task and its supervisor have one masker, so neither need tell the other of a secret."""

    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder

    def send(self, msg: Any) -> Any:
        return None if isinstance(msg, comms.MaskSecret) else self._decoder.send(msg)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decoder, name)


class Supervisor:
    def __init__(self, airflow: Any) -> None:
        self._airflow, self._attempt, self._xcoms = airflow, airflow.attempt, airflow.xcoms
        self._socket, self._tasks_end = socket.socketpair()
        self._tasks_end.set_inheritable(True)
        os.environ["__AIRFLOW_SUPERVISOR_FD"] = str(self._tasks_end.fileno())
        self.comms = _OwnComms(comms.CommsDecoder(socket=self._tasks_end))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._tasks_end.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._tasks_end.close()
        self._socket.close()

    def _serve(self) -> None:
        """A frame is four bytes of length, and then [id, body] for a request or [id, body, error] for an answer."""
        with self._socket.makefile("rb") as requests:
            while length := int.from_bytes(requests.read(4), "big"):
                number, message, *_ = msgspec.msgpack.decode(requests.read(length))
                try:
                    body = self._answer(message)
                    data = msgspec.msgpack.encode([number, body, None])
                except Exception as error:
                    body = None
                    data = msgspec.msgpack.encode([number, None, _error("GENERIC_ERROR", str(error))])
                frame = len(data).to_bytes(4, "big") + data
                if body and "fds" in body:
                    socket.send_fds(self._socket, [frame], body["fds"])
                    os.close(body["fds"][0])
                else:
                    self._socket.sendall(frame)

    def _answer(self, message: Message) -> Message:
        kind = message["type"]
        if kind in _NEED_NO_ANSWER:
            return None
        if not (handler := getattr(self, f"_on_{kind}", None)):
            raise Unsupported(_IN_USERS_WORDS.get(kind, f"The request {kind}"))
        return handler(message)

    def _on_MaskSecret(self, message: Message) -> None:
        mask_secret(message["value"], message["name"])

    def _on_ResendLoggingFD(self, _: Message) -> Message:
        """For the log records of another Python."""
        reading, writing = os.pipe()

        def relay() -> None:
            with open(reading, encoding="utf-8", errors="replace") as lines:
                sys.stdout.writelines(lines)

        threading.Thread(target=relay, daemon=True).start()
        return {"type": "SentFDs", "fds": [writing]}

    def _on_GetVariable(self, message: Message) -> Message:
        if (value := surroundings.given(self._attempt, "variables", message["key"])) is None:
            return _error("VARIABLE_NOT_FOUND", f"Variable {message['key']} not found")
        return {"type": "VariableResult", "key": message["key"], "value": value}

    def _on_GetVariableKeys(self, message: Message) -> Message:
        keys = [key for key in surroundings.variable_keys(self._attempt) if key.startswith(message["prefix"] or "")]
        page = keys[message["offset"] :][: message["limit"]]
        return {"type": "VariableKeysResult", "keys": page, "total_entries": len(keys)}

    def _on_GetConnection(self, message: Message) -> Message:
        conn_id = message["conn_id"]
        if not (text := surroundings.given(self._attempt, "connections", conn_id)):
            return _error("CONNECTION_NOT_FOUND", f"The conn_id `{conn_id}` isn't defined")
        connection = (Connection.from_json if text.startswith("{") else Connection.from_uri)(text, conn_id=conn_id)
        fields = {name: getattr(connection, name) for name in _CONNECTION_FIELDS}
        return {"type": "ConnectionResult", **fields, "conn_type": connection.conn_type or ""}

    def _on_SetXCom(self, message: Message) -> None:
        self._check_run(message)
        self._xcoms.push(message["task_id"], message["key"], message["value"])
        if message["key"] == SKIP_DECISION:
            self._xcoms.note_skips(message["value"])
        if message.get("mapped_length") is not None:
            self._xcoms.facts[LENGTH] = message["mapped_length"]

    def _on_SkipDownstreamTasks(self, message: Message) -> None:
        self._xcoms.note_skips({"skipped": [each if isinstance(each, str) else each[0] for each in message["tasks"]]})

    def _on_DeleteXCom(self, message: Message) -> None:
        self._on_SetXCom({**message, "value": {"skipped": []}})
        del self._xcoms.pushed[message["key"]]

    def _on_GetXCom(self, message: Message) -> Message:
        self._check_run(message)
        value = self._value(message, -1 if message["map_index"] is None else message["map_index"])
        return {"type": "XComResult", "key": message["key"], "value": value}

    def _on_GetXComCount(self, message: Message) -> Message:
        return {"type": "XComCountResponse", "len": len(self._indexes(message))}

    def _on_GetXComSequenceItem(self, message: Message) -> Message:
        indexes, offset = self._indexes(message), message["offset"]
        if not -len(indexes) <= offset < len(indexes):
            return _error("XCOM_NOT_FOUND", f"No XCom at {offset}")
        return {"type": "XComSequenceIndexResult", "root": self._value(message, indexes[offset])}

    def _on_GetXComSequenceSlice(self, message: Message) -> Message:
        indexes = self._indexes(message)[message["start"] : message["stop"] : message["step"]]
        return {"type": "XComSequenceSliceResult", "root": [self._value(message, index) for index in indexes]}

    def _check_run(self, message: Message) -> None:
        if message.get("previous_iteration"):
            raise Unsupported("An XCom of a loop's previous iteration")
        self._xcoms.check_run(message["dag_id"], message["run_id"], message.get("include_prior_dates"))

    def _indexes(self, message: Message) -> Any:
        self._check_run(message)
        return self._xcoms.indexes_with(message["task_id"], message["key"])

    def _value(self, message: Message, map_index: int) -> Any:
        value = self._xcoms.one(message["task_id"], message["key"], map_index)
        return None if value is MISSING else value

    def _on_GetTaskRescheduleStartDate(self, _: Message) -> Message:
        return {"type": "TaskRescheduleStartDate", "start_date": self._attempt.waiting_since}

    def _on_GetPrevSuccessfulDagRun(self, _: Message) -> Message:
        run = run_facts.previous_success(self._attempt, self._airflow.task.dag.timetable)
        names = ("data_interval_start", "data_interval_end", "start_date", "end_date")
        return {"type": "PrevSuccessfulDagRunResult", **{name: getattr(run, name, None) for name in names}}

    def _on_GetTICount(self, message: Message) -> Message:
        own = self._attempt
        filters = {name: value for name, value in message.items() if value is not None and name != "type"}
        # Each instance in a mapped group asks this of itself.
        if own.map_count and filters == {"dag_id": own.dag_id, "task_ids": [own.task_id], "run_ids": [own.run_id]}:
            return {"type": "TICount", "count": own.map_count}
        states = filters.get("states")
        found = [each for each in self._instances(message) if not states or (each.state or "null") in states]
        return {"type": "TICount", "count": len(found)}

    def _on_GetTaskStates(self, message: Message) -> Message:
        states = {
            each.task_id + (f"_{each.map_index}" if each.map_index >= 0 else ""): each.state
            for each in self._instances(message)
        }
        return {"type": "TaskStatesResult", "task_states": {self._attempt.run_id: states}}

    def _instances(self, message: Message) -> Iterator[run_facts.Instance]:
        own, run = self._attempt, self._airflow.dag_run
        is_own = message["run_ids"] == [own.run_id] or message["logical_dates"] == [run.logical_date]
        if message["dag_id"] != own.dag_id or not is_own:
            raise Unsupported(f"The state of another run or DAG ({message['dag_id']})")
        wanted = message["task_ids"]
        if group := message["task_group_id"]:
            wanted = [task.task_id for task in self._airflow.task.dag.task_group_dict[group].iter_tasks()]
        for each in run_facts.instances():
            if (not wanted or each.task_id in wanted) and message["map_index"] in (None, each.map_index):
                is_this_one = each[:2] == (own.task_id, own.map_index) and not own.callback
                yield each._replace(state=self._airflow.ti.state.value) if is_this_one else each

    def _on_GetDagRunState(self, message: Message) -> Message:
        if (message["dag_id"], message["run_id"]) != (self._attempt.dag_id, self._attempt.run_id):
            raise Unsupported(f"The state of another run or DAG ({message['dag_id']})")
        return {"type": "DagRunStateResult", "state": self._airflow.run_state}

    def _on_ValidateInletsAndOutlets(self, _: Message) -> Message:
        return {"type": "InactiveAssetsResult", "inactive_assets": []}

    def _on_GetAssetByName(self, message: Message) -> Message:
        field = "name" if "name" in message else "uri"
        for asset in self._airflow.assets():
            if getattr(asset, field) == message[field]:
                return {
                    "type": "AssetResult",
                    **{each: getattr(asset, each) for each in ("name", "uri", "group", "extra")},
                }
        raise Unsupported(f"Looking up the asset {message[field]}, which this DAG does not define,")

    _on_GetAssetByUri = _on_GetAssetByName

    def _on_GetTaskStateStore(self, message: Message) -> Message:
        if message["key"] in self._airflow.task_state:
            return {"type": "TaskStateStoreResult", "value": self._airflow.task_state[message["key"]]}
        if self._attempt.try_number > 1:
            print(f"tidemill: task_state_store starts empty in each try, so it has no {message['key']}")
        return _error("TASK_STORE_NOT_FOUND", message["key"])

    def _on_SetTaskStateStore(self, message: Message) -> None:
        self._airflow.task_state[message["key"]] = message["value"]

    def _on_DeleteTaskStateStore(self, message: Message) -> None:
        self._airflow.task_state.pop(message["key"], None)

    def _on_ClearTaskStateStore(self, _: Message) -> None:
        self._airflow.task_state.clear()


def _error(kind: str, text: str) -> Message:
    return {"type": "ErrorResponse", "error": kind, "detail": {"message": text}}

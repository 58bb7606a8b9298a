"""XComs as tasks' outputs: those that this task pushes, and those that it pulls from the rest of its run.

Values are JSON here, as Airflow's XCom backend has serialised them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from tidemill.runner.airflow import run_facts, server
from tidemill.runner.airflow.attempt import Attempt, Unsupported

RETURN_VALUE, SKIP_DECISION = "return_value", "skipmixin_key"
# What an output holds beside XComs: the tasks to skip, the number of map indexes, and the keys of the XComs in files.
SKIPPED, LENGTH, FILES = "$skipped", "$length", "$files"
_RESERVED = (SKIPPED, LENGTH, FILES, run_facts.EXTRAS)
MISSING: Any = object()

# A run's outputs may have 64 MiB in all, so each of 10,000 instances can have this much.
_INLINE_BYTES_OF_INSTANCE = 4 * 1024
_INLINE_BYTES = 64 * 1024
_DEEPEST = 16
_NOT_PLAIN_TEXT = re.compile("[\\x00\\ud800-\\udfff]")


class XComs:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.pushed: dict[str, Any] = {}
        self.facts: dict[str, Any] = {}
        """The output's entries that are no XComs."""
        self._secret_keys: set[str] = set()
        """Of the XComs that an earlier pod would have masked. This pod may never read that secret."""
        self._task: Any = None
        self._room = _INLINE_BYTES if attempt.map_index < 0 else _INLINE_BYTES_OF_INSTANCE
        self._sorted_out: dict[str, str] = {}
        self._in_files: dict[str, str] = {}
        self._answers: dict[tuple[str, int | None], _Answer] = {}

    def belong_to(self, task: Any) -> None:
        self._task = task

    def check_run(self, dag_id: str | None, run_id: str | None, include_prior_dates: bool | None = False) -> None:
        if include_prior_dates:
            raise Unsupported("xcom_pull(include_prior_dates=True)")
        if dag_id not in (None, self._attempt.dag_id) or run_id not in (None, self._attempt.run_id):
            raise Unsupported(f"An XCom of another run or DAG ({dag_id}, {run_id})")

    def push(self, task_id: str, key: str, value: Any) -> None:
        if task_id != self._attempt.task_id:
            raise Unsupported(f"Setting an XCom of another task ({task_id})")
        if key in _RESERVED:
            raise ValueError(f"Tidemill keeps the XCom key {key} for itself; choose another")
        self.pushed[key] = value

    def note_skips(self, decision: dict[str, list[str]]) -> None:
        """A branch names the children that it follows, and a short circuit the tasks that it skips."""
        children = set(self._task.downstream_task_ids)
        skipped = children - set(decision["followed"]) if "followed" in decision else set(decision["skipped"])
        self.facts[SKIPPED] = sorted(skipped.union(self.facts.get(SKIPPED, ())))

    def note_extras(self, extras: dict[str, Any]) -> None:
        if given := {uri: extra for uri, extra in extras.items() if extra}:
            self.facts[run_facts.EXTRAS] = given

    def latest_key(self, task_id: str) -> str:
        """For a pull with no key."""
        is_own = task_id == self._attempt.task_id and not self._attempt.callback
        outputs = [self.pushed] if is_own else self._answer(task_id, None).outputs.values()
        keys = [key for each in outputs for key in (*each.get(FILES, ()), *each) if key not in _RESERVED]
        return keys[-1] if keys else RETURN_VALUE

    def one(self, task_id: str, key: str, map_index: int) -> Any:
        """The value, or `MISSING`."""
        if not self._attempt.callback and (task_id, map_index) == (self._attempt.task_id, self._attempt.map_index):
            return self.pushed.get(key, MISSING)
        return self._answer(task_id, map_index if map_index >= 0 else None).value(key, map_index)

    def indexes_with(self, task_id: str, key: str) -> Sequence[int]:
        """The map indexes of the task's instances that have this XCom, in order. A task that is not mapped has -1."""
        own = self._attempt
        if key == RETURN_VALUE and self._maps_one_to_one(task_id):
            return range(own.map_count or 0)
        if task_id != own.task_id or own.callback:
            return self._answer(task_id, None).indexes_with(key)
        others = self._answer(task_id, None).indexes_with(key) if own.map_index >= 0 else ()
        return sorted({*others} - {own.map_index} | ({own.map_index} if key in self.pushed else set()))

    def map_length(self, task_id: str) -> int:
        """The number of items that the task gives to those that map over it."""
        indexes = self.indexes_with(task_id, RETURN_VALUE)
        if -1 not in indexes[:1]:
            return len(indexes)
        answer = self._answer(task_id, None)
        return int(answer.outputs[-1].get(LENGTH) or len(answer.value(RETURN_VALUE, -1)))

    def _maps_one_to_one(self, task_id: str) -> bool:
        """Then every instance of that task returned a value, and this one need not download them all to count them."""
        own, task = self._attempt, self._task
        expanded = getattr(task, "op_kwargs_expand_input", None) or getattr(task, "expand_input", None)
        arguments = list(expanded.value.values()) if expanded and isinstance(expanded.value, dict) else []
        source = getattr(arguments[0], "operator", None) if len(arguments) == 1 else None
        if own.map_index < 0 or source is None or source.task_id != task_id:
            return False
        return self._answer(task_id, own.map_index).count == own.map_count

    def _answer(self, task_id: str, map_index: int | None) -> _Answer:
        if task_id not in self._task.dag.task_dict or "render" in self._attempt.settings:
            return _Answer({"instances": []})
        answer = self._answers.get((task_id, None)) or self._answers.get((task_id, map_index))
        if not answer:
            answer = _Answer(server.outputs(task_id, map_index))
            # A sensor may wait for an XCom of a task that still runs.
            if answer.is_final:
                self._answers[task_id, map_index] = answer
        return answer

    def saved(self, redact: Callable[[str], str]) -> list[Any]:
        """What the next pod of a deferred task restores."""
        unsuited = (key for key, value in self.pushed.items() if not _suits_status({key: value}, redact))
        return [self.pushed, self.facts, sorted(self._secret_keys.union(unsuited))]

    def restore(self, saved: list[Any]) -> None:
        self.pushed, self.facts, self._secret_keys = saved[0], saved[1], set(saved[2])

    def keep_files(self, redact: Callable[[str], str]) -> None:
        """XComs that are large or hold a secret become files, and so stay out of the run's status."""
        self._in_files = self._sort_out(redact)
        if self._in_files:
            server.keep_xcoms(self._attempt.settings["files"], self._in_files)

    def output(self, redact: Callable[[str], str]) -> str:
        """A pod stores files only once, so what a callback has pushed since `keep_files` has to fit in here."""
        for key in self._sort_out(redact):
            print(f"tidemill: the XCom {key} is not kept, since a callback pushed it and it is large or holds a secret")
            del self.pushed[key]
        files = sorted(key for key in self.pushed if self._in_files.get(key) == self._sorted_out[key])
        inline = {key: value for key, value in self.pushed.items() if key not in files}
        return _text({**inline, **self.facts, **({FILES: files} if files else {})})

    def _sort_out(self, redact: Callable[[str], str]) -> dict[str, str]:
        """Of the XComs that are new since the last call, those that the output cannot hold."""
        texts = {key: _text(value) for key, value in self.pushed.items()}
        apart = {}
        for key in sorted(texts, key=lambda key: len(texts[key])):
            if self._sorted_out.get(key) != texts[key]:
                size = len(key) + len(texts[key])
                if (
                    size <= self._room
                    and key not in self._secret_keys
                    and _suits_status({key: self.pushed[key]}, redact)
                ):
                    self._room -= size
                else:
                    apart[key] = texts[key]
        self._sorted_out = texts
        return apart


class _Answer:
    """The server's answer for one task."""

    def __init__(self, answer: dict[str, Any]) -> None:
        self._name, self.count = answer.get("name", ""), answer.get("count")
        instances = answer["instances"]
        self.outputs = {_index_of(each): _xcoms_in(each["text"], answer["airflow"]) for each in instances}
        self.is_final = bool(instances) and all(each["phase"] in run_facts.FINISHED for each in instances)
        self._indexes: dict[str, list[int]] = {}

    def indexes_with(self, key: str) -> list[int]:
        if key not in self._indexes:
            having = (index for index, each in self.outputs.items() if key in each or key in each.get(FILES, ()))
            self._indexes[key] = sorted(having)
        return self._indexes[key]

    def value(self, key: str, map_index: int) -> Any:
        output = self.outputs.get(map_index, {})
        if key not in output and key in output.get(FILES, ()):
            output[key] = server.kept_xcom(self._name, map_index if map_index >= 0 else None, key)
        return output.get(key, MISSING)


def _index_of(instance: dict[str, Any]) -> int:
    return -1 if instance["index"] is None else int(instance["index"])


def _xcoms_in(text: str | None, is_airflow: bool) -> dict[str, Any]:
    """The output of any other action counts as its return value."""
    value = json.loads(text or "null")
    return {} if value is None else dict(value) if is_airflow else {RETURN_VALUE: value}


def _suits_status(value: Any, redact: Callable[[str], str], depth: int = 0) -> bool:
    """Whether it holds no secret, and nothing that the API server would refuse or round, such as NaN."""
    if isinstance(value, (dict, list)):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return depth < _DEEPEST and all(_suits_status(each, redact, depth + 1) for each in parts)
    if isinstance(value, str):
        return redact(value) == value and not _NOT_PLAIN_TEXT.search(value)
    return not isinstance(value, (int, float)) or abs(value) < 2**63


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))

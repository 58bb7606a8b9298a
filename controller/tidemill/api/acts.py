"""Who acted: the signature that a client writes with an act, and the entry that the operator makes of it."""

from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from tidemill.api.base import documented
from tidemill.api.limits import MAX_NOTE_LENGTH, MAX_USER_LENGTH

RequestAction = Literal["Cancel", "Rerun", "Approve", "Reject", "MarkSucceeded", "MarkFailed"]
Action = Literal["Start", RequestAction, "Backfill", "Suspend", "Resume", "Deploy"]


@documented
class Act(TypedDict):
    action: Action
    """What was done."""
    at: str
    """When the object was created, for `Start` and `Backfill`. For any other act, when the operator took it up."""
    user: NotRequired[str]
    """Who did it, as Kubernetes knows them. Absent if the act was not signed."""
    unverified: NotRequired[bool]
    """No admission policy has checked the name."""
    note: NotRequired[str]
    """Why, in their words."""
    tasks: NotRequired[str]
    """The first of the tasks that a request named."""
    definition: NotRequired[str]
    """A digest of the spec that a `Deploy` gave the workflow."""
    id: NotRequired[str]
    """The id of the signature or the request."""


class Signature(NamedTuple):
    """Its text is lines of `FIELD: VALUE`, since the admission policy can split lines and cannot parse JSON."""

    action: str
    user: str = ""
    groups: tuple[str, ...] = ()
    note: str = ""
    generation: int = 0
    """For `Deploy`: the generation that the write gives the Workflow."""
    version: int = 0
    """The resourceVersion that the signer had read, which orders the acts that wait for the operator."""

    def text(self) -> str:
        """Raises `ValueError` for a value that would read as two lines."""
        fields = [(key, value) for key, value in self._asdict().items() if value and key != "groups"]
        lines = [f"{key}: {value}" for key, value in (*fields, *(("group", each) for each in self.groups if each))]
        if broken := next((line for line in lines if "\n" in line), None):
            raise ValueError(f"{broken!r} has a line break")
        return "\n".join(lines)

    @classmethod
    def read(cls, text: str) -> "Signature | None":
        """It splits exactly as the policy does, so it takes no line for a name that the policy has not checked."""
        pairs = [(key, value) for key, colon, value in (line.partition(": ") for line in text.split("\n")) if colon]
        fields = dict(reversed(pairs))
        if not text.startswith("action: ") or len(user := fields.get("user", "")) > MAX_USER_LENGTH:
            return None
        groups = tuple(value for key, value in pairs if key == "group")
        generation, version = (_number(fields.get(key, "")) for key in ("generation", "version"))
        return cls(fields["action"], user, groups, fields.get("note", "")[:MAX_NOTE_LENGTH], generation, version)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 20 else 0

"""Signing an act, so that the operator records who did it."""

import secrets

import orjson

from tidemill.api.acts import Action, Signature
from tidemill.api.base import Json
from tidemill.api.kinds import BACKFILL, RUN, WORKFLOW, Kind
from tidemill.api.limits import MAX_NOTE_LENGTH, MAX_SIGNED_GROUPS, MAX_USER_LENGTH
from tidemill.api.names import ACT_PREFIX
from tidemill.client.cluster import Cluster
from tidemill.engine.cluster.signatures import suspends
from tidemill.engine.common.status import without
from tidemill.kube.errors import KubeError
from tidemill.text import printable

_JUDGED_BY_GROUP = ("Start", "Approve", "Reject", "Rerun", "MarkSucceeded", "MarkFailed")


def new_id(action: str) -> str:
    return f"{action.lower()}-{secrets.token_hex(4)}"


def clean_note(text: str) -> str:
    """The note on one line. Raises `ValueError` if it is too long."""
    note = " ".join(printable(text).split())
    if len(note) > MAX_NOTE_LENGTH:
        raise ValueError(f"the note has {len(note):,} characters, and the limit is {MAX_NOTE_LENGTH}")
    return note


async def sign(
    cluster: Cluster, action: Action, id: str = "", *, generation: int = 0, version: str = ""
) -> dict[str, str]:
    """The annotation to write together with the act. A request's signature has the request's id."""
    user, groups = await cluster.who()
    if len(user) > MAX_USER_LENGTH:
        raise KubeError(f"cannot record who acts: the name is longer than the limit of {MAX_USER_LENGTH} characters")
    claimed = groups[:MAX_SIGNED_GROUPS] if action in _JUDGED_BY_GROUP else ()
    try:
        text = Signature(action, user, claimed, clean_note(cluster.note), generation, int(version or 0)).text()
    except ValueError as error:
        raise KubeError(f"cannot record who acts: {error}") from None
    return {ACT_PREFIX + (id or new_id(action)): text}


async def sign_change(cluster: Cluster, kind: Kind, live: Json | None, wanted: Json) -> dict[str, str]:
    """The signatures of whatever acts it takes to turn the live object into the wanted one."""
    if kind in (RUN, BACKFILL) and not live:
        return await sign(cluster, "Start" if kind is RUN else "Backfill")
    if kind is not WORKFLOW:
        return {}
    before = live or {"metadata": {"generation": 0, "resourceVersion": ""}, "spec": {}}
    version, signatures = before["metadata"]["resourceVersion"], dict[str, str]()
    if _definition(before) != _definition(wanted):
        signatures |= await sign(cluster, "Deploy", generation=before["metadata"]["generation"] + 1, version=version)
    was, will_be = (suspends(each["spec"], each["metadata"].get("annotations") or {}) for each in (before, wanted))
    if was != will_be:
        signatures |= await sign(cluster, "Suspend" if will_be else "Resume", version=version)
    return signatures


def _definition(workflow: Json) -> bytes:
    return orjson.dumps(without(workflow["spec"], ("suspend",)), option=orjson.OPT_SORT_KEYS)

"""Who may give an approval that names its approvers."""

from tidemill.api.acts import Signature
from tidemill.api.sensor import ApprovalSensor
from tidemill.engine.cluster.view import Installation
from tidemill.text import some

NAMES_UNCHECKED = "no admission policy checks names here; ask the operator's admin to set admissionPolicy in the chart"
_MOST_NAMED = 5


def may_give(approval: ApprovalSensor, signature: Signature, installation: Installation) -> bool:
    """Where names are not checked anybody could claim any, so none counts."""
    if not approval.names_approvers or installation.anybody_approves:
        return True
    is_named = signature.user in (approval.users or ()) or not set(signature.groups).isdisjoint(approval.groups or ())
    return installation.names_checked and bool(signature.user) and is_named


def approvers_in_words(approval: ApprovalSensor) -> str:
    *others, last = named = [*(approval.users or ()), *(f"the group {each}" for each in approval.groups or ())]
    return f"{some(others, _MOST_NAMED)} or {last}" if 1 < len(named) <= _MOST_NAMED else some(named, _MOST_NAMED)

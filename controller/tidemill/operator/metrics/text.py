"""Prometheus' text format, written directly: the client library's object for each series costs too much at our size."""

from tidemill.api import kinds
from tidemill.api.kinds import Kind
from tidemill.engine.cluster.stored import StoredObject

OBJECT_LABELS: dict[Kind, str] = {kinds.WORKFLOW: "workflow", kinds.DATASET: "dataset", kinds.POOL: "pool"}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def heading(name: str, metric_type: str, meaning: str) -> str:
    return f"# HELP tidemill_{name} {meaning}\n# TYPE tidemill_{name} {metric_type}\n"


def identity(stored: StoredObject) -> str:
    """The labels that name an object. Kubernetes allows nothing in a name that needs escaping."""
    return f'namespace="{stored.namespace}",{OBJECT_LABELS[stored.kind]}="{stored.name}"'


def label(name: str, value: object) -> str:
    """One more label, to go after an identity."""
    return f',{name}="{str(value).translate(_ESCAPES)}"'


def sample(name: str, labels: str, value: float) -> str:
    return f"tidemill_{name}{{{labels}}} {value}\n"

"""The fields of a task that shape its pod."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from tidemill.api.base import DROP_NULLS, FreeForm, Line, Model, ObjectName, Short, Text, cel, count_set


def _quantity(given: Any) -> Any:
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        raise ValueError("should be a quantity, such as 500m, 2 or 1Gi")
    return given


Quantity = Annotated[Any, AfterValidator(_quantity)]
Quantities = Annotated[dict[str, Quantity], Field(max_length=32), DROP_NULLS]
_ONE_SOURCE = "a mount needs exactly one of claim, secret and configMap"


class Resources(Model):
    requests: Quantities | None = None
    """What the container is guaranteed, such as `{cpu: 500m, memory: 1Gi}`."""
    limits: Quantities | None = None
    """What the container may use at most."""


class SecretKey(Model):
    secret: ObjectName
    """The Secret's name."""
    key: Short
    """The key in it."""


class SourceReference(Model):
    name: ObjectName
    """The object's name."""
    optional: bool = False
    """Start even if the object is missing."""


class EnvSource(Model):
    prefix: Short | None = None
    """Put before each variable's name."""
    config_map_ref: SourceReference | None = None
    """Take the variables from this ConfigMap."""
    secret_ref: SourceReference | None = None
    """Take the variables from this Secret."""


class Mount(Model):
    model_config = cel((f"{count_set('claim', 'secret', 'configMap')} == 1", _ONE_SOURCE))

    path: Annotated[Line, Field(pattern="^/")]
    """The absolute path in the container."""
    read_only: bool = False
    """Forbid writing."""
    claim: ObjectName | None = None
    """The PersistentVolumeClaim to mount."""
    secret: ObjectName | None = None
    """The Secret to mount, one file per key."""
    config_map: ObjectName | None = None
    """The ConfigMap to mount, one file per key."""

    @model_validator(mode="after")
    def _one_source(self) -> "Mount":
        if [self.claim, self.secret, self.config_map].count(None) != 2:
            raise ValueError(_ONE_SOURCE)
        return self


class PodMetadata(Model):
    labels: Annotated[dict[str, Line], Field(max_length=100), DROP_NULLS] | None = None
    """Labels for the pod and for its Job."""
    annotations: Annotated[dict[str, Text], Field(max_length=100), DROP_NULLS] | None = None
    """Annotations for the pod."""


class PodTemplate(Model):
    metadata: PodMetadata | None = None
    """Labels and annotations."""
    spec: FreeForm | None = None
    """Any part of a Pod's spec. Lists of named things are merged by name; the task's container is `main`."""


class PodFields(Model):
    image: Line | None = None
    """The container image. A template."""
    resources: Resources | None = None
    """The container's CPU and memory, as in a Pod."""
    service_account_name: ObjectName | None = None
    """The pod's identity. Only a pod that names one gets an API token."""
    env: Annotated[dict[str, Text], Field(max_length=1000), DROP_NULLS] | None = None
    """Environment variables, each a template. Quote values such as `"1.10"` and `"NO"`."""
    secret_env: Annotated[dict[str, SecretKey], Field(max_length=1000), DROP_NULLS] | None = None
    """Environment variables taken from Secrets."""
    env_from: Annotated[list[EnvSource], Field(max_length=100)] | None = None
    """ConfigMaps and Secrets whose keys become environment variables, as in a Pod."""
    connections: Annotated[list[ObjectName], Field(max_length=100)] | None = None
    """Secret names. The key `URL` of the Secret `my-db` arrives as `MY_DB_URL`."""
    mounts: Annotated[list[Mount], Field(max_length=100)] | None = None
    """Claims, Secrets and ConfigMaps to mount."""
    pod_template: PodTemplate | None = None
    """Anything else about the pod, as in a Job's `template`."""

    @property
    def pod_spec(self) -> dict[str, Any]:
        """The spec of the pod template. It is free-form, so only the API server checks its shape."""
        return (self.pod_template and self.pod_template.spec) or {}

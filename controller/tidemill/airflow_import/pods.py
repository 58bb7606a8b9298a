"""KubernetesPodOperator."""

from typing import Any

from tidemill.airflow_import import templates
from tidemill.airflow_import.bash import exit_codes
from tidemill.airflow_import.dump import Record
from tidemill.airflow_import.scope import TaskScope, Unconvertible, duration, present, texts_in
from tidemill.api.base import Json
from tidemill.api.names import MAIN_CONTAINER
from tidemill.engine.template import is_template
from tidemill.runner.airflow.composer import COMPOSERS_KUBECONFIG

_OF_THE_POD = {
    "affinity": "affinity",
    "automount_service_account_token": "automountServiceAccountToken",
    "dns_config": "dnsConfig",
    "dnspolicy": "dnsPolicy",
    "host_aliases": "hostAliases",
    "hostname": "hostname",
    "hostnetwork": "hostNetwork",
    "image_pull_secrets": "imagePullSecrets",
    "init_containers": "initContainers",
    "node_selector": "nodeSelector",
    "priority_class_name": "priorityClassName",
    "runtime_class_name": "runtimeClassName",
    "schedulername": "schedulerName",
    "security_context": "securityContext",
    "subdomain": "subdomain",
    "termination_grace_period": "terminationGracePeriodSeconds",
    "tolerations": "tolerations",
    "volumes": "volumes",
}
_OF_THE_CONTAINER = {
    "container_security_context": "securityContext",
    "image_pull_policy": "imagePullPolicy",
    "ports": "ports",
    "volume_mounts": "volumeMounts",
}
# How Airflow names, watches and deletes its pod.
_BOOKKEEPING = (
    *("name", "random_name_suffix", "in_cluster", "get_logs", "container_logs", "base_container_name", "deferrable"),
    *("reattach_on_restart", "durable", "on_finish_action", "is_delete_operator_pod", "poll_interval"),
    *("log_events_on_failure", "log_pod_spec_on_failure", "startup_check_interval_seconds", "logging_interval"),
    "schedule_timeout_seconds",
)


def pod(scope: TaskScope) -> Json:
    scope.refuse("copy it into `podTemplate`", "pod_template_file", "pod_template_dict", "full_pod_spec")
    if scope["do_xcom_push"]:
        raise Unconvertible("it writes /airflow/xcom/return.json; make it write to $TIDEMILL_OUTPUT")
    if scope.workflow.file.dump.mutates_pods:
        raise Unconvertible("pod_mutation_hook changes its pod")
    if _may_run_elsewhere(scope):
        raise Unconvertible("it may name another cluster")
    scope.ignore(*_BOOKKEEPING)
    if namespace := scope["namespace"]:
        scope.note("difference", f"the pod runs in the workflow's namespace, whether or not that is {namespace}")
    spec, container = _copied(scope, _OF_THE_POD), _copied(scope, _OF_THE_CONTAINER)
    # Kubernetes gives a pod its token unless told not to, and Tidemill only if the pod names a service account.
    if not scope["service_account_name"]:
        spec.setdefault("automountServiceAccountToken", True)
    fields: Json = {
        "image": templates.text(scope, scope["image"] or ""),
        "command": _words(scope, "cmds"),
        "serviceAccountName": scope.literal("service_account_name"),
        "resources": _fixed(scope, "container_resources"),
        "envFrom": [
            *(_fixed(scope, "env_from") or ()),
            *({"configMapRef": {"name": name}} for name in _fixed(scope, "configmaps") or ()),
        ],
        "env": {},
        "skipExitCodes": exit_codes(scope),
        "startTimeout": "startup_timeout_seconds" in scope.changed and duration(scope["startup_timeout_seconds"]),
    }
    if not fields["image"]:
        raise Unconvertible("it names no image; give one")
    for variable in _variables(scope):
        if "valueFrom" in variable:
            container.setdefault("env", []).append(variable)
        else:
            fields["env"][variable["name"]] = templates.text(scope, variable.get("value", ""))
    for secret in scope["secrets"] or ():
        _add_secret(fields, secret)
    spec |= present({"containers": container and [{"name": MAIN_CONTAINER, **container}]})
    metadata = present({name: _fixed(scope, name) for name in ("labels", "annotations")})
    fields["podTemplate"] = present({"metadata": metadata, "spec": spec})
    return present(fields) | {"args": _words(scope, "arguments")}


def _may_run_elsewhere(scope: TaskScope) -> bool:
    connection, in_cluster = scope["kubernetes_conn_id"], scope["in_cluster"]
    if scope.values.get("config_file") == COMPOSERS_KUBECONFIG:
        scope.ignore("config_file")
    elif in_cluster is False:
        return True
    given = scope.workflow.file.source.exports.connections
    is_given = connection in given or f"AIRFLOW_CONN_{connection}".upper() in given
    return not in_cluster and (is_given or connection not in (None, "kubernetes_default"))


def _fixed(scope: TaskScope, setting: str) -> Any:
    value = scope.literal(setting)
    if any(map(is_template, texts_in(value))):
        raise Unconvertible(f"{setting} holds a template, and only image, command, args and env can; fix its value")
    return value


def _copied(scope: TaskScope, fields: dict[str, str]) -> Json:
    given = {field: _fixed(scope, setting) for setting, field in fields.items()}
    # False is Airflow's default for the one, and means something for the other.
    return {
        field: each for field, each in given.items() if each not in (None, {}, []) and (each or field != "hostNetwork")
    }


def _words(scope: TaskScope, setting: str) -> list[str]:
    if not isinstance(words := scope[setting] or [], list):
        raise Unconvertible(f"{setting} is not a list of fixed length; write each word as a template")
    return [templates.text(scope, word) for word in words]


def _variables(scope: TaskScope) -> list[Json]:
    given = scope["env_vars"] or []
    if isinstance(given, dict):
        given = [{"name": name, "value": value} for name, value in given.items()]
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        raise Unconvertible("env_vars is not a fixed map or list; list its variables")
    return [*given, *(scope.literal("pod_runtime_info_envs") or ())]


def _add_secret(fields: Json, secret: object) -> None:
    if not isinstance(secret, Record) or secret.fields.get("items"):
        raise Unconvertible("a secret cannot be converted; write it in `podTemplate`")
    name, key, target = (secret.fields.get(each) for each in ("secret", "key", "deploy_target"))
    if secret.fields["deploy_type"] == "volume":
        fields.setdefault("mounts", []).append({"path": target, "secret": name, "readOnly": True})
    elif target:
        fields.setdefault("secretEnv", {})[target] = {"secret": name, "key": key}
    else:
        fields["envFrom"].append({"secretRef": {"name": name}})

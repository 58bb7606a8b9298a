"""What a test does in its own namespace."""

import json
import subprocess
import textwrap
import time
from contextlib import closing, contextmanager, suppress

import pytest
import yaml

from dev.kube import ApiError, Kube
from dev.shell import attempt, output_of, wait_for
from dev.stores import claim_folder, delete_volumes
from tidemill.api.names import ATTEMPT_LABEL, INDEX_LABEL, RUN_LABEL, TASK_LABEL, WORKER_LABEL, label_value
from tidemill.engine.jobs.worker_pod import secret_of
from tidemill.runner.worker_log import Cutter

# A bound, not a measure: it must hold under emulation, with other tests running.
TIMEOUT = 180
FINISHED = ("Succeeded", "Failed", "Cancelled")
# A task with these fields has a pod that waits for `ungate`.
GATED = {"podTemplate": {"spec": {"schedulingGates": [{"name": "held"}]}}}


def name_of(thing):
    return thing if isinstance(thing, str) else thing["metadata"]["name"]


def also_on_workers(workers=2, but=()):
    """Runs the test again with `workers` in every workflow's defaults. `but` names the tasks that must get Jobs."""
    return pytest.mark.parametrize("ns", [(0, ()), (workers, but)], ids=["jobs", "workers"], indirect=True)


class Namespace(Kube):
    """Adds the user's tools to Kube's get, find, list, create, patch and delete. A `run` is an object or a name."""

    workers = 0

    @property
    def name(self):
        return self.namespace

    def kubectl(self, *arguments, stdin="", check=True) -> subprocess.CompletedProcess:
        return self._call("kubectl", "--namespace", self.name, *arguments, stdin=stdin, check=check)

    def tidemill(self, command, *arguments, stdin="", check=True) -> subprocess.CompletedProcess:
        return self._call("tidemill", command, "--namespace", self.name, *arguments, stdin=stdin, check=check)

    def apply(self, *manifests, check=True) -> subprocess.CompletedProcess:
        """`kubectl apply` YAML texts, dicts or lists of dicts."""
        parts = [part for manifest in manifests for part in (manifest if isinstance(manifest, list) else [manifest])]
        texts = [textwrap.dedent(part) if isinstance(part, str) else yaml.safe_dump(part) for part in parts]
        text = "\n---\n".join(texts)
        if self.workers:
            documents = list(filter(None, yaml.safe_load_all(text)))
            for spec in (each["spec"] for each in documents if each["kind"] == "Workflow"):
                spec["defaults"] = {"workers": self.workers} | spec.get("defaults", {})
            text = yaml.safe_dump_all(documents)
        return self.kubectl("apply", "--filename=-", stdin=text, check=check)

    def workflow(self, name, spec):
        """Apply a Workflow from its spec alone, as YAML or a dict, and return its name."""
        spec = yaml.safe_load(spec) if isinstance(spec, str) else spec
        self.apply({"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": name}, "spec": spec})
        return name

    def start(self, workflow, **spec):
        """Create a run and return its name."""
        metadata = {"generateName": f"{workflow}-"}
        run = {"apiVersion": "tidemill.dev/v1", "kind": "WorkflowRun", "metadata": metadata}
        return name_of(self.create({**run, "spec": {"workflow": workflow, **spec}}))

    def wait(self, predicate, what="the condition", timeout=TIMEOUT):
        """Return the predicate's first true value. A field that is not there yet counts as false."""

        def holds():
            with suppress(LookupError):
                return predicate()

        return wait_for(holds, what, timeout)

    @contextmanager
    def watch(self, kind):
        """Gives each event from now on as (type, object), for what polling could miss."""

        def events(version):
            deadline = time.monotonic() + 3 * TIMEOUT
            # The API server ends a watch whose reader is slow, so the next one starts from the last event.
            while time.monotonic() < deadline:
                params = {
                    "watch": "true",
                    "timeoutSeconds": 30,
                    "resourceVersion": version,
                    "allowWatchBookmarks": "true",
                }
                with self.request("GET", kind, params=params, stream=True) as response:
                    for event in map(json.loads, response.iter_lines(chunk_size=None)):
                        assert event["type"] != "ERROR", event["object"]
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            yield event["type"], event["object"]
            raise AssertionError(f"the watch of {kind} ended before the awaited event")

        with closing(events(self.request("GET", kind).json()["metadata"]["resourceVersion"])) as each:
            yield each

    def status(self, run):
        return self.get("workflowrun", name_of(run)).get("status", {})

    def finished(self, run, timeout=TIMEOUT):
        """Wait for the run to end, and return the whole object."""

        def ended():
            found = self.get("workflowrun", name_of(run))
            return found["status"]["phase"] in FINISHED and found

        return self.wait(ended, f"{name_of(run)} to finish", timeout)

    def reaches(self, run, task, *phases, timeout=TIMEOUT):
        """Wait for the task to be in one of these phases, and return its status."""

        def reached():
            status = self.status(run)["tasks"][task]
            return status["phase"] in phases and status

        return self.wait(reached, f"{task} to be {' or '.join(phases)}", timeout)

    def pods(self, run, task=None):
        """The pods of a run, or those that one of its tasks has had, oldest first."""
        pods = self.list("pods", f"{RUN_LABEL}={label_value(name_of(run))}")
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        return [pod for pod in pods if not task or self._has_had(pod, run, task)]

    def logs(self, run, task, attempt=None, index=None):
        """The log of the task's last attempt, or of the one named."""
        found = {}
        for pod in self.pods(run, task):
            labels = pod["metadata"]["labels"]
            if WORKER_LABEL in labels:
                found |= {id.attempt: text for id, text in self._logs_in(pod).items() if id[:2] == (task, index)}
            elif index is None or labels[INDEX_LABEL] == str(index):
                found[int(labels[ATTEMPT_LABEL])] = pod
        log = found[attempt or max(found, default=1)]
        return log if isinstance(log, str) else self.pod_log(name_of(log), "main")

    def _has_had(self, pod, run, task):
        labels = pod["metadata"]["labels"]
        if WORKER_LABEL not in labels:
            return labels.get(TASK_LABEL) == label_value(task)
        given_to = self.status(run).get("tasks", {}).get(task, {}).get("worker")
        return labels[WORKER_LABEL] == str(given_to) or any(id.task == task for id in self._logs_in(pod))

    def _logs_in(self, worker):
        # One that has not started has none.
        with suppress(ApiError):
            log = self.request("GET", "pod", f"{name_of(worker)}/log", params={"container": "main"}).content
            sections = Cutter(secret_of(worker["spec"])).feed(log, is_last=True)
            return {each.id: each.text.decode(errors="replace") for each in sections}
        return {}

    def tasks_with_jobs(self):
        """The names of the tasks that have a Job of their own."""
        names = {job["metadata"]["labels"][TASK_LABEL] for job in self.list("jobs", TASK_LABEL)}
        return {name for name in names if not name.startswith("notify-")}

    def evict(self, pod):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
        self.request("POST", "pod", f"{name_of(pod)}/eviction", json=body)

    def ungate(self, pod):
        self.patch("pod", name_of(pod), {"spec": {"schedulingGates": None}})

    def claim(self, name):
        return claim_folder(self, name)

    def deny_jobs(self, operation, message):
        return self._deny("batch", "jobs", operation, message)

    def deny_attach(self, message):
        """Returns once the policy has taken effect."""
        lift, probe = self._deny("''", "pods/attach", "CONNECT", message), f"namespaces/{self.name}/pods/none/attach"
        self.wait(lambda: message in self.kubectl("get", f"--raw=/api/v1/{probe}?stdin=true", check=False).stderr)
        return lift

    def _deny(self, group, resource, operation, message):
        """Add an admission policy, and return the function that lifts it."""
        policy = f"""
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicy
            metadata: {{name: {self.name}}}
            spec:
              matchConstraints:
                namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {self.name}}}}}
                resourceRules:
                  - {{apiGroups: [{group}], apiVersions: [v1], operations: [{operation}], resources: [{resource}]}}
              validations: [{{expression: "false", message: {message}}}]
            ---
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingAdmissionPolicyBinding
            metadata: {{name: {self.name}}}
            spec: {{policyName: {self.name}, validationActions: [Deny]}}
            """
        self.apply(policy)
        kinds = "validatingadmissionpolicy,validatingadmissionpolicybinding"
        return lambda: self.kubectl("delete", kinds, self.name, "--ignore-not-found")

    def clear(self):
        """Stop what a test left going, so that it does not slow the next ones. The operator still watches here."""
        for kind in ("workflows", "workflowruns", "jobs"):
            self.request("DELETE", kind, params={"propagationPolicy": "Background"})

    def remove(self):
        self.delete("namespace", self.name)
        delete_volumes(self)

    def report(self):
        """What helps to explain a failure."""
        objects = self.list("workflows") + self.list("workflowruns")
        statuses = {f"{found['kind']}/{name_of(found)}": found.get("status") for found in objects}
        pods = self.kubectl("get", "jobs,pods", check=False).stdout
        warnings = [
            f"{event['involvedObject']['name']}: {event.get('message')}"
            for event in self.list("events")
            if event.get("type") == "Warning"
        ]
        return "\n".join([yaml.safe_dump(statuses, sort_keys=False), pods, *warnings])

    @staticmethod
    def _call(*command, stdin, check):
        result = attempt(*command, stdin=stdin, timeout=TIMEOUT)
        if check:
            output_of(result)
        return result

"""Manifests at and past the limits. Run as a program, it tries the named cases under caps on time and memory."""

import io
import json
import resource
import sys

from tidemill.engine import template
from tidemill.engine.common.problems import Invalid
from tidemill.engine.compile.compile import compile_workflow
from tidemill.engine.plan import params
from tidemill.manifests.loader import Unreadable, load

CPU_SECONDS, ADDRESS_SPACE = 60, 1024**3
IMAGE = {"image": "busybox"}


def tasks(count=5000, **fields):
    return [{"name": f"t{number}", **fields} for number in range(count)]


def names(count=5000):
    return [f"t{number}" for number in range(count)]


def chain(count):
    return [{"name": f"t{n}", "join": True, "dependsOn": [f"t{n - 1}"] if n else []} for n in range(count)]


def nested(depth):
    value = 0
    for _ in range(depth):
        value = {"a": value}
    return value


def workflow(**spec):
    compile_workflow({"tasks": tasks(1, join=True)} | spec)


def run_params(declared, given):
    params.resolve(compile_workflow({"tasks": tasks(1, join=True), "params": declared}).spec.params, given)


def read(text):
    load(io.BytesIO(text.encode()))


def ordinary_large_workflow():
    """The most tasks, each with a script of its own and the settings that a team really shares."""
    env = {f"SETTING_{number}": "value" for number in range(20)} | {"DAY": "{{ ds }}", "RUN": "{{ run_id }}"}
    pod = {"spec": {"nodeSelector": {"pool": "batch"}, "tolerations": [{"key": "batch", "operator": "Exists"}]}}
    script = "load --table table_%d --from '{{ data_interval_start }}' --day {{ ds }} --mode incremental"
    workflow(
        defaults=IMAGE | {"env": env, "podTemplate": pod, "retries": 2, "resources": {"limits": {"memory": "1Gi"}}},
        tasks=[{"name": f"t{n}", "shell": script % n, "dependsOn": [f"t{n // 2}"] if n else []} for n in range(5000)],
    )


def deep_groups():
    groups = [{"name": ".".join("g" * depth), "defaults": {"retries": 1}} for depth in range(1, 127)]
    workflow(groups=groups, tasks=tasks(join=True, group=groups[-1]["name"]))


def many_cleanups():
    cleanups = [
        {"name": f"c{n}", "join": True, "dependsOn": ["t3999"], "cleanup": {"of": names(100)}} for n in range(1000)
    ]
    workflow(tasks=chain(4000) + cleanups)


def group_after_thousands():
    inside = [{"name": f"g{n}", "join": True, "group": "g"} for n in range(2500)]
    workflow(groups=[{"name": "g", "dependsOn": names(2500)}], tasks=tasks(2500, join=True) + inside)


def similar_unknown_names():
    stem = "abcdefghij" * 9
    workflow(tasks=[{"name": f"{stem}{n}", "join": True, "dependsOn": [f"{stem}x{n}"]} for n in range(5000)])


def alias_bomb():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30))
    read("\n".join(["a0: &a0 [x]", *levels]))


TOO_MUCH = "passes the limit of 8,000,000 steps"
# For each, what to do and what the refusal says. None means that it is accepted.
CASES = {
    "an ordinary large workflow": (ordinary_large_workflow, None),
    "dense dependencies": (
        lambda: workflow(tasks=[{"name": f"t{n}", "join": True, "dependsOn": names(n)} for n in range(650)]),
        None,
    ),
    "too many tasks": (lambda: workflow(tasks=tasks(5001, join=True)), "at most 5000"),
    "too many items": (lambda: workflow(tasks=tasks(1, join=True, forEach=[0] * 10_001)), "limit is 10,000"),
    "huge defaults": (lambda: workflow(defaults={"inputs": {"a": [0] * 500_000}}, tasks=tasks(join=True)), TOO_MUCH),
    "many inherited templates": (
        lambda: workflow(
            defaults=IMAGE | {"env": {f"V{n}": "{{ ds }}" for n in range(1000)}}, tasks=tasks(150, shell="x")
        ),
        None,
    ),
    "many long templates": (
        lambda: workflow(defaults=IMAGE, tasks=[{"name": n, "shell": n + "{{1}}" * 23_000} for n in names(12)]),
        TOO_MUCH,
    ),
    "deep groups": (deep_groups, TOO_MUCH),
    "many clean-ups": (many_cleanups, TOO_MUCH),
    "a group after thousands": (group_after_thousands, TOO_MUCH),
    "similar unknown names": (similar_unknown_names, "there is no task"),
    "unknown names in templates": (
        lambda: workflow(defaults=IMAGE, tasks=tasks(shell="{{ tasks.t1x.output }} {{ paramz }}")),
        'has no "t1x"',
    ),
    "unknown fields": (lambda: workflow(**dict.fromkeys(names(100_000), 1)), "unknown field"),
    "deep vars": (lambda: workflow(vars=nested(5000)), "spec.vars: is nested deeper than the limit of 100"),
    "a deep pod": (lambda: workflow(defaults={"podTemplate": {"spec": nested(500)}}), "nested deeper"),
    "huge patterns": (
        lambda: workflow(params={n: {"pattern": n + r"\pL{1000}" * 400} for n in names(400)}),
        "pattern too large|" + TOO_MUCH,
    ),
    "a pattern that backtracks": (
        lambda: run_params({"p": {"pattern": "^(a+)+$"}}, {"p": "a" * 90_000 + "!"}),
        "should be text that matches",
    ),
    "a large pattern on a long value": (
        lambda: run_params({"p": {"pattern": "a.{1000}.{1000}b"}}, {"p": "a" * 90_000}),
        "over the limit of length",
    ),
    "large parameters": (lambda: run_params({"p": {}}, {"p": "a" * 1_000_000}), "the limit is 100,000"),
    "unknown parameters": (
        lambda: run_params({f"p{n}": {"default": 1} for n in range(500)}, dict.fromkeys(names(5000), 1)),
        "no such parameter",
    ),
    "a loop for ever": (
        lambda: template.render_text(
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", {}
        ),
        "more than 400,000 steps",
    ),
    "a gigabyte": (lambda: template.render_text("{{ 'a' * 10**9 }}", {}), "larger than 2 MiB"),
    "a huge list": (lambda: template.evaluate("range(10**9)", {}), "more than 100,000 items"),
    "a huge number": (lambda: template.evaluate("9**(9**9)", {}), "more than 1,024 bits"),
    "an alias bomb": (alias_bomb, "with its aliases written out"),
    "a deep file": (lambda: read("- " * 1_000_000), "nested deeper than the limit of 100"),
    "a large file": (lambda: read("#" * 20_000_000), "larger than the limit of 16 MiB"),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    for case in sys.argv[1:]:
        used = int(resource.getrusage(resource.RUSAGE_SELF).ru_utime)
        resource.setrlimit(resource.RLIMIT_CPU, (used + CPU_SECONDS, resource.getrlimit(resource.RLIMIT_CPU)[1]))
        refusal = None
        try:
            CASES[case][0]()
        except (Invalid, Unreadable, template.TemplateError) as error:
            refusal = str(error)
        print(json.dumps([case, refusal]), flush=True)

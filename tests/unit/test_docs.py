"""The manual against the product: its manifests, commands and reasons, and the editors' schema."""

import ast
import json
import re
import shlex

import click
import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft7Validator

from dev.shell import ROOT
from tidemill.api.reasons import Reason
from tidemill.cli.main import main

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EDITOR = Draft7Validator(json.loads((ROOT / "schemas/tidemill.json").read_text()))


def named(path):
    return str(path.relative_to(ROOT))


def yaml_blocks():
    for page in PAGES:
        text = page.read_text()
        for block in FENCE.finditer(text):
            documents = [each for each in yaml.safe_load_all(block[2]) if each] if block[1] == "yaml" else []
            if not all(map(is_foreign, documents)):
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(block[2], id=f"{named(page)}:{line}")


def is_foreign(document):
    return "scrape_configs" in document or ("apiVersion" in document and "tidemill" not in document["apiVersion"])


def completed(text):
    """A fragment is a list of tasks, a file of defaults, or part of a Workflow's spec."""
    if re.search(r"^apiVersion:", text, re.MULTILINE):
        return text
    fragment = yaml.safe_load(text)
    if text.startswith("# tidemill-defaults.yaml"):
        fragment = {"defaults": fragment}
    spec = {"tasks": fragment} if isinstance(fragment, list) else fragment.get("spec", fragment)
    spec = {"defaults": {"image": "busybox"}, "tasks": [{"name": "load", "shell": "true"}]} | spec
    return json.dumps({"apiVersion": "tidemill.dev/v1", "kind": "Workflow", "metadata": {"name": "part"}, "spec": spec})


def editor_errors(text):
    return [error.message for document in yaml.safe_load_all(text) for error in EDITOR.iter_errors(document)]


@pytest.mark.parametrize("block", list(yaml_blocks()))
def test_a_manifest_passes_lint_and_the_schema(block):
    result = CliRunner().invoke(main, ["lint", "-", "-o", "json"], input=completed(block))
    assert json.loads(result.stdout)["problems"] == []
    assert editor_errors(completed(block)) == []


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.yaml")), ids=named)
def test_the_schema_takes_an_example(example):
    assert editor_errors(example.read_text()) == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- {name: a, shell: x, retires: 1}", "'retires' was unexpected"),
        ("- {name: a, wait: {file: {path: /a, quiet: 1m}}}", "'quiet' was unexpected"),
        ("- {name: a, shell: x, timeout: soon}", "'soon' does not match"),
        ("- {name: a, shell: x, env: {A: 1.10}}", "not of type 'string'"),
        ("apiVersion: tidemill.dev/v1\nkind: Workflows", "'Workflows' is not one of"),
    ],
)
def test_the_schema_refuses_a_mistake(text, complaint):
    (error,) = editor_errors(completed(text))
    assert complaint in error


def prose(page):
    return FENCE.sub("", page.read_text())


def command_lines(page):
    """The words after `tidemill`, wherever code in the page calls it."""
    code = [body for language, body in FENCE.findall(page.read_text()) if language in ("sh", "bash")]
    for language, body in FENCE.findall(page.read_text()):
        code += re.findall(r"^\$ (.*)", body, re.MULTILINE) if language == "console" else []
    code += [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose(page))]
    call = r"(?:^|[|;&(] ?|/bin/)(?:kubectl )?tidemill +([^\n|;&#)>]+)"
    for text in code:
        yield from map(shlex.split, re.findall(call, text.replace("\\\n", " "), re.MULTILINE))


def unknown_words(words):
    context = click.Context(main)
    name = next((word for word in words if word in main.list_commands(context)), None)
    if words[0] != name and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        return words[:1]
    params = [*main.params, *(main.get_command(context, name).params if name else ())]
    known = {"-h", "--help", *(option for param in params for option in (*param.opts, *param.secondary_opts))}
    return [
        match[1] for word in words if (match := re.match(r"\[?(--?[a-zA-Z][\w-]*)", word)) and match[1] not in known
    ]


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_commands_and_options_exist(page):
    assert {" ".join(words): wrong for words in command_lines(page) if (wrong := unknown_words(words))} == {}


def test_a_wrong_command_or_option_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("`tidemill strat x`\n```console\n$ cat x | tidemill lint - --fix\n```\n`tidemill run x --watch`")
    assert [unknown_words(words) for words in command_lines(page)] == [["--fix"], ["strat"], []]


def event_reasons():
    """Those of the Kubernetes Events that the engine words itself."""
    for source in (ROOT / "controller/tidemill/engine").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("KubernetesEvent", ".warn")):
                yield from (each.value for each in node.args[:1] if isinstance(each, ast.Constant))


def test_troubleshooting_explains_every_reason():
    """mypy lets no reason into a status but a `Reason`, or one that is copied from Kubernetes."""
    first_cells = re.findall(r"^\| (`.*?) \|", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    explained = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    assert "IntervalsSkipped" in event_reasons()
    assert {*Reason, *event_reasons()} - explained == {Reason.READY}


def test_the_architecture_page_names_files_that_exist():
    source = ROOT / "controller/tidemill"
    named_paths = set(re.findall(r"`([a-z_/]+(?:\.py|/))`", (DOCS / "architecture.md").read_text()))
    assert "engine/jobs/retries.py" in named_paths
    assert [path for path in named_paths if not any(source.rglob(path.rstrip("/")))] == ["controller/tidemill/"]

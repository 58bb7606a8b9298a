"""Write the generated files: the CRDs, the JSON Schemas, the field reference, the alerts, dashboards and cures."""

import argparse
import json
import sys
from collections.abc import Iterator

from dev import advice, alerts, dashboards
from dev.shell import ROOT
from tidemill.api.base import Json
from tidemill.api.crds import DEFINITIONS, crd, schema, store_key_crd
from tidemill.api.names import GROUP
from tidemill.manifests.dumper import dump

NOTICE = "Generated from controller/tidemill/api by `make generate`. Do not edit."
INTRODUCTION = """\
A **duration** is `90s`, `5m`, `1h30m`, `1d`, `2w` or a whole number of seconds. A **time** is RFC 3339, `2024-03-05` or
`2024-03-05 20:29`; without an offset it is read in the workflow's time zone.
`kubectl explain twf.spec` shows the same text.
"""
# These repeat fields that are listed in full elsewhere.
SAME_AS = {
    "spec.templates": "spec.tasks[]",
    "spec.groups[].defaults": "spec.tasks[]",
    "status.partialEvents": "status.events",
    "spec.origin.events": "status.events",
    "status.lastResult": "status.lastRun",
    "status.ledger.tasks": "status.ledger.runs",
    "spec.defaults": "spec.tasks[]",
}
# A field of the reference goes under the first of these that its path starts with.
SECTIONS = {
    "spec.tasks[].wait.": "Sensor fields",
    "spec.tasks[].": "Task fields",
    "spec.": "{} spec",
    "status.tasks.": "Task status",
    "status.": "{} status",
}


def _type_of(node: Json) -> str:
    if "enum" in node:
        return ", ".join(f"`{str(value).lower() if value is True else value}`" for value in node["enum"])
    if "items" in node:
        return f"list of {_type_of(node['items'])}"
    if "additionalProperties" in node:
        return f"map of {_type_of(node['additionalProperties'])}"
    return str(node.get("title") or node.get("type", "any"))


def _rows(node: Json, path: str) -> Iterator[str]:
    if "items" in node:
        yield from _rows(node["items"], f"{path}[]")
    if "additionalProperties" in node:
        yield from _rows(node["additionalProperties"], f"{path}.*")
    for name, field in node.get("properties", {}).items():
        inner = f"{path}.{name}"
        required = " **Required.**" if name in node.get("required", ()) and path.startswith("spec") else ""
        see = f" Its fields are listed under `{SAME_AS[inner]}`." if inner in SAME_AS else ""
        meaning = f"{field['description']}{required}{see}".replace("|", "\\|")
        yield f"| `{inner}` | {_type_of(field)} | {meaning} |"
        if not see:
            yield from _rows(field, inner)


def _reference() -> str:
    lines = [f"<!-- {NOTICE} -->", "# Field reference", "", INTRODUCTION]
    for name, definition in DEFINITIONS.items():
        root = schema(definition.model)
        lines += [f"## {name} (`{definition.short_name}`)", "", root["description"], ""]
        tables: dict[str, list[str]] = {}
        for row in (row for part in ("spec", "status") for row in _rows(root["properties"][part], part)):
            title = next(title for path, title in SECTIONS.items() if row.startswith(f"| `{path}"))
            tables.setdefault(title.format(name), []).append(row)
        for title, rows in tables.items():
            lines += [f"### {title}", "", "| Field | Type | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _for_editors(node: Json) -> Json:
    """A structural schema as plain JSON Schema, which refuses unknown fields as kubectl does."""
    plain = {key: value for key, value in node.items() if not key.startswith("x-kubernetes-") and key != "nullable"}
    if node.get("x-kubernetes-int-or-string"):
        plain["type"] = ["integer", "string"]
    for key in ("items", "additionalProperties"):
        if key in node:
            plain[key] = _for_editors(node[key])
    if "properties" in node:
        plain["properties"] = {name: _for_editors(field) for name, field in node["properties"].items()}
        plain["additionalProperties"] = node.get("x-kubernetes-preserve-unknown-fields", False)
    return plain


def _editor_schema() -> Json:
    """One schema for every kind, since a file often holds several. Other projects' objects pass."""
    ours = {"properties": {"apiVersion": {"const": f"{GROUP}/v1"}}, "required": ["apiVersion"]}
    by_kind = [
        {
            "if": {"properties": {"kind": {"const": name}}, "required": ["kind"]},
            "then": _for_editors(schema(definition.model)),
        }
        for name, definition in DEFINITIONS.items()
    ]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": NOTICE,
        "title": "Tidemill",
        "properties": {"apiVersion": {"type": "string", "examples": [f"{GROUP}/v1"]}},
        "if": ours,
        "then": {"properties": {"kind": {"enum": list(DEFINITIONS)}}, "required": ["kind"], "allOf": by_kind},
    }


def generated() -> dict[str, str]:
    files = {"docs/reference.md": _reference(), "schemas/tidemill.json": json.dumps(_editor_schema(), indent=1) + "\n"}
    files |= {str((dashboards.FOLDER / name).relative_to(ROOT)): text for name, text in dashboards.generated().items()}
    # `tidemill doctor` checks the rights of the operator and the server, and is installed without the chart.
    for part, name in (("operator", "rules.yaml"), ("server", "server-rules.yaml")):
        rules = (ROOT / "helm/tidemill/files" / name).read_text()
        files[f"controller/tidemill/api/{part}_rules.yaml"] = f"# Copied from the chart by `make generate`.\n{rules}"
    files[str(alerts.FILE.relative_to(ROOT))] = alerts.generated()
    files[advice.FILE] = advice.generated()
    for manifest in (*map(crd, DEFINITIONS.values()), store_key_crd()):
        text = f"# {NOTICE}\n" + dump(manifest)
        for folder in ("crds", "helm/tidemill/files/crds"):
            files[f"{folder}/{manifest['spec']['names']['plural']}.yaml"] = text
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    check = parser.parse_args().check
    for name, text in generated().items():
        path = ROOT / name
        if path.exists() and path.read_text() == text:
            continue
        if check:
            sys.exit(f"{name} is stale: run `make generate`")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    main()

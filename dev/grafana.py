"""Grafana's dashboard JSON, from a few words for each panel."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tidemill.api.base import Json

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_COLUMNS = 24
_COLOURS = {
    "Succeeded": "green",
    "Failed": "red",
    "Running": "blue",
    "Queued": "yellow",
    "Starting": "light-blue",
    "Waiting": "purple",
    "Retrying": "orange",
    "Disrupted": "orange",
    "Lost": "purple",
    "Skipped": "yellow",
    "Cancelled": "#808080",
}
# Grafana gives a missing value the first colour.
RED_WHEN_ANY = ((None, "orange"), (0, "green"), (1, "red"))
_NO_DATA = {"type": "special", "options": {"match": "null+nan", "result": {"text": "No data", "color": "orange"}}}
# The chart puts `server.url` in its place.
OWN_UI = "http://127.0.0.1:8470"
_UI = "${ui:raw}"
Steps = Sequence[tuple[float | None, str]]


class Column(NamedTuple):
    title: str
    query: str
    unit: str = "none"
    steps: Steps = ()
    words: Sequence[str] = ()
    """What to show for 0, 1 and so on."""


def stat(title: str, meaning: str, query: str, unit: str = "none", steps: Steps = ((None, "text"),)) -> Json:
    defaults: Json = {"unit": unit, "thresholds": _thresholds(steps), "noValue": "No data", "mappings": [_NO_DATA]}
    if unit == "none":
        defaults["decimals"] = 0
    return {
        **_panel("stat", title, meaning, 3, defaults),
        "targets": [_target("A", query, instant=True)],
        "options": {"graphMode": "none", "colorMode": "value", "reduceOptions": {"calcs": ["lastNotNull"]}},
    }


def graph(title: str, meaning: str, queries: Mapping[str, str], unit: str = "short", *, bars: bool = False) -> Json:
    """`queries` are by legend. Bars are stacked counts, one for each `$__interval`."""
    style = {"drawStyle": "bars", "fillOpacity": 80, "stacking": {"mode": "normal"}} if bars else {"fillOpacity": 10}
    colours = [
        _override(name, {"color": {"mode": "fixed", "fixedColor": colour}})
        for name, colour in _COLOURS.items()
        if queries.keys() & {"{{phase}}", "{{result}}"}
    ]
    defaults: Json = {"unit": unit, "min": 0, "custom": style, **({"decimals": 0} if bars else {})}
    if any("{{workflow}}" in legend for legend in queries):
        defaults["links"] = _links("/workflows/${__field.labels.namespace}/${__field.labels.workflow}")
    return {
        **_panel("timeseries", title, meaning, 8, defaults, colours),
        "targets": [
            {**_target(chr(ord("A") + index), query, instant=False), "legendFormat": legend}
            for index, (legend, query) in enumerate(queries.items())
        ],
        "options": {
            "tooltip": {"mode": "multi", "sort": "desc"},
            "legend": {"showLegend": True, "placement": "bottom"},
        },
        **({"interval": "2m", "maxDataPoints": 100} if bars else {}),
    }


def table(title: str, meaning: str, sort_by: str, *columns: Column, link: str = "") -> Json:
    """One row for each set of labels. `link` is the label, `workflow` or `dataset`, that has a page in the UI."""
    targets = [_target(chr(ord("A") + index), each.query, instant=True) for index, each in enumerate(columns)]
    names = {f"Value #{target['refId']}": each.title for target, each in zip(targets, columns, strict=True)}
    defaults = {"noValue": "-", "custom": {"filterable": True, "minWidth": 90}}
    looks = [_override(each.title, _look(each)) for each in columns]
    if link:
        page = f"/{link}s/${{__data.fields.namespace}}/${{__data.fields.{link}}}"
        looks.append(_override(link, {"links": _links(page)}))
    return {
        **_panel("table", title, meaning, 9, defaults, looks),
        "targets": [{**target, "format": "table"} for target in targets],
        "transformations": [
            {"id": "merge", "options": {}},
            {"id": "organize", "options": {"excludeByName": {"Time": True}, "renameByName": names}},
        ],
        "options": {"sortBy": [{"displayName": sort_by, "desc": True}]},
    }


def dashboard(uid: str, title: str, choices: Sequence[Json], *rows: Sequence[Json]) -> Json:
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = _COLUMNS // len(row), max(panel["gridPos"]["h"] for panel in row)
        for index, panel in enumerate(row):
            place = {"x": index * width, "y": top, "w": width, "h": height}
            panels.append({**panel, "id": len(panels) + 1, "gridPos": place})
        top += height
    variables = [
        {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
        *choices,
        {"name": "ui", "label": "Tidemill UI", "type": "textbox", "query": OWN_UI},
    ]
    return {
        "uid": uid,
        "title": title,
        "tags": ["tidemill"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-24h", "to": "now"},
        "links": [{"type": "dashboards", "tags": ["tidemill"], "keepTime": True}],
        "templating": {"list": variables},
        "panels": panels,
    }


def _panel(kind: str, title: str, meaning: str, height: int, defaults: Json, overrides: Sequence[Json] = ()) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": meaning,
        "datasource": _SOURCE,
        "links": _links("/"),
        "gridPos": {"h": height},
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
    }


def _links(path: str) -> list[Json]:
    return [{"title": "Open in Tidemill", "url": _UI + path, "targetBlank": True}]


def _target(name: str, query: str, *, instant: bool) -> Json:
    return {"refId": name, "datasource": _SOURCE, "expr": query, "instant": instant, "range": not instant}


def _thresholds(steps: Steps) -> Json:
    return {"mode": "absolute", "steps": [{"value": value, "color": colour} for value, colour in steps]}


def _look(column: Column) -> Json:
    look: Json = {"unit": column.unit}
    if column.steps:
        look |= {"thresholds": _thresholds(column.steps), "custom.cellOptions": {"type": "color-text"}}
    if column.words:
        words = {str(value): {"text": word} for value, word in enumerate(column.words)}
        look["mappings"] = [{"type": "value", "options": words}]
    return look


def _override(name: str, properties: Json) -> Json:
    return {
        "matcher": {"id": "byName", "options": name},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def variable(label: str, title: str, series: str) -> Json:
    return {
        "name": label,
        "label": title,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({series}, {label})",
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }

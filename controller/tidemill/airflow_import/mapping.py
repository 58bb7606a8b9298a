"""Mapped tasks and mapped groups as `forEach` and `dependsOnEach`."""

from itertools import product
from math import prod

from tidemill.airflow_import import xcom
from tidemill.airflow_import.dump import Expression, Opaque, Record, XCom, kind_of
from tidemill.airflow_import.names import task_name
from tidemill.airflow_import.scope import DagScope, TaskScope, Unconvertible, literal, reachable
from tidemill.api.base import Json
from tidemill.api.limits import MAX_FOR_EACH_ITEMS
from tidemill.engine.template import is_template

_MAPPABLE = ("bash_command", "image", "filepath", "target_time")


def indexes(scope: TaskScope) -> Json:
    """For a task that finds its own arguments from its map index."""
    workflow, name = scope.workflow, scope.operator.id
    group = workflow.mapped_group(name)
    if group and (source := counterpart(workflow, name)):
        others = [each for each in upstream(workflow, name) if workflow.mapped_group(each) == group]
        for other in others:
            scope.note("difference", f"each instance waits for all instances of {other}, and its rule sees them all")
        return {"dependsOnEach": task_name(source)}
    if (sizes := workflow.groups[group].size if group else scope.operator.size) is None:
        return {}
    if prod(each for each in sizes if isinstance(each, int)) > MAX_FOR_EACH_ITEMS:
        raise Unconvertible(f"it has more than {MAX_FOR_EACH_ITEMS:,} instances; give each of them more to do")
    return {"forEach": f"range({' * '.join(_length(workflow, each) for each in sizes)}) | list"}


def counterpart(scope: DagScope, task: str) -> str | None:
    """The last task before this one in its mapped group."""
    group = scope.mapped_group(task)
    inside = [each for each in scope.upstream[task] if group and scope.mapped_group(each) == group]
    return next(
        (each for each in inside if not any(each in reachable(scope.upstream, other) for other in inside)), None
    )


def upstream(scope: DagScope, task: str) -> list[str]:
    """The tasks that it waits for as a whole."""
    group, source = scope.mapped_group(task), counterpart(scope, task)
    implied = {source}
    while source and scope.operators[source].values["trigger_rule"] == "all_success":
        # The counterpart's success shows that those before it have succeeded for the same item.
        implied.add(source := counterpart(scope, source))
    mapped_over = xcom.sources(scope.groups[group].size) if group and not counterpart(scope, task) else []
    return sorted({*scope.upstream[task], *mapped_over} - implied)


def _length(scope: DagScope, values: object) -> str:
    match values:
        case int():
            return str(values)
        case Expression(text):
            return f"({text} | length)"
        case XCom(task) if scope.is_mapped(task):
            # Airflow has no XCom for an instance that returned nothing.
            return f"({xcom.reference(task)}.output | select | selectattr('return_value', 'defined') | list | length)"
        case XCom(task):
            return f"{xcom.reference(task)}.output['$length']"
        case Record("MapXComArg", fields):
            return _length(scope, fields["arg"])
        case Record("ConcatXComArg", fields):
            return f"({' + '.join(_length(scope, each) for each in fields['args'])})"
        case Record("ZipXComArg", fields):
            is_filled = fields["fillvalue"] != Opaque("ArgNotSet")
            return f"([{', '.join(_length(scope, each) for each in fields['args'])}] | {'max' if is_filled else 'min'})"
    raise Unconvertible(f"it maps over a {kind_of(values)}, whose length is not known; map over a list or an XCom")


def fixed_items(scope: TaskScope) -> Json:
    """For a native task, which can map over fixed values only. They become expressions on `item`."""
    if scope.workflow.mapped_group(scope.operator.id):
        return indexes(scope)
    if (given := scope.operator.expand) is None:
        return {}
    if is_template(str(literal(given, "what it maps over"))):
        raise Unconvertible("it maps over templates; write forEach as one expression")
    if isinstance(given, dict) and len(given) == 1:
        [(name, items)] = given.items()
        mapped = {name: Expression("item")}
    else:
        items = _combinations(given) if isinstance(given, dict) else given
        if not isinstance(items, list) or not all(isinstance(each, dict) and {*each} == {*items[0]} for each in items):
            raise Unconvertible("its instances have different arguments; map over one list")
        mapped = {name: Expression(f"item[{name!r}]") for each in items[:1] for name in each}
    if fixed := [name for name in mapped if name not in _MAPPABLE]:
        raise Unconvertible(f"it maps over {', '.join(fixed)}; write a forEach that puts `item` into a template")
    scope.values |= mapped
    return {"forEach": [list(each) for each in items.items()] if isinstance(items, dict) else items}


def _combinations(lists: Json) -> list[Json] | None:
    if not all(isinstance(each, list) for each in lists.values()):
        return None
    # One more than the limit is enough to have it refused.
    rows = zip(range(MAX_FOR_EACH_ITEMS + 1), product(*lists.values()), strict=False)
    return [dict(zip(lists, row, strict=True)) for _, row in rows]

"""Telling which of a project's Python files create workflows, without running any."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

_RESOURCES = frozenset({"Workflow", "Dataset", "Pool"})
_MARK = re.compile(rb"^# *tidemill: *workflows\b", re.MULTILINE)
_IMPORT_LINE = re.compile(rb"\b(?:from|import)[ \t]+(?:[^\n(]*\([^)]*|[^\n]*)")
_TIDEMILL = re.compile(r"\btide?_?m+il+\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Source:
    """A Python file. It is parsed only if its imports might lead to Tidemill."""

    def __init__(self, name: str, text: bytes) -> None:
        self.name, self._text = name, text
        self.parts = tuple(part for part in PurePosixPath(name).with_suffix("").parts if part != "__init__")
        self.is_marked = bool(_MARK.search(self._text))
        # A file in UTF-16, or one that misspells the package, has to run so that Python says what is wrong with it.
        lines = b" ".join(_IMPORT_LINE.findall(self._text.replace(b"\0", b""))).decode(errors="replace")
        self.import_words = set(_WORD.findall(_TIDEMILL.sub("tidemill", lines)))
        self.makers: set[str] = set()
        """Its names for what creates a Workflow, a Dataset or a Pool when it is called."""

    @property
    def is_for_airflow(self) -> bool:
        """Airflow looks for DAGs in the files that have these words. A factory's file may not import Airflow."""
        if self.is_marked or "tidemill" in self.import_words:
            return False
        text = self._text.lower()
        is_placed = "airflow" in self.import_words or "dags" in PurePosixPath(self.name).parts
        return is_placed and b"airflow" in text and (b"dag" in text or b"asset" in text)

    @cached_property
    def tree(self) -> ast.Module | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._text)
        except (SyntaxError, ValueError, RecursionError):
            return None

    @cached_property
    def imports(self) -> list[tuple[tuple[str, ...], str | None, str]]:
        """Each as the module, the name that is taken from it if any, and the name that it gets here."""
        found: list[tuple[tuple[str, ...], str | None, str]] = []
        for node in ast.walk(self.tree) if self.tree else ():
            if isinstance(node, ast.Import):
                found += ((tuple(each.name.split(".")), None, each.asname or each.name) for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = PurePosixPath(self.name).parts[: -node.level] if node.level else ()
                module = (*package, *(node.module.split(".") if node.module else ()))
                found += ((module, each.name, each.asname or each.name) for each in node.names)
        return found

    def modules(self) -> set[tuple[str, ...]]:
        """All that its imports might load."""
        return {
            each for module, taken, _ in self.imports for each in (module, (*module, taken or "")) if each and each[-1]
        }


class Scan:
    def __init__(self, files: Mapping[str, Path]) -> None:
        waiting = [Source(name, path.read_bytes()) for name, path in files.items()]
        self.dag_files = [each.name for each in waiting if each.is_for_airflow]
        self._by_module: dict[tuple[str, ...], list[Source]] = {}
        self._related: list[Source] = []
        self._classes: set[str] = set()
        words = {"tidemill"}
        while found := {each: None for each in waiting if each.is_marked or each.import_words & words}:
            waiting = [each for each in waiting if each not in found]
            self._related += found
            words = {each.parts[-1] for each in found if each.parts}
        for source in self._related:
            # Any folder may be on the path, so any end of a file's name may be how it is imported.
            for start in range(len(source.parts)):
                self._by_module.setdefault(source.parts[start:], []).append(source)
        while sum(self._learn(each) for each in self._related):
            pass

    def creators(self) -> list[str]:
        """The files that create objects as they are imported, or that would say why they cannot."""
        return sorted(each.name for each in self._related if each.is_marked or self._creates(each))

    def doubtful(self) -> list[str]:
        """The files that create objects anywhere, if only in a function."""
        return sorted(each.name for each in self._related if each.tree and self._mentions(each, ast.walk(each.tree)))

    def _creates(self, source: Source) -> bool:
        if source.tree is None:
            means = {"tidemill", *(each.parts[-1] for each in self._related if each.makers and each.parts)}
            return bool(source.import_words & means)
        return self._mentions(source, _run_at_import(source.tree.body))

    def _makers_of(self, module: tuple[str, ...]) -> set[str]:
        if module and _TIDEMILL.fullmatch(module[0]):
            return set(_RESOURCES) if module[1:] in ((), ("sdk",)) else set()
        return {name for each in self._by_module.get(module, ()) for name in each.makers}

    def _modules(self, source: Source) -> dict[str, set[str]]:
        """The makers of each module that the file has a name for."""
        return {
            local: self._makers_of((*module, taken) if taken else module) for module, taken, local in source.imports
        }

    def _learn(self, source: Source) -> bool:
        """Whether the file turns out to have more makers."""
        before = len(source.makers)
        for module, taken, local in source.imports:
            if taken == "*":
                source.makers |= self._makers_of(module)
            elif taken in self._makers_of(module):
                source.makers.add(local)
        for node in _statements(source.tree.body if source.tree else ()):
            if isinstance(node, _DEFINITIONS) and self._mentions(source, ast.walk(node)):
                source.makers.add(node.name)
                if isinstance(node, ast.ClassDef):
                    self._classes.add(node.name)
            elif isinstance(node, ast.Assign) and self._gives_a_maker(source, node.value):
                source.makers |= {each.id for each in node.targets if isinstance(each, ast.Name)}
        return len(source.makers) > before

    def _gives_a_maker(self, source: Source, value: ast.expr) -> bool:
        """As `partial(Workflow, ...)` does, and an instance of a factory's class. `Dataset(...)` gives an object."""
        called = {id(each.func) for each in ast.walk(value) if isinstance(each, ast.Call)}
        nodes = (each for each in ast.walk(value) if id(each) not in called or _last_name(each) in self._classes)
        return self._mentions(source, nodes)

    def _mentions(self, source: Source, nodes: Iterable[ast.AST]) -> bool:
        modules = self._modules(source)
        attributes = set[str]().union(*modules.values())
        return any(
            node.id in source.makers
            if isinstance(node, ast.Name)
            else isinstance(node, ast.Attribute)
            and node.attr in attributes
            and node.attr in modules.get(ast.unparse(node.value), ())
            for node in nodes
        )


def _last_name(node: ast.AST) -> str | None:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those of a module, also inside its conditions and loops."""
    for node in body:
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.expr)):
            yield from _statements(ast.iter_child_nodes(node))


def _run_at_import(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    waiting = list(body)
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            waiting += node.decorator_list
        elif isinstance(node, ast.If) and _is_main_guard(node.test):
            waiting += node.orelse
        else:
            waiting += ast.iter_child_nodes(node)


def _is_main_guard(test: ast.expr) -> bool:
    return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")

"""The paths on a worker's disk that a task's script, arguments or code name. A part that varies is `*`."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from tidemill.airflow_import.user_code import Code, UserCode, dotted

Access = Literal["names", "changes", "replaces", "hands on"]
"""`replaces` makes a file anew. `hands on` puts its path into an XCom."""

_TEMPLATE = re.compile(r"\{\{.*?\}\}|\$\{[^}]*\}|\$\([^)]*\)|\$\w+")
_IN_SCRIPT = re.compile(r"""(?<![^\s=><'"(@;|&])(/[\w.*][^\s'";|&<>(),:]*)""")
_REPLACED_AFTER = re.compile(r"""((?<!>)>|\s(-o|-O|--output(-\w+)?|--out)[ =]|\btee)\s*['"]?$""")
_CHANGED_AFTER = re.compile(r""">>\s*['"]?$|\b(mkdir|touch)\b[^;|&\n]*$|\b(unzip\b.*\s-d|tar\b.*\s-C)\s*['"]?$""")
_COPIES = re.compile(r"\b(cp|mv|rsync|scp|sync|clone)\s[^;|&\n]*$")
_LAST_WORD = re.compile(r"""['"]?[ \t]*($|[;|&\n])""")
_ASSIGNED = re.compile(r"""(?:^|[\s;])(\w+)=(['"]?)(/[^\s'";]*)\2""")
_REPLACES = re.compile(r"to_(csv|json|parquet|excel|pickle|feather)|write_(text|bytes|table|csv|parquet)|save(fig)?")
_CHANGES = re.compile(r"mkdir|makedirs|touch|extractall|urlretrieve|download\w*|retrieve_file|copy(file|2|tree)?|move")
_READS = re.compile(r"open|read_(csv|json|parquet|excel|pickle|feather|text|bytes)")
_JOINS = ("join", "Path", "PurePath", "PosixPath")
_OPENERS = [[each] for each in ("io", "codecs", "gzip", "bz2", "lzma", "tarfile")]
_DEEPEST = 10
FRESH = "/tmp/tmpXXXXXXXX"
"""Stands for a name from `tempfile`."""


class Use(NamedTuple):
    path: str
    access: Access


def _use(text: str, access: Access) -> Use:
    return Use(posixpath.normpath(re.sub(r"\*+", "*", _TEMPLATE.sub("*", text))), access)


def in_script(script: str, variables: Mapping[str, str]) -> Iterator[Use]:
    """In the order of the script."""
    known = {**variables, **{name: path for name, _, path in _ASSIGNED.findall(script)}}
    script = _ASSIGNED.sub(" ", script).replace("\\\n", " ")
    script = _TEMPLATE.sub("*", re.sub(r"\$\{?(\w+)\}?", lambda found: known.get(found[1], found[0]), script))
    for found in _IN_SCRIPT.finditer(script):
        before = script[max(0, found.start() - 500) : found.start()]
        is_target = _COPIES.search(before) and _LAST_WORD.match(script, found.end())
        changes = is_target or _CHANGED_AFTER.search(before)
        yield _use(found[1], "replaces" if _REPLACED_AFTER.search(before) else "changes" if changes else "names")


def in_text(text: str, access: Access = "names") -> Iterator[Use]:
    if re.fullmatch(r"/[\w.*]\S*", _TEMPLATE.sub("*", text)):
        yield _use(text, access)


def in_code(user_code: UserCode, reached: Iterable[Code], arguments: Mapping[str, str]) -> Iterator[Use]:
    """`arguments` are the texts that the task's function is given, by name. The first of `reached` is that function."""
    for position, code in enumerate(reached):
        if code.node is code.scope:
            yield from _in_one(user_code, code, tuple(arguments.items()), position == 0)


@lru_cache(maxsize=10_000)
def _in_one(user_code: UserCode, code: Code, arguments: tuple[tuple[str, str], ...], returns_xcom: bool) -> list[Use]:
    found = _Function(user_code, code, dict(arguments)).uses(returns_xcom=returns_xcom)
    return [use for _, use in sorted(found, key=lambda each: each[0])]


class _Function:
    def __init__(self, user_code: UserCode, code: Code, arguments: Mapping[str, str]) -> None:
        self._user_code, self._code, self._arguments = user_code, code, arguments

    def uses(self, *, returns_xcom: bool) -> Iterator[tuple[int, Use]]:
        """Each with its line."""
        for node in self._code.nodes():
            if isinstance(node, ast.Return) and node.value and returns_xcom:
                yield from ((node.lineno, each) for each in self._handed_on(node.value))
            elif isinstance(node, ast.Call):
                yield from ((node.lineno, each) for each in self._in_call(node))

    def _handed_on(self, value: ast.expr) -> Iterator[Use]:
        members = value.values if isinstance(value, ast.Dict) else getattr(value, "elts", [value])
        for member in members:
            yield from in_text(self._text(self._code.inner(member)), "hands on")

    def _in_call(self, call: ast.Call) -> Iterator[Use]:
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        given = [*call.args, *(each.value for each in call.keywords)]
        if name == "xcom_push":
            yield from (use for each in given for use in self._handed_on(each))
        if name in (*_JOINS, "str", "format", "print", "info", "debug", "warning", "error", "xcom_push"):
            return
        owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        texts = [self._text(self._code.inner(each)) for each in (*owner, *given)]
        if name == "open" and owner and not re.match(r"/|\w", texts[0]) and dotted(owner[0]) not in _OPENERS:
            # A hook's or a file system's `open` is for a remote file.
            return
        mode = next((each for each in texts if name == "open" and re.fullmatch(r"[rwax][bt+]{0,2}", each)), "r")
        replaces, changes = _REPLACES.fullmatch(name) or mode[0] in "wx", _CHANGES.fullmatch(name) or mode[0] == "a"
        # A copy or a download names its source first.
        target = next((each for each in reversed(texts) if each.startswith("/")), None)
        for text in texts:
            access: Access = "replaces" if replaces else "changes" if changes and text == target else "names"
            if (replaces or _READS.fullmatch(name)) and re.fullmatch(r"\w[\w*./-]*\.\w+", text):
                # Python tasks on one worker have the same working directory.
                yield _use(text, access)
            elif " " in text and name in ("run", "system", "check_call", "check_output", "Popen"):
                yield from in_script(text, {})
            else:
                yield from in_text(text, access)

    def _text(self, code: Code, depth: int = _DEEPEST) -> str:
        """What an expression gives, as far as that can be seen."""

        def text(node: ast.AST) -> str:
            return self._text(code.inner(node), depth - 1)

        match code.node if depth else None:
            case ast.Constant(str(value)):
                return value
            case ast.arg(name):
                return self._arguments.get(name, "*")
            case ast.JoinedStr(parts):
                return "".join(map(text, parts))
            case ast.FormattedValue(value) | ast.Attribute(ast.Call() as value, "name"):
                return text(value)
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                return text(left) + ("/" if isinstance(operator, ast.Div) else "") + text(right)
            case ast.BinOp(left, ast.Mod()):
                return re.sub(r"%[sd]", "*", text(left))
            case ast.Call(ast.Attribute(value, "format" | "as_posix" | "resolve")):
                return re.sub(r"\{\w*\}", "*", text(value))
            case ast.Call(function, arguments):
                return _result_of((dotted(function) or [""])[-1], [text(each) for each in arguments])
            case ast.Name() | ast.Attribute():
                target = self._user_code.resolve(code, dotted(code.node))
                return self._text(target, depth - 1) if isinstance(target, Code) else "*"
        return "*"


def _result_of(function: str, arguments: list[str]) -> str:
    if function in (*_JOINS, "str") and arguments:
        return "/".join(arguments)
    if function in ("getenv", "get") and arguments[1:]:
        return arguments[1]
    # Such a name differs each time, so it matters only if the task hands it on.
    fresh = dict.fromkeys(("mkdtemp", "mkstemp", "NamedTemporaryFile"), FRESH)
    return {"gettempdir": "/tmp", **fresh}.get(function, "*")

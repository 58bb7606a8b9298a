"""A script that the shell reads in another way than its author does."""

import re
from collections.abc import Iterator

from tidemill.engine import template
from tidemill.engine.common import metering

_NOT_CODE = re.compile(
    r"""\{[{%].*?(?:[}%]\}|\Z)|\\\S|'[^']*+'|"(?:[^"\\$]|\\.|\$(?!\())*+"|(?<!\S)#[^\n]*"""
    r"""|<<-? *["']?(\w++).*?(?:^[ \t]*+\1$|\Z)""",
    re.DOTALL | re.MULTILINE,
)
_COMMANDS = re.compile(r"(?<![|\\])\n|;|&&|[()`]")
_EARLY_READER = re.compile(
    r"(?<!\|)\|[\s\\]*+(?:(?P<head>head)\b(?! -[nc] ?-)|grep(?: -[\w-]++)*? (?:-[a-zA-Z]*q|--quiet))"
)
# What these write fits into a pipe, so they end before their reader does.
_SHORT_WRITER = re.compile(r"[\s!{]*+(?:(?:if|elif|then|else|do|while|until|!)\s++)*+(?:echo|printf)\b")
_BROKEN_CONTINUATION = re.compile(r"\\[ \t]++\n|\\\n[ \t]*+#")
_WITHOUT_BASH = re.compile(r"(?:docker\.io/)?(?:library/)?(?:busybox|alpine)(?:[:@].*)?")


def script_warnings(script: str, image: str | None) -> Iterator[str]:
    named = template.interpreter_of(script)
    if named and named[0].endswith("bash") and _WITHOUT_BASH.fullmatch(image or ""):
        yield f"the #! line names bash, which {image} does not have. Remove the line, or use an image with bash"
    if not template.is_shell(named) or not ("|" in script or "\\" in script):
        return
    metering.charge(len(script) // 4)
    code = _NOT_CODE.sub(lambda found: "#" if found[0].startswith("#") else "x", script)
    if _BROKEN_CONTINUATION.search(code):
        yield "a space or a comment after a \\ ends the command, and the next line runs by itself. Remove it"
    for command in () if "+o pipefail" in code else _COMMANDS.split(code):
        if (reader := _EARLY_READER.search(command)) and not _SHORT_WRITER.match(command):
            if not reader["head"]:
                yield (
                    "grep -q stops reading at its first match, and under pipefail the broken pipe can make that count"
                    " as no match. Write grep … >/dev/null"
                )
            elif "||" not in command:
                yield (
                    "head stops reading early, and under pipefail the broken pipe can fail the task. For the first"
                    " lines write sed -n 1,10p, or write set +o pipefail before it"
                )

"""Text for a Pod's command, args and env, where Kubernetes expands $(NAME) and turns $$ into $."""

import re
from collections.abc import Sequence

from tidemill.engine.template.shell.commands import program
from tidemill.engine.template.values import Piece

_DOLLARS = re.compile(r"\$\$?")
_LAUNCHERS = frozenset({"env", "busybox", "tini", "dumb-init", "timeout", "nice", "nohup", "setsid", "stdbuf", "time"})


def escape(text: str) -> str:
    """`text`, written so that Kubernetes hands it to the container unchanged."""
    return text.replace("$", "$$")


def container_text(pieces: Sequence[Piece]) -> str:
    parts: list[str] = []
    authored: list[str] = []
    for piece in pieces:
        if piece.is_value:
            # After the last ")" no reference is complete, and the value must not complete one.
            closed, parenthesis, rest = "".join(authored).rpartition(")")
            parts += closed, parenthesis, _DOLLARS.sub("$$", rest), escape(piece.text)
            authored = []
        else:
            authored.append(piece.text)
    return "".join(parts + authored)


def passes_env_on(launcher: Sequence[str]) -> bool:
    """Whether the words before a shell surely start it with the container's environment, as `sudo` does not."""
    return all(
        word not in ("-", "-i", "--ignore-environment")
        and (program(word) in _LAUNCHERS or word.startswith("-") or "=" in word or word[:1].isdigit())
        for word in launcher
    )

"""The one error that templates raise."""

from collections.abc import Iterator
from contextlib import contextmanager

from tidemill.engine.common.metering import Exhausted

_MAX_MESSAGE = 600


class TemplateError(Exception):
    """A template cannot be rendered. Its text is one line with the cause and the cure."""

    def __init__(self, message: str) -> None:
        line = " ".join(message.split()).encode(errors="backslashreplace").decode()
        super().__init__(line if len(line) <= _MAX_MESSAGE else line[:_MAX_MESSAGE] + "…")


class NullError(TemplateError):
    """A null was about to become text. A caller that knows the value's name raises `naming` instead."""

    def __init__(self, fact: str, cure: str = "Give it a | default(…), or test for it with {% if %}.") -> None:
        self.cure = cure
        self._rest = f"{fact}, so it cannot be printed. {cure}"
        super().__init__(f"A value {self._rest}")

    def naming(self, label: str) -> TemplateError:
        return TemplateError(f"{label} {self._rest}")


@contextmanager
def only_template_errors() -> Iterator[None]:
    """Templates apply Python's operators to users' data, so they can fail in any of Python's ways."""
    try:
        yield
    except (TemplateError, Exhausted):
        raise
    except RecursionError:
        raise TemplateError("The template is nested too deeply. Split it up with {% set %}.") from None
    except Exception as error:
        raise TemplateError(f"The template failed: {error}. Check the values it works on.") from error

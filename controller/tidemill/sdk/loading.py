"""Running a Python file to get the objects that it creates."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from contextvars import copy_context
from pathlib import Path

from tidemill.manifests.loader import Document, Lines, Unreadable
from tidemill.sdk.graph import Workflow
from tidemill.sdk.resources import Recording, Resource, recording
from tidemill.sdk.values import BuildError


def load(path: str) -> list[Document]:
    """Their manifests in the order of creation, each with the lines of its tasks. Raises `Unreadable`."""
    file = Path(path).absolute()
    record = Recording(str(file))
    sys.path.insert(0, str(file.parent))
    try:
        # What the file prints must not end up among the manifests.
        with redirect_stdout(sys.stderr):
            copy_context().run(_run, record, file.stem)
        return [_document(resource) for resource in record.resources]
    except (Exception, SystemExit) as error:
        raise _explained(error, record.file) from None
    finally:
        sys.path.remove(str(file.parent))


def _run(record: Recording, module: str) -> None:
    recording.set(record)
    # Under its own name, so that `call` can name its functions, unless that would hide a module that is in use.
    runpy.run_path(record.file, run_name=f"<{module}>" if module in sys.modules else module)


def _document(resource: Resource) -> Document:
    body = resource.manifest()
    lines: Lines = {}
    if isinstance(resource, Workflow):
        spec = body["spec"]
        lines = {id(body): {"spec": resource.line}, id(spec): dict.fromkeys(spec, resource.line)}
        for key, nodes in (("tasks", resource.tasks), ("groups", resource.groups)):
            if nodes:
                lines[id(spec[key])] = {position: node.line for position, node in enumerate(nodes)}
    return Document(body, resource.line, lines)


def _explained(error: BaseException, file: str) -> Unreadable:
    if isinstance(error, SyntaxError) and error.filename == file:
        return Unreadable(error.lineno or 1, f"not valid Python: {error.msg}")
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == file), None)
    if isinstance(error, BuildError):
        line = error.line or line
    message = str(error) if isinstance(error, BuildError) else f"{type(error).__name__}: {error}"
    if "'list' and 'list'" in message and (">>" in message or "<<" in message):
        message = "Python has no arrow between two lists; put a join() between them, or make one a Group"
    elif line and frames[-1].filename != file and not frames[-1].filename.startswith(("<", str(Path(__file__).parent))):
        message += f" (raised at {frames[-1].filename}:{frames[-1].lineno})"
    return Unreadable(line or 1, message)

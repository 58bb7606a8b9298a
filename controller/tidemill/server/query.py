"""What a request to the server may ask for. Anything else is refused, with the name of the parameter."""

from typing import Annotated, TypeVar

from aiohttp import web
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from tidemill.api import limits
from tidemill.api.base import OBJECT_NAME, Sha256, TaskName
from tidemill.api.run import RunPhase
from tidemill.store.index import CURSOR
from tidemill.store.records import Pinned

Name = Annotated[str, Field(min_length=1, max_length=253)]
Number = Annotated[int, Field(ge=0, lt=2**63)]


class BadRequest(Exception):
    pass


def _one_line(text: str) -> str:
    if "\n" in text or not 0 < len(text.encode()) <= limits.MAX_SEARCH_TEXT_BYTES:
        raise ValueError(f"should be one line of 1 to {limits.MAX_SEARCH_TEXT_BYTES:,} bytes")
    return text


def _in_range(date: AwareDatetime) -> AwareDatetime:
    if not 1 < date.year < 9999:
        raise ValueError("should be in the years 2 to 9998")
    return date


Date = Annotated[AwareDatetime, AfterValidator(_in_range)]


class Query(BaseModel):
    model_config = ConfigDict(defer_build=True)


class OneObject(Query):
    name: Name
    uid: Name | None = None


class History(Query):
    workflow: Name | None = None
    start: Date | None = None
    end: Date | None = None
    phases: list[RunPhase] = []
    oldest_first: bool = False
    before: Annotated[str, Field(pattern=f"^{CURSOR.pattern}$")] | None = None
    limit: Annotated[int, Field(ge=1, le=limits.MAX_PAGE_RUNS)] = 50


class Attempts(Query):
    run: Name
    task: Name | None = None
    index: Number | None = None


class Log(Query):
    run: Name
    task: Name
    index: Number | None = None
    attempt: Number
    tail: Number | None = None
    offset: Annotated[int, Field(gt=-(2**63), lt=2**63)] = 0
    until: Number | None = None


class Search(Query):
    text: Annotated[str, AfterValidator(_one_line)]
    runs: Annotated[list[Name], Field(max_length=limits.MAX_SEARCH_RUNS)]
    task: Name | None = None
    ignore_case: bool = False


class OneArchive(Query):
    kind: Pinned
    name: Sha256


class Build(OneArchive):
    run: Annotated[Name, Field(pattern=OBJECT_NAME)]
    task: Name


class Upstream(Query):
    task: Name
    index: Number | None = None


class UpstreamFiles(Upstream):
    name: str | None = None
    """If a file has this name, the pod needs no other."""
    xcom: bool = False
    """The file is an XCom, which a task gives however it has ended."""


class Pulled(Upstream):
    """`task` is Airflow's `task_id`."""


class State(Query):
    number: Number


class TaskFiles(Upstream):
    # What an `airflow` task defers with may hold a password, and is kept under a name that no task can have.
    task: TaskName
    run: Name


class AttemptFiles(TaskFiles):
    attempt: Number


class Span(Query):
    offset: Number = 0
    until: Number | None = None


Q = TypeVar("Q", bound=Query)


def read(request: web.Request, model: type[Q]) -> Q:
    """The lists `phases` and `runs` are written with commas."""
    given = {key: value.split(",") if key in ("phases", "runs") else value for key, value in request.query.items()}
    try:
        return model.model_validate(given | request.match_info)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadRequest(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}") from None

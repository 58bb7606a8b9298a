"""Which file of its project the UI opens for a task."""

import pytest

from tidemill.api.task import Task
from tidemill.client.source import Place, places_of

PATHS = {"flows/my orders.py", "src/etl/__init__.py", "src/etl/__main__.py", "src/etl/load.py", "sql/a.sql", "run.sh"}


@pytest.mark.parametrize(
    ("action", "places"),
    [
        ({"python": "# flows/my orders.py:12\nrun()"}, [Place("flows/my orders.py", 12)]),
        ({"call": {"function": "etl.load:Loader.run"}}, [Place("src/etl/load.py", function="Loader")]),
        ({"call": {"function": "etl:main"}}, [Place("src/etl/__init__.py", function="main")]),
        ({"shell": 'sh "$TIDEMILL_CODE"/run.sh <${TIDEMILL_CODE}/sql/a.sql'}, [Place("run.sh"), Place("sql/a.sql")]),
        ({"command": ["python3", "-u", "-m", "etl"]}, [Place("src/etl/__main__.py")]),
        ({"args": ["$(TIDEMILL_CODE)/run.sh", "$(TIDEMILL_CODE)/../missing"]}, [Place("run.sh")]),
        ({"call": {"function": "json:dumps"}}, []),
    ],
)
def test_a_task_names_files_of_its_project(action, places):
    assert places_of(Task.model_validate({"name": "a", **action}), PATHS) == places


def test_a_function_is_found_by_its_name():
    text = "def load_all(): ...\n\n\nasync def load(): ...\n"
    assert [Place("a.py", function=name).line_in(text) for name in ("load", "other")] == [4, None]

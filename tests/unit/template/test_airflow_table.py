from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.data import airflow_cases
from tidemill.engine.template import TemplateError, date_names, render_text
from tidemill.engine.template.lint import Scope, validate


@pytest.mark.parametrize("case", airflow_cases("templates"), ids=lambda case: case["id"])
def test_agrees_with_airflow(case):
    dates = (datetime.fromisoformat(case[key]) for key in ("logicalDate", "intervalStart", "intervalEnd"))
    context = {**date_names(*dates, ZoneInfo("UTC")), "params": case["params"]}
    if "error" in case:
        with pytest.raises(TemplateError):
            render_text(case["template"], context)
    elif case["rendered"] == "None":
        with pytest.raises(TemplateError, match="is null"):
            render_text(case["template"], context)
        assert render_text(case["template"].replace("}}", "| airflow }}"), context) == "None"
    else:
        assert render_text(case["template"], context) == case["rendered"]
        assert validate(case["template"], "script", Scope(["params"], {"params": case["params"]})) == []

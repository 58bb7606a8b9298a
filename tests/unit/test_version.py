import tomllib

import yaml

from dev.shell import ROOT
from tidemill.api.version import VERSION


def test_the_package_and_the_chart_have_the_version_of_the_code():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    chart = yaml.safe_load((ROOT / "helm/tidemill/Chart.yaml").read_text())
    assert {project["version"], chart["version"], chart["appVersion"]} == {VERSION}

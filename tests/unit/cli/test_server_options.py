"""`tidemill server` refuses a bad option before it looks for a cluster."""

import pytest
from click.testing import CliRunner

from tidemill.cli.main import main


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--store=ftp://host/x", "a store is a folder, or s3://"),
        ("--retention=soon", "is not a duration"),
        ("--retention=0", "is not between 10s and"),
        ("--service=tidemill-server", "is not NAMESPACE/NAME:PORT"),
        ("--address=8443", "is not HOST:PORT"),
    ],
)
def test_the_error_names_the_option_and_the_cause(tmp_path, option, message):
    result = CliRunner().invoke(main, ["server", f"--store={tmp_path}", option])
    assert result.exit_code == 2
    assert option.partition("=")[0] in result.output and message in result.output

"""A built-in check masks every Secret that its task has, and not only its connection."""

from tidemill.pod.check import run
from tidemill.pod.connection import redact
from tidemill.protocol import CHECK_VARIABLE
from tidemill.runner.masking import SECRET_OUTPUT, SECRETS_VARIABLE


def test_a_variable_from_a_secret_is_in_no_message_and_no_output(monkeypatch, tmp_path):
    (tmp_path / "opaque-value").touch()
    settings = (
        f'{{"condition": "file", "pauses": [], "settings": {{"pattern": "{tmp_path}/opaque-*", "quiet_for": 0}}}}'
    )
    variables = {SECRETS_VARIABLE: "T", "T": "opaque-value", "TIDEMILL_OUTPUT": f"{tmp_path}/out"}
    for name, value in (variables | {CHECK_VARIABLE: settings}).items():
        monkeypatch.setenv(name, value)
    assert redact("refused opaque%2Dvalue") == "refused ***"
    run()
    assert (tmp_path / "out").read_text() == f"{SECRET_OUTPUT}T"


def test_a_shell_check_honours_its_first_line(check):
    assert check({"shell": "#!/usr/bin/env bash\n[[ a == a ]]"}).yes
    assert check({"shell": "#!/usr/bin/env python3\nraise SystemExit(1)"}).not_yet

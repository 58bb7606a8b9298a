import re
from importlib.resources import files

from tidemill.api.reasons import Reason


def test_the_pages_spell_reasons_as_the_engine_does():
    declared = dict(re.findall(r'(\w+): "(\w+)"', files("tidemill.ui").joinpath("static/lib/reasons.js").read_text()))
    assert declared
    assert declared == {name: Reason[name] for name in declared}

"""Templates: Jinja's syntax and Airflow's names, within budgets, with values that stay text.

The names here serve a run, which renders templates. `lint.py` validates one without running it.
"""

from tidemill.engine.template.comparing import CaselessName
from tidemill.engine.template.dates import date_names, moment
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.lint import references
from tidemill.engine.template.quoted import is_own_template
from tidemill.engine.template.render import (
    Launch,
    escape,
    evaluate,
    render_argv,
    render_container_text,
    render_pieces,
    render_script,
    render_text,
    render_value,
)
from tidemill.engine.template.shell.script import interpreter_of, is_shell
from tidemill.engine.template.syntax import is_template
from tidemill.engine.template.values import Context

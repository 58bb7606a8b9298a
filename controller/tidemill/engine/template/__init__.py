"""Templates: Jinja's syntax and Airflow's names, within budgets, with values that stay text."""

from tidemill.engine.template.analysis import RAW_SKETCH
from tidemill.engine.template.comparing import Word
from tidemill.engine.template.dates import DATE_NAMES, date_names, moment
from tidemill.engine.template.errors import TemplateError
from tidemill.engine.template.lint import Kind, Scope, check, check_argv, kinds_of_argv, references, sketches
from tidemill.engine.template.quoted import RUN_NAMES, is_own_template, quoted_templates
from tidemill.engine.template.render import (
    Argv,
    evaluate,
    render_argv,
    render_container_text,
    render_pieces,
    render_script,
    render_text,
    render_value,
)
from tidemill.engine.template.shell.container import escape
from tidemill.engine.template.shell.script import Script, interpreter_of, is_shell
from tidemill.engine.template.slips import warnings
from tidemill.engine.template.syntax import is_template
from tidemill.engine.template.values import Context, Piece

__all__ = [
    "DATE_NAMES",
    "RAW_SKETCH",
    "RUN_NAMES",
    "Argv",
    "Context",
    "Kind",
    "Piece",
    "Scope",
    "Script",
    "TemplateError",
    "Word",
    "check",
    "check_argv",
    "date_names",
    "escape",
    "evaluate",
    "interpreter_of",
    "is_own_template",
    "is_shell",
    "is_template",
    "kinds_of_argv",
    "moment",
    "quoted_templates",
    "references",
    "render_argv",
    "render_container_text",
    "render_pieces",
    "render_script",
    "render_text",
    "render_value",
    "sketches",
    "warnings",
]

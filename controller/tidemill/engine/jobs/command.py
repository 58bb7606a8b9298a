"""The command line that carries out a task's action."""

import re
import shlex

from tidemill.api.limits import MAX_OUTPUT_BYTES
from tidemill.api.task import Task
from tidemill.engine import template
from tidemill.engine.common.written import source_of
from tidemill.engine.template import Launch
from tidemill.protocol import OUTPUT_LINE, OUTPUT_LINE_LENGTH, TERMINATION_LOG
from tidemill.runner.sources import airflow_source, python_source
from tidemill.runner.transfer import PAST_STOPPING

# Writable for any user and with a read-only root, and needs no volume.
OUTPUT_FILE = "/dev/shm/tidemill-output"

SAVED_EXIT_CODE = "  exit 143\nfi\n"
"""In the supervisor, what follows this knows `$code` of a task that ended by itself."""
# As process 1 a script would ignore TERM, so the supervisor passes it on, and never lets a stopped task exit 0.
# An image's STOPSIGNAL may be another: 37 is systemd's, and a terminal sends WINCH when it is resized.
# The output is copied only on success, so that the kubelet reports a failure's last log lines instead.
# A pod's containers share 12 KiB for such messages, so only a small output goes there. The rest goes to the log.
_SUPERVISOR = f"""\
trap 'trap "" TERM INT QUIT; stopped=1; kill -TERM 0' TERM INT QUIT
[ -t 1 ] || command trap 'kill $$' HUP USR1 USR2 WINCH 37 2>/dev/null
"$@" &
wait $!
code=$?
if [ "${{stopped-}}" ]; then
  wait
  while [ $$ = 1 ] && kill -0 -1 2>/dev/null; do sleep 1; done
  exit 143
fi
[ $code = 0 ] && [ -s "$TIDEMILL_OUTPUT" ] || exit $code
size=$(wc -c <"$TIDEMILL_OUTPUT")
[ $size -gt 1000 ] || exec cat "$TIDEMILL_OUTPUT" >"$0"
sum=
if [ $size -le {MAX_OUTPUT_BYTES} ]; then
  sum=$(sha256sum <"$TIDEMILL_OUTPUT") || exit
  {{ base64 <"$TIDEMILL_OUTPUT" | tr -d '\\n'; echo; }} | fold -w {OUTPUT_LINE_LENGTH} | sed 's/^/{OUTPUT_LINE}/'
fi
echo "{OUTPUT_LINE}$size $sum" >"$0"
"""
# Airflow loads in silence, and a log that begins long after its container looks like one that has lost its start.
# An operator that has ended keeps its result through a stop, which would else repeat its work and its callbacks.
_SUPERVISOR_OF_AIRFLOW = _SUPERVISOR.replace(
    '"$@" &\nwait $!\ncode=$?\n',
    f"""\
echo "tidemill: starting Airflow"
"$@" &
wait $!
code=$?
[ $code -le 128 ] || [ -z "${{stopped-}}" ] || {{ wait $!; code=$?; }}
[ $code != 0 ] || [ ! -e "$TIDEMILL_OUTPUT{PAST_STOPPING}" ] || stopped=
""",
)
# On the script's first line, so that the shell's line numbers are the author's.
# A shell that lacks the option survives `command set`, which costs no subshell. In zsh, `command` finds no builtin.
PIPEFAIL = 'command set -o pipefail 2>/dev/null || [ -z "${ZSH_VERSION-}" ] || set -o pipefail; '
PYTHON = ["python3", "-u", "-c"]
# A plain `python` may be Python 2, which cannot run Tidemill's programs.
PYTHON_3 = re.compile(r"python3[.0-9]*")
# Only shells agree on an option that takes a script, so any other program gets it as a file.
_FROM_FILE = 'printf %s "$1" >"$TIDEMILL_OUTPUT.script" && exec {} "$TIDEMILL_OUTPUT.script"'


def launch(task: Task, context: template.Context) -> Launch:
    """For a task whose action is a script, Python or a command. Raises `TemplateError`."""
    if (source := task.shell if task.bash is None else task.bash) is not None:
        script, named = template.render_script(source, context), template.interpreter_of(source)
        if task.bash is not None and (not named or named[0].endswith(("/sh", "bash")) or named[0] == "sh"):
            return supervised(["bash", *named[1:], "-eo", "pipefail", "-c", script.text], script.env)
        start = PIPEFAIL if template.is_shell(named) else ""
        return supervised([*script_command(named), start + script.text], script.env)
    if task.python is not None:
        return _python("python", task, task.python, {})
    if task.airflow:
        return supervised([*PYTHON, airflow_source()], {}, _SUPERVISOR_OF_AIRFLOW)
    if task.call:
        kwargs = source_of(template.render_value(task.call.kwargs or {}, context))
        return _python("call", task, task.call.function, {"TIDEMILL_KWARGS": kwargs})
    command, args, env = template.render_argv(task.command or [], task.args or [], context)
    return Launch(command, args, env | {"TIDEMILL_OUTPUT": TERMINATION_LOG})


def script_command(interpreter: list[str]) -> list[str]:
    """The words that go before a script whose #! line names `interpreter`."""
    if template.is_shell(interpreter):
        return [*(interpreter or ["/bin/sh"]), "-ec"]
    return ["/bin/sh", "-c", _FROM_FILE.format(shlex.join(interpreter)), "sh"]


def _python(action: str, task: Task, code: str, env: dict[str, str]) -> Launch:
    # A plain script takes and returns no values, and its Job is 9 KB smaller without the code for them.
    values = ["python_values"] if task.is_function else []
    return supervised([*PYTHON, python_source(*values, "python_task"), action, task.name, code], env)


def supervised(words: list[str], env: dict[str, str], supervisor: str = _SUPERVISOR) -> Launch:
    return Launch(
        ["/bin/sh", "-c", template.escape(supervisor), TERMINATION_LOG],
        [template.escape(word) for word in words],
        {name: template.escape(value) for name, value in env.items()} | {"TIDEMILL_OUTPUT": OUTPUT_FILE},
    )

"""`tidemill completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from tidemill.cli.main import COMPLETE_VARIABLE, main


class _Bash(BashComplete):
    """Bash splits `orders@2024-03-05T20:29` at `@` and `:`, and replaces only the last piece, which it gives as $2."""

    source_template = (
        BashComplete.source_template
        + """
%(complete_func)s_joined() {
    local word words=("$1")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if [[ $word == [@:] || ${words[-1]} == *[@:] ]]; then words[-1]+=$word; else words+=("$word"); fi
    done
    local COMP_WORDS=("${words[@]}") COMP_CWORD=$((${#words[@]} - 1))
    %(complete_func)s "$@"
    [[ ${words[-1]} == *@* ]] && COMPREPLY=("${COMPREPLY[@]#"${words[-1]%%"$2"}"}")
    return 0
}

complete -o nosort -F %(complete_func)s_joined %(prog_name)s
"""
    )


_SHELLS = {"bash": _Bash, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
def command(shell: str) -> None:
    """Print the script that completes commands, options, and the names of workflows, runs and tasks.

    For bash, put this in ~/.bashrc: eval "$(tidemill completion bash)"
    """
    click.echo(_SHELLS[shell](main, {}, "tidemill", COMPLETE_VARIABLE).source())

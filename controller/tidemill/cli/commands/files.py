"""`tidemill files`."""

import sys
from contextlib import aclosing
from fnmatch import fnmatchcase
from pathlib import Path

import click

from tidemill.api.base import Json
from tidemill.cli import completion, options, saving
from tidemill.cli.output import note, print_data, print_table, report
from tidemill.cli.session import on_cluster, settings
from tidemill.client.cluster import Cluster
from tidemill.client.files import TaskFile, files_server, read_files, task_files
from tidemill.client.lookup import find_run
from tidemill.client.runs import run_graph
from tidemill.client.tasks import resolve
from tidemill.kube.errors import NotFound
from tidemill.text import counted, size_in_words, some


@click.command("files")
@completion.run_argument
@click.argument("task", shell_complete=completion.tasks)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "--to",
    "folder",
    metavar="FOLDER",
    type=click.Path(file_okay=False, allow_dash=True),
    help="Download them into this folder. With -, print the one file that is named.",
)
@click.option("--force", is_flag=True, help="Replace files that the folder already has.")
@options.output
@on_cluster
async def command(
    cluster: Cluster, name: str, task: str, paths: tuple[str, ...], folder: str | None, force: bool
) -> None:
    """List or download what a task left in $TIDEMILL_FILES.

    A forEach task has a folder for each index, and an instance ('load[3]') only its own files.
    Each PATH is a file, a folder or a pattern such as '*.csv'. Default: all.
    """
    if force and not folder:
        raise click.UsageError("--force needs --to")
    run = await find_run(cluster, name)
    refs = resolve(task, await run_graph(cluster, run), run.get("status", {}))
    if [ref.task for ref in refs] != [task.partition("[")[0]]:
        raise NotFound(f"{task} is a group; name one of its tasks: {some([ref.task for ref in refs])}")
    files = _chosen([file async for file in task_files(cluster, run, refs[0])], paths, task)
    if folder is None:
        _list(files, task)
        return
    async with aclosing(read_files(await files_server(cluster), files)) as pieces:
        if folder != "-":
            saving.check_places(files, Path(folder), replace=force)
            await saving.save(pieces, Path(folder), replace=force)
            size = size_in_words(sum(file.stored.size for file in files))
            report(list(map(_data, files)), f"Wrote {counted(len(files), 'file')} ({size}) to {folder}.")
        elif len(files) != 1:
            raise click.UsageError(f"--to - prints one file, and not {len(files):,}; name it")
        else:
            async for _, piece in pieces:
                sys.stdout.buffer.write(piece)


def _chosen(files: list[TaskFile], paths: tuple[str, ...], task: str) -> list[TaskFile]:
    chosen = set[str]()
    for path in paths:
        start = path.removeprefix("./").rstrip("/")
        named = {file.path for file in files if file.path == start or file.path.startswith(f"{start}/")}
        if not (named := named or {file.path for file in files if fnmatchcase(file.path, start)}):
            raise NotFound(
                f"{task} has no file {path}" + (f"; it has {some([file.path for file in files])}" * bool(files))
            )
        chosen |= named
    return [file for file in files if file.path in chosen] if paths else files


def _list(files: list[TaskFile], task: str) -> None:
    if form := settings().output:
        print_data(list(map(_data, files)), form)
    elif files:
        print_table(("SIZE", "PATH"), ((size_in_words(file.stored.size), file.path) for file in files))
    else:
        note(f"{task} left nothing in $TIDEMILL_FILES.")


def _data(file: TaskFile) -> Json:
    return {"path": file.path, "size": file.stored.size}

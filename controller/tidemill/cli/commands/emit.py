"""`tidemill emit`."""

import re
import secrets

import click

from tidemill.api.kinds import DATASET
from tidemill.cli import completion, inputs, options
from tidemill.cli.output import report
from tidemill.cli.session import on_cluster
from tidemill.client import datasets
from tidemill.client.cluster import Cluster
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.value_fields import read_value
from tidemill.engine.dataset.event_dates import date_text
from tidemill.manifests.lint import WORD, WORD_RULE


@click.command("emit")
@click.argument("name", metavar="DATASET", shell_complete=completion.datasets)
@inputs.time_option("--logical-date", help="The date that the data is about. Default: now.")
@click.option("--key", metavar="KEY", help="The event's identity: the same key again is the same event.")
@click.option("--output", "payload", metavar="JSON", help="A value for its consumers: JSON if it parses, else text.")
@options.short_output
@on_cluster
async def command(cluster: Cluster, name: str, logical_date: str | None, key: str | None, payload: str | None) -> None:
    """Report that DATASET has been updated, which starts the workflows that wait for it."""
    if key is not None and not re.fullmatch(WORD, key):
        raise click.BadParameter(f"a key is {WORD_RULE}", param_hint="--key")
    if not inputs.is_utf8(payload or ""):
        raise click.BadParameter("this is not UTF-8", param_hint="--output")
    key, dataset = key or f"emit-{secrets.token_hex(8)}", await cluster.get(DATASET, name)
    if event := datasets.find_event(dataset, key):
        report(event, f"{name} already has {key}, as event {event['sequence']}")
        return
    given = {"logicalDate": logical_date, "output": read_value(payload or "")}
    try:
        event = await datasets.emit(cluster, dataset, key, given)
    except Invalid as invalid:
        raise click.BadParameter(invalid.problems[0].message, param_hint="--output") from None
    if event is None:
        raise click.ClickException(f"no operator has answered; the event {key} stays on {name} until one stores it")
    consumers = ", ".join(dataset.get("status", {}).get("consumers", ())) or "none"
    report(event, f"{name} has event {event['sequence']}, for {date_text(event)}; consumers: {consumers}")

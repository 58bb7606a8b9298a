"""`tidemill server ui`."""

import os
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tidemill.cli import daemon_options, options

if TYPE_CHECKING:
    from tidemill.ui.shared.options import ProviderOptions
    from tidemill.ui.shared.site import Site

# Not an option, since other users of a machine can read a command line.
_SECRET_VARIABLE = "TIDEMILL_OIDC_CLIENT_SECRET"


def _site(ctx: click.Context, option: click.Parameter, given: str) -> "Site":
    from tidemill.ui.shared.site import Site

    try:
        return Site(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _lifetime(ctx: click.Context, option: click.Parameter, given: str) -> timedelta:
    return daemon_options.duration_between(given, "10s", "30d")


def _required(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [each for each in given if "=" not in each]:
        raise click.BadParameter(f"{wrong[0]!r} is not CLAIM=VALUE")
    return dict(each.split("=", 1) for each in given)


def _provider(
    issuer_url: str | None, client_id: str | None, ca_file: Path | None, scope: tuple[str, ...], **claims: Any
) -> "ProviderOptions | None":
    from tidemill.ui.shared.claims import ClaimRules
    from tidemill.ui.shared.options import ProviderOptions

    if not (issuer_url or client_id):
        return None
    if not (issuer_url and client_id):
        raise click.UsageError("--oidc-issuer-url and --oidc-client-id go together")
    if not issuer_url.startswith("https://"):
        raise click.BadParameter(f"{issuer_url!r} is not an https:// address", param_hint="--oidc-issuer-url")
    secret = os.environ.get(_SECRET_VARIABLE, "").strip() or None
    return ProviderOptions(issuer_url, client_id, secret, ca_file, scope, ClaimRules(**claims))


@click.command("ui")
@click.option(
    "--url",
    "site",
    metavar="URL",
    default="http://localhost:8470",
    show_default=True,
    callback=_site,
    help="The address that people open.",
)
@click.option(
    "--address",
    metavar="HOST:PORT",
    default="127.0.0.1:8470",
    show_default=True,
    callback=daemon_options.address,
    help="Where to listen, in plain HTTP.",
)
@click.option(
    "--sessions",
    metavar="NAMESPACE/NAME",
    required=True,
    callback=daemon_options.place,
    help="The Secret in which replicas keep sessions. It must exist, and hold nothing else.",
)
@click.option(
    "--session-lifetime",
    metavar="DURATION",
    default="12h",
    show_default=True,
    callback=_lifetime,
    help="How long after signing in a person must do so again.",
)
@click.option("--oidc-issuer-url", metavar="URL", help="The provider. Without one, people sign in with a token.")
@click.option("--oidc-client-id", metavar="ID", help=f"Its secret, if it has one, is read from {_SECRET_VARIABLE}.")
@click.option(
    "--oidc-ca-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The authority of the provider's certificate, if it is not a public one.",
)
@click.option("--oidc-scope", metavar="SCOPE", multiple=True, help="Ask for this one. May be repeated.")
@click.option("--oidc-username-claim", metavar="CLAIM", default="email", show_default=True, help="A person's name.")
@click.option("--oidc-username-prefix", metavar="TEXT", default="", help="As the API server's option.")
@click.option("--oidc-groups-claim", metavar="CLAIM", default="groups", show_default=True, help="A person's groups.")
@click.option("--oidc-groups-prefix", metavar="TEXT", default="", help="As the API server's option.")
@click.option(
    "--oidc-required-claim",
    "oidc_required",
    metavar="CLAIM=VALUE",
    multiple=True,
    callback=_required,
    help="Refuse an ID token without it. May be repeated.",
)
@click.option("--log-url", metavar="TEMPLATE", help="As for `tidemill ui`.")
@daemon_options.namespaces
@daemon_options.metrics_address
@options.context
@options.pass_settings
def command(settings: options.Settings, /, namespaces: tuple[str, ...], log_url: str | None, **given: Any) -> None:
    """Serve the web UI to a whole team, each with their own rights."""
    from tidemill.ui.log_link import LogLink
    from tidemill.ui.shared.main import run
    from tidemill.ui.shared.options import Options

    provider = _provider(
        **{key.removeprefix("oidc_"): given.pop(key) for key in list(given) if key.startswith("oidc_")}
    )
    try:
        log_link = LogLink(log_url) if log_url else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--log-url") from None
    watched = daemon_options.watched(settings, namespaces)
    run(Options(context=settings.context, namespaces=watched, provider=provider, log_link=log_link, **given))

"""The kubeconfigs that kubectl and tidemill must read alike. `@name@` stands for that mock's port."""

import base64
import json
from dataclasses import dataclass, field

import yaml

from tests.integration.kubeconfig.mocks import AUTHORITY, client_pair, jwt

CA = AUTHORITY.cert_pem.bytes().decode()
CERTIFICATE, KEY = client_pair("alice")
V1 = "client.authentication.k8s.io/v1"


@dataclass
class Case:
    files: dict
    """KUBECONFIG is `config` unless `env` says otherwise."""
    env: dict = field(default_factory=dict)
    flags: tuple = ()
    error: str = ""
    """Both programs fail, and tidemill says this."""
    refusals: dict = field(default_factory=dict)
    calls: int = 1
    in_pod: bool = False


def data(text):
    return base64.b64encode(text.encode()).decode()


def config(user=None, cluster=None, name="c", host="127.0.0.1:@api@", **context):
    cluster = {"server": f"https://{host}", "certificate-authority-data": data(CA), **(cluster or {})}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": name} if user is None else user}],
    }


def one(user=None, cluster=None, host="127.0.0.1:@api@", files=None, **case):
    return Case({"config": config(user, cluster, host=host), **(files or {})}, **case)


def merged(first, second, paths="a:b", **case):
    return Case({"a": first, "b": second}, {"KUBECONFIG": paths}, **case)


def proxied(no_proxy, host="api.corp.test:@api@"):
    return one(host=host, env={"HTTPS_PROXY": PROXY, "NO_PROXY": no_proxy})


def prints(version=V1, **status):
    return f"cat <<'END'\n{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}\nEND\n"


def plugin(script, user=None, cluster=None, error="", calls=1, **settings):
    run = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable", **settings}
    script = f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > info\necho "$#|$*|$REGION" >> runs\n{script}'
    files = {"kube/config": config({"exec": run, **(user or {})}, cluster), "kube/plugin": script}
    return Case(files, {"KUBECONFIG": "kube/config", "REGION": "inherited"}, error=error, calls=calls)


def oidc(seconds=-60, issuer="127.0.0.1:@provider@", **settings):
    defaults = {"client-id": "kube", "client-secret": "s+/ t", "refresh-token": "refresh-1"}
    defaults |= {"idp-issuer-url": f"https://{issuer}", "idp-certificate-authority-data": data(CA)}
    settings = {key.replace("_", "-"): value for key, value in settings.items()}
    return {"auth-provider": {"name": "oidc", "config": defaults | {"id-token": jwt("old", seconds)} | settings}}


def refused(*refusals, **case):
    return one(refusals={"api": refusals}, **case)


STAGING, PROD = config(name="staging", namespace="team"), config(name="prod", host="127.0.0.1:@other@")
PROXY, SOCKS, HIDDEN = "http://127.0.0.1:@proxy@", "socks5://127.0.0.1:@socks@", "only-proxied.test:@api@"
NO_CA, NOW = {"certificate-authority-data": None}, {"Retry-After": "0"}
PAIR = {"client-certificate-data": data(CERTIFICATE), "client-key-data": data(KEY)}
NAMED = {"tls-server-name": "inner.test"}
GIVES_TOKEN = prints(token="from-plugin")

TABLE = {
    "the first current-context wins": merged(STAGING, PROD),
    "a later current-context fills a gap": merged(STAGING | {"current-context": ""}, PROD),
    "--context": merged(STAGING, PROD, flags=("--context", "prod")),
    "-n": merged(STAGING, PROD, flags=("-n", "mine")),
    "the first entry of a name wins whole": merged(config(), config(PAIR, host="127.0.0.1:@other@", namespace="x")),
    "entries of several files": merged(STAGING | {"users": None}, {"users": STAGING["users"]}),
    "empty, missing and repeated files": merged("", PROD, ":a:missing::b:b"),
    "a file of comments": merged("# nothing\n", PROD),
    "a broken later file": merged(STAGING, "users: [", error="kubeconfig b: "),
    "a file that is no map": merged(STAGING, "- a", error="not a map"),
    "a name twice": Case({"config": PROD | {"users": PROD["users"] * 2}}, error='two users named "prod"'),
    "an unknown context": one(flags=("--context", "nope"), error='no context "nope"'),
    "an unknown cluster": Case({"config": PROD | {"clusters": []}}, error='no cluster "prod"'),
    "an unknown user": Case({"config": PROD | {"users": []}}, error='no user "prod"'),
    "no current context": Case({"config": PROD | {"current-context": ""}}, error="pass --context"),
    "a broken entry that is not used": merged(STAGING, config({"as-uid": "1"}, {"server": ""})),
    "the file in the home folder": Case({".kube/config": STAGING}, {"KUBECONFIG": ""}),
    "byte-order mark and CRLF": Case({"config": "\ufeff" + yaml.safe_dump(STAGING).replace("\n", "\r\n")}),
    "JSON with tabs": Case({"config": json.dumps(STAGING, indent="\t")}),
    "a date as a name": Case({"config": yaml.safe_dump(STAGING).replace("staging", "2024-03-05")}),
    "paths start at each entry's own file": Case(
        {
            "a/config": config(cluster=NO_CA | {"certificate-authority": "ca"}) | {"users": []},
            "a/ca": CA,
            "b/config": config({"client-certificate": "pki/crt", "client-key": "../key", "tokenFile": "token"}),
            "b/pki/crt": CERTIFICATE,
            "b/token": "beside-b",
            "key": KEY,
        },
        {"KUBECONFIG": "a/config:b/config"},
    ),
    "a server with a path": one(host="127.0.0.1:@api@/k8s/clusters/c-1/"),
    "no credentials without TLS": one({"token": "t", "as": "bob"}, {"server": "http://127.0.0.1:@plain@"}),
    "a server with no scheme": one(cluster=NO_CA | {"server": "127.0.0.1:@plain@"}),
    "an unknown authority": one(cluster=NO_CA, error="certificate verify failed"),
    "a broken authority": one(cluster={"certificate-authority-data": data("x")}, error="PEM"),
    "insecure": one(cluster=NO_CA | {"insecure-skip-tls-verify": True}),
    "insecure with an authority": one(cluster={"insecure-skip-tls-verify": True}, error="cannot be used together"),
    "tls-server-name": one(cluster=NAMED, host="127.0.0.1:@named@"),
    "a wrong tls-server-name": one(cluster=NAMED, error="inner.test"),
    "a tokenFile with a newline": one({"tokenFile": "token"}, files={"token": " from-file\r\n"}),
    "token and tokenFile": one({"token": "inline", "tokenFile": "token"}, files={"token": "from-file"}),
    "token and a missing tokenFile": one({"token": "inline", "tokenFile": "token"}),
    "a missing tokenFile": one({"tokenFile": "token"}, error="No such file"),
    "an empty tokenFile": one({"tokenFile": "token"}, files={"token": "\n"}, error="is empty"),
    "a token of two lines": one({"token": "a\nb"}, error="line break"),
    "basic auth": one({"username": "zoë", "password": "p:ä"}),
    "token and basic auth": one({"token": "t", "username": "u", "password": "p"}, error="cannot be used together"),
    "a client certificate": one(PAIR),
    "a certificate with no key": one(PAIR | {"client-key-data": ""}, error="needs client-key"),
    "a certificate with another's key": one(PAIR | {"client-key-data": data(client_pair("x")[1])}, error="pair"),
    "impersonation": one(
        {
            "token": "admin",
            "as": "zoë",
            "as-uid": "42",
            "as-groups": ["dev", "system:authenticated"],
            "as-user-extra": {"acme.com/project": ["a", "b"], "100% sûr": ["c"]},
        }
    ),
    "groups with no user": one({"token": "admin", "as-groups": ["dev"]}, error="need as"),
    "HTTPS_PROXY": proxied("", HIDDEN),
    "https_proxy with no scheme": one(host=HIDDEN, env={"https_proxy": "127.0.0.1:@proxy@"}),
    "upper case wins": one(host=HIDDEN, env={"HTTPS_PROXY": PROXY, "https_proxy": SOCKS}),
    "HTTP_PROXY is not for TLS": one(host="api.corp.test:@api@", env={"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}),
    "HTTP_PROXY": one(cluster={"server": "http://only-proxied.test:81"}, env={"HTTP_PROXY": PROXY}),
    "a proxy's password": one(host=HIDDEN, env={"HTTPS_PROXY": "http://me:p%40ss@127.0.0.1:@proxy@"}),
    "a proxy that refuses": one(
        host=HIDDEN,
        env={"HTTPS_PROXY": "http://me:hunter2@127.0.0.1:@proxy@"},
        refusals={"proxy": [407]},
        error="the proxy answered 407",
    ),
    "a proxy with TLS": one(cluster={"proxy-url": "https://127.0.0.1:@tls_proxy@"}, host=HIDDEN),
    "loopback is not proxied": proxied("", "127.0.0.1:@api@"),
    "localhost is not proxied": proxied("", "localhost:@api@"),
    **{
        f"NO_PROXY={entries}": proxied(entries)
        for entries in (
            *("*", "x.test, API.corp.test", "corp.test", ".corp.test", "*.corp.test", ".api.corp.test", "orp.test"),
            *("corp.test:@api@", "corp.test:1", "127.0.0.0/8,,"),
        )
    },
    **{
        f"NO_PROXY={entries}": proxied(entries, "192.0.2.7:@ipv4@")
        for entries in ("192.0.2.7", "192.0.2.7:@ipv4@", "::/0,192.0.2.1/24")
    },
    **{
        f"NO_PROXY={entries}": proxied(entries, "192.0.2.7:@api@")
        for entries in ("192.0.2.7:1", "192.0.2.128/25", ".2.7")
    },
    **{
        f"NO_PROXY={entries}": proxied(entries, "[2001:db8::7]:@ipv6@")
        for entries in ("2001:db8::/32", "2001:db8:0::7", "[2001:db8::7]:@ipv6@")
    },
    "proxy-url beats the environment": one(PAIR, {"proxy-url": PROXY}, env={"HTTPS_PROXY": SOCKS, "NO_PROXY": "*"}),
    "proxy-url with tls-server-name": one(cluster=NAMED | {"proxy-url": PROXY}, host="only-proxied.test:@named@"),
    "an unknown kind of proxy": one(cluster={"proxy-url": "ftp://127.0.0.1:@proxy@"}, error="proxy-url must be"),
    "socks5": one(PAIR, {"proxy-url": SOCKS}, HIDDEN),
    "socks5 with a password": one(host=HIDDEN, env={"HTTPS_PROXY": "socks5h://me:p%40ss@127.0.0.1:@socks@"}),
    "socks5 with tls-server-name": one(cluster=NAMED | {"proxy-url": SOCKS}, host="only-proxied.test:@named@"),
    "socks5 that is down": one(cluster={"proxy-url": "socks5://127.0.0.1:1"}, error="through the proxy socks5://"),
    "a pod": Case({}, in_pod=True),
    "a pod with an empty kubeconfig": Case({"config": ""}, {"POD_NAMESPACE": "told"}, in_pod=True),
    "a pod with a kubeconfig": one(in_pod=True),
    "a pod with --context": Case({}, flags=("--context", "prod"), in_pod=True, error='no context "prod"'),
    "a pod on IPv6": Case(
        {}, {"KUBERNETES_SERVICE_HOST": "2001:db8::7", "KUBERNETES_SERVICE_PORT": "@ipv6@"}, in_pod=True
    ),
    "a pod with a proxy": Case({}, {"HTTPS_PROXY": PROXY, "KUBERNETES_SERVICE_PORT": "@api@"}, in_pod=True),
    "a pod with no_proxy": Case({}, {"HTTPS_PROXY": PROXY, "no_proxy": "192.0.2.0/24"}, in_pod=True),
    "a plugin": plugin(GIVES_TOKEN, {"as": "bob"}, args=["a b", "$HOME", ""]),
    "a plugin's env": plugin(GIVES_TOKEN, env=[{"name": "REGION", "value": "eu"}]),
    "a plugin in PATH": plugin(GIVES_TOKEN, command="sh", args=["kube/plugin"], env=None),
    "a v1beta1 plugin": plugin(prints(f"{V1}beta1", token="t"), apiVersion=f"{V1}beta1", interactiveMode=None),
    "provideClusterInfo": plugin(
        GIVES_TOKEN,
        cluster={
            "tls-server-name": "localhost",
            "proxy-url": PROXY,
            "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}],
        },
        provideClusterInfo=True,
    ),
    "a plugin's certificate": plugin(prints(clientCertificateData=CERTIFICATE, clientKeyData=KEY)),
    "a token beats a plugin": plugin(GIVES_TOKEN, {"token": "inline"}),
    "a certificate beats a plugin": plugin(GIVES_TOKEN, PAIR),
    "a plugin that fails": plugin(f"{GIVES_TOKEN}exit 3", error="failed with exit code 3"),
    "a plugin that prints prose": plugin("echo hunter2", error="printed no ExecCredential"),
    "a plugin that prints no token": plugin(prints(), error="neither a token nor"),
    "a plugin of another version": plugin(prints(f"{V1}beta1", token="t"), error="v1beta1, and not"),
    "a plugin that needs a terminal": plugin(GIVES_TOKEN, interactiveMode="Always", error="not a terminal"),
    "a missing plugin": plugin("", command="no-such-plugin", installHint="Try\nbrew.", error="Try brew."),
    "a valid ID token": one(oidc(3600)),
    "an expired ID token": one(oidc(), calls=2),
    "a provider that wants a form": one(oidc(client_id="form")),
    "a provider behind a proxy": one(oidc(issuer="only-proxied.test:@provider@"), env={"HTTPS_PROXY": PROXY}),
    "tokens go back to their own file": merged(config() | {"users": []}, config(oidc(id_token="")), calls=2),
    "a password in the address wins": one(host="ann:hunter2@127.0.0.1:@api@"),
    "a spent refresh token": one(oidc(refresh_token="hunter2"), error="(invalid_grant); log in again"),
    "no refresh token": one(oidc(refresh_token=""), error="log in again"),
    "a removed provider": one({"auth-provider": {"name": "gcp"}}, error="exec plugin"),
    "429": refused((429, NOW), (429, NOW)),
    "429 for ever": refused(*[(429, NOW)] * 20, error="429"),
    "429 with no Retry-After": refused((429, {}), error="429"),
    "503 with Retry-After": refused((503, NOW)),
    "401": refused((401, NOW), error="log in again"),
}

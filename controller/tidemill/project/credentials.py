"""Telling the files that hold credentials, which no archive may have."""

import re

_ENV_FILE = re.compile(r"(?:^|/)(?:\.env(?:[._-][^/]*|rc)?|[^/]+\.env)(?:/|$)", re.IGNORECASE)
_BY_NAME = re.compile(
    r"""(?:^|/)(?:
        \.(?:ssh|gnupg|aws|azure|kube|docker)/.* | [._]netrc
        | \.(?:pgpass|my\.cnf|pypirc|npmrc|git-credentials|s3cfg|boto|vault-token)
        | airflow\.(?:cfg|db(?:-\w+)?) | airflow_settings\.ya?ml | webserver_config\.py
        | standalone_admin_password\.txt | simple_auth_manager_passwords\.json[^/]*
        | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | kubeconfig | \.?credentials(?:\.json)? | \.?secrets\.toml
        | [^/]*\.(?:key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|kubeconfig|tfstate|tfstate\.backup)
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
# Each begins with fixed text, which keeps the search fast. Code that only names a header has no key after it.
_BY_CONTENT = {
    re.compile(rb"PRIVATE KEY(?: BLOCK)?-----.{0,200}?[A-Za-z0-9+/]{40}", re.DOTALL): "a private key",
    re.compile(rb"PuTTY-User-Key-File-\d: "): "a private key",
    re.compile(rb"AGE-SECRET-KEY-1[A-Z0-9]{58}"): "a private key",
    # "-----BEGIN" in Base64.
    re.compile(rb"key(?:-data)?\"?: *\"?LS0tLS1CRUdJT"): "a private key",
    re.compile(rb"aws_secret_access_key *= *[A-Za-z0-9+/]{40}\s"): "an access key",
}
# What `airflow connections export` writes as JSON or YAML, if a connection has a password or an extra.
_CONNECTION_TYPE = re.compile(rb"""conn_type"?: """)
_CONNECTION_SECRET = re.compile(rb"""(?:password|extra)"?: (?!null|""|''|\{\{|["']\{\{)\S""")
_KIND = re.compile(rb"""kind["']?: *["']?(Secret|Config)\b""")
_FILLED = {
    b"Secret": (re.compile(rb"""\b(?:stringData|data)["']?:"""), "a Kubernetes Secret"),
    b"Config": (re.compile(rb"""\b(?:token|password)["']?:"""), "a kubeconfig"),
}


def by_name(name: str) -> str | None:
    """What the file is, if its name says so."""
    if _ENV_FILE.search(name):
        return "a .env file"
    return "a file of keys" if _BY_NAME.search(name) else None


def by_content(name: str, content: bytes) -> str | None:
    for pattern, what in _BY_CONTENT.items():
        if pattern.search(content):
            return f"it holds {what}"
    is_data = name.endswith((".json", ".yaml", ".yml"))
    if is_data and _CONNECTION_TYPE.search(content) and _CONNECTION_SECRET.search(content):
        return "it holds Airflow's connections"
    if not name.endswith((".py", ".md", ".sh")) and b"apiVersion" in content:
        for kind in set(_KIND.findall(content)):
            if _FILLED[kind][0].search(content):
                return f"it holds {_FILLED[kind][1]}"
    return None

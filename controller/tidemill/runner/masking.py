"""Finds the values that a pod has from Secrets, and hides them. `masking.awk` does the same without Python."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_to_bytes

SECRETS_VARIABLE = "TIDEMILL_SECRETS"
"""Lists the variables and the paths that hold a Secret's values, one on each line."""
COPY_PREFIX = "TIDEMILL_SECRET_"
"""Only the pod can know a Secret's keys, so `envFrom` brings each Secret a second time, behind this and a number."""
SECRET_OUTPUT = "tidemill-secret-output:"
"""Replaces an output that holds such a value, and is followed by the value's variable or file."""
AIRFLOW_RESULT = "tidemill-airflow:"
"""Begins the output of an `airflow` task that tells of a failure, a skip or a wait. It is masked like a log."""

# The patterns are matched against lower case, by Python and by awk.
CREDENTIAL_NAME = "(pass|password|passwd|pwd|secret|token|key|sig|signature|credentials?)"
ADDRESS_NAME = "(^|[-_.])(pg)?(host|hostname|port|user|username|database|db|dbname|schema|region|bucket|endpoint)$"
NO_SECRET = "^(true|false|null|none|[^a-z0-9\\200-\\377]?[^a-z0-9\\200-\\377]?[^a-z0-9\\200-\\377]?)$"
SHORTEST_CREDENTIAL, SHORTEST_VALUE, SHORTEST_IN_WORD, SHORTEST_TOKEN = 4, 5, 8, 20

_ASSIGNED = re.compile(f"""{CREDENTIAL_NAME}["']? *[=:] *("[^"]*|'[^']*|[^\\s"'&;,]+)""".encode(), re.IGNORECASE)
_LONGEST_PATTERN = 512


class Secrets:
    def __init__(self, values: Iterable[tuple[str, bytes]]) -> None:
        """Each value comes with its variable or file."""
        self._refused_in_output: dict[bytes, str] = {}
        found = set()
        for name, value in values:
            key = name.rpartition("/")[2].lower()
            for part, is_credential in _parts(value, bool(re.search(f"{CREDENTIAL_NAME}$", key))):
                for form in _forms(part, SHORTEST_CREDENTIAL if is_credential else SHORTEST_VALUE):
                    found.add(form)
                    if is_credential or (len(form) >= SHORTEST_IN_WORD and not re.search(ADDRESS_NAME, key)):
                        self._refused_in_output[form] = name
        # No encoding changes letters and digits, so their longest run tells cheaply where a secret cannot be.
        self._anchors = {
            form: max(re.split(b"[^A-Za-z0-9]", form), key=len) for form in sorted(found, key=len, reverse=True)
        }

    def hide(self, text: bytes) -> bytes:
        for form, anchor in self._anchors.items():
            if anchor in text:
                text = re.sub(_pattern(form), b"***", text)
        return text

    def in_output(self, output: bytes) -> str | None:
        """The variable or file whose value the output holds."""
        for form, name in self._refused_in_output.items():
            if self._anchors[form] in output and re.search(_pattern(form), output):
                return name
        return None


def supplied() -> Iterator[tuple[str, bytes]]:
    """The values that this pod has from Secrets."""
    listed = os.environ.get(SECRETS_VARIABLE, "").split("\n")
    for name, value in os.environ.items():
        if name in listed or name.startswith(COPY_PREFIX):
            yield re.sub(f"^{COPY_PREFIX}[0-9]+_", "", name), os.fsencode(value)
    for path in listed:
        if path.startswith("/"):
            yield from _files(path)


def _files(path: str) -> Iterator[tuple[str, bytes]]:
    if not os.access(path, os.R_OK):
        return
    if os.path.isdir(path):
        # The kubelet keeps the same files again in folders that start with two dots.
        for name in os.listdir(path):
            if not name.startswith(".."):
                yield from _files(os.path.join(path, name))
    else:
        with open(path, "rb") as file:
            yield path, file.read()


def _parts(value: bytes, is_credential: bool) -> Iterator[tuple[bytes, bool]]:
    """Each line, since a log is cut between lines, and the credentials in a URL or a file of settings."""
    lines = [line.strip() for line in value.replace(b"\xef\xbb\xbf", b"").strip().splitlines()]
    for line in lines:
        yield line, is_credential and len(lines) == 1
        for _, assigned in _ASSIGNED.findall(line):
            yield assigned.lstrip(b"\"'"), True
        for rest in line.split(b"://"):
            login = re.match(rb'[^:/"\s]*:(\S*)@', rest)
            # A password may have an "@" that is not encoded.
            pieces = login[1].split(b"@") if login else []
            yield from ((b"@".join(pieces[: count + 1]), True) for count in range(len(pieces[:8])))
        if b"://" in line:
            yield from ((run, True) for run in re.findall(b"[A-Za-z0-9]+", line) if len(run) >= SHORTEST_TOKEN)


def _forms(part: bytes, shortest: int) -> Iterator[bytes]:
    if len(part) >= shortest and not re.search(NO_SECRET.encode(), part.lower()):
        for form in {part, unquote_to_bytes(part)}:
            yield form
            yield json.dumps(form.decode(errors="replace"))[1:-1].encode()
            yield repr(form)[2:-1].encode()


def _pattern(form: bytes) -> bytes:
    """Matches the text with any of its signs escaped or percent-encoded."""
    if len(form) > _LONGEST_PATTERN:
        return re.escape(form)

    def spellings(sign: re.Match[bytes]) -> bytes:
        plus = rb"|\+" if sign[0] == b" " else b""
        return rb"(?:\\{0,3}%s|%%(?:25)?(?i:%02x)%s)" % (re.escape(sign[0]), ord(sign[0]), plus)

    # Backslashes are left to `_forms`, since a run of them could match in too many ways.
    pattern = rb"(?:\\|%5[Cc])".join(re.sub(b"[^A-Za-z0-9]", spellings, each) for each in form.split(b"\\"))
    # A short secret is hidden only as a whole word, or the gaps in other words would spell it.
    return pattern if len(form) >= SHORTEST_IN_WORD else rb"(?<![A-Za-z0-9])%s(?![A-Za-z0-9])" % pattern

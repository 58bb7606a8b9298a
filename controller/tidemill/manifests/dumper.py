"""Writing YAML that is stable, easy to read, and read back unchanged by kubectl."""

import re
from typing import Any, cast

import yaml
from yaml.representer import SafeRepresenter

from tidemill.manifests.scalars import reads_as_text

_ODD_BREAK = re.compile("[\x85\u2028\u2029]")
# A tab that comes first would be read as indentation.
_UNFIT_FOR_BLOCK = re.compile(r"\A\t|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_WORD = re.compile(r"[\w.-]*")
_LONGEST_INLINE_LIST = 80
# The largest that libyaml takes.
_ENDLESS_LINE = 2**31 - 1


class _Style(SafeRepresenter):
    """No anchors, text of several lines as a block, and a short list of words on one line."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str):
            style = '"' if _ODD_BREAK.search(data) else "|" if "\n" in data else None if reads_as_text(data) else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)
        if isinstance(data, list):
            words = all(isinstance(each, str | int | float) and _WORD.fullmatch(str(each)) for each in data)
            inline = words and len(str(data)) <= _LONGEST_INLINE_LIST
            return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=inline)
        return super().represent_data(data)


class _LibYAML(yaml.CSafeDumper, _Style):
    pass


class _PyYAML(yaml.SafeDumper, _Style):
    def choose_scalar_style(self) -> str:
        scalar = cast(yaml.ScalarEvent, self.event)
        if scalar.style == "|" and not self.simple_key_context and not _UNFIT_FOR_BLOCK.search(scalar.value):
            return "|"
        return super().choose_scalar_style()


def dump(*documents: object, with_libyaml: bool = False) -> str:
    """libyaml is quicker for bulk data, but quotes a script that has a tab, an emoji or a trailing space."""
    dumper = _LibYAML if with_libyaml else _PyYAML
    return yaml.dump_all(documents, Dumper=dumper, sort_keys=False, allow_unicode=True, width=_ENDLESS_LINE)

"""Listing a store in which some keys hold `//`. obstore refuses such a key, and with it the rest of its page."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import ObjectStore

from tidemill.pod.outcome import Failure

if TYPE_CHECKING:
    from obstore import ObjectMeta

_EMPTY_SEGMENT = re.compile(r'Path "(.+?)//.*" contained empty path segment')


def objects_below(store: ObjectStore, folder: str, after: str) -> Iterator["ObjectMeta"]:
    """The objects whose keys come after `after`, in the store's order, but for those whose keys hold `//`."""
    while True:
        try:
            for found in _list(store, folder, after):
                after = found["path"]
                yield found
            return
        except (BaseError, ValueError) as error:
            doubled = _EMPTY_SEGMENT.search(str(error))
            # "0" follows "/", so this is the first key past all that start with NAME//.
            if not doubled or (past := f"{doubled[1]}/0") <= after:
                raise
        yield from _on_the_way(store, folder, doubled[1], after)
        with suppress(FileNotFoundError):
            yield store.head(past)
        after = past


def _list(store: ObjectStore, folder: str, after: str) -> Iterator["ObjectMeta"]:
    for chunk in store.list(folder or None, offset=after or None, chunk_size=1000):
        yield from chunk


def _on_the_way(store: ObjectStore, folder: str, target: str, after: str) -> Iterator["ObjectMeta"]:
    """The objects between the key `after` and the folder `target`, which are read one level at a time."""
    if folder == target:
        return
    try:
        level = store.list_with_delimiter(folder or None)
    except (BaseError, ValueError) as error:
        if not _EMPTY_SEGMENT.search(str(error)):
            raise
        raise Failure(f"{folder}/ cannot be listed, since keys start with both {folder}// and {target}//") from None
    objects = {found["path"]: found for found in level["objects"]}
    for name in sorted([*objects, *(f"{prefix}/" for prefix in level["common_prefixes"])]):
        if name >= f"{target}/":
            return
        if name in objects:
            if name > after:
                yield objects[name]
        elif target.startswith(name):
            yield from _on_the_way(store, name[:-1], target, after)
        elif name > after or after.startswith(name):
            yield from _list(store, name[:-1], after)

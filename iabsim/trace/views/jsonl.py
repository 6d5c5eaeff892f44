"""JSON lines: an object for each transmission, or each node that carried no data or was slow."""

import json
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from iabsim.trace.records import BROADCAST_NAME, MOST_REMEMBERED_CONTENTS, Content
from iabsim.trace.views.excerpt import Excerpt

# Most fields need no conversion, and trying costs far less than looking through them.
_strict_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def jsonl(excerpt: Excerpt) -> Iterator[str]:
    """A line for each `Transmission`. For speed, it is joined from parts that are encoded once."""
    fields_of = lru_cache(MOST_REMEMBERED_CONTENTS)(_fields_json)
    names = {name: _strict_json(name) for name in (*excerpt.nodes, BROADCAST_NAME)}
    kinds = [_strict_json(message["kind"]) for message in excerpt.header["messages"]]
    fates = {
        (outcome, reason): _strict_json({"outcome": outcome, "reason": reason})[1:-1]
        for outcome, reason in excerpt.header["fates"]
    }
    for superframe in excerpt.superframes:
        number, rows = str(superframe.number), zip(*superframe.columns, strict=True)
        lines = [
            f'{{"id": {id_}, "superframe": {number}, "sent_ns": {sent_ns}, '
            f'"received_ns": {"null" if end_ns is None else end_ns}, '
            f'"src": {names[src]}, "dst": {names[dst]}, "kind": {kinds[content.code]}, '
            f'"bytes": {size}, {fates[fate]}, "attempt": {attempt}, '
            f'"missed": {_strict_json(missed) if missed else "[]"}, '
            f'"fields": {fields_of(content)}, '
            f'"unserved": {_strict_json(dict(ends)) if ends else "{}"}}}'
            for id_, sent_ns, end_ns, src, dst, content, size, fate, attempt, missed, ends in rows
        ]
        if lines:
            yield "\n".join(lines)


def _fields_json(content: Content) -> str:
    try:
        return _strict_json(content.fields)
    except TypeError, ValueError:
        return _strict_json(json_safe(content.fields))


def unserved(excerpt: Excerpt) -> Iterator[str]:
    for superframe in excerpt.superframes:
        yield from map(json.dumps, superframe.notes)


def delays(excerpt: Excerpt) -> Iterator[str]:
    for superframe in excerpt.superframes:
        yield from map(json.dumps, superframe.delays)


def json_safe(value: Any) -> Any:
    """JSON has no bytes, NaN or infinity, so they become hex, "NaN" and "[-]Infinity"."""
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case bytes():
            return value.hex()
        case list():
            return [json_safe(element) for element in value]
        case dict():
            return {json_safe(key): json_safe(element) for key, element in value.items()}
    return value

"""JSON lines: an object for each transmission, or each node that carried no data or was slow."""

import json
import math
from collections.abc import Iterator
from typing import Any

from iabsim.trace.views.excerpt import Excerpt

# Most lines need no conversion, and trying costs far less than looking through their fields.
_strict_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def jsonl(excerpt: Excerpt) -> Iterator[str]:
    for superframe in excerpt.superframes:
        for line in superframe.transmissions:
            try:
                text = _strict_json(line)
            except (TypeError, ValueError):
                text = _strict_json({**line, "fields": json_safe(line["fields"])})
            yield text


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

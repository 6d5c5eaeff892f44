"""A transmission in words. Names and strings may be a user's, so control codes are escaped."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iabsim.trace.records import Transmission

BARE_WORD = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
UNBOUNDED = (10**6, 0)  # the "terminal" of a file or a pipe


def printable(text: str) -> str:
    """The text, with line breaks, terminal controls and direction marks written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def fields_text(fields: dict[str, Any]) -> str:
    pairs = (f"{printable(name)}={_value_text(value)}" for name, value in fields.items())
    return " ".join(pairs)


def troubles_text(line: Transmission, watched: Collection[str] = ()) -> str:
    """What went wrong, if anything. Of those who missed a broadcast, `watched` come first."""
    troubles = [f"retry {line['attempt']}"] if line["attempt"] else []
    if reason := line["reason"]:
        troubles.append(
            reason if line["outcome"] == "delivered" else f"{line['outcome']}: {reason}"
        )
    if line["missed"] and line["received_ns"] is not None:
        missed = sorted(line["missed"], key=lambda name: name not in watched)
        troubles.append(f"missed by {', '.join(missed)}")
    return printable("; ".join(troubles))


def _value_text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.4g}"
        case bytes():
            return f"0x{value.hex()}"
        case list():
            return f"[{', '.join(map(_value_text, value))}]"
        case str() if BARE_WORD.fullmatch(value):
            return value
    return repr(value)

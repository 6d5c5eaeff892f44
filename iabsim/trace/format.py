"""The trace file: msgpack maps, one after another.

A header, then a map of columns for each superframe, then END. Beside it lies an index of
little-endian (superframe, byte offset) pairs, which only speeds up seeking. A superframe has
"windows" only if they differ from the header's, and "delays" only if it has any.
"""

from pathlib import Path
from struct import Struct

FORMAT = 2  # in format 1, a note has only its node and its text
READABLE_FORMATS = (1, 2)
END = {"end": "of trace"}
STORED_COLUMNS = ("sent_ns", "received_ns", "src", "dst", "payload", "attempt", "fate")
INDEX_ENTRY = Struct("<qq")


def index_path(trace_path: Path) -> Path:
    return trace_path.with_suffix(".index")


def vocabulary_path(trace_path: Path) -> Path:
    """The file that lists all kinds of message, if a resumed trace has more than its header."""
    return trace_path.with_suffix(".messages")

"""The formats in which a trace is shown. Each works from the trace's header and records alone."""

from typing import Literal

View = Literal[
    "table", "summary", "jsonl", "unserved", "delays", "ladder", "mermaid", "perfetto", "pcapng"
]

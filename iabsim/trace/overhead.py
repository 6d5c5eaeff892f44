"""What the overhead is measured in, and a stored overhead report as a table."""

from typing import Any

from iabsim.tables import Row

FORMAT = 1
BYTE_PARTS = ("payload_bytes", "header_bytes", "ack_bytes", "retransmission_bytes")
MEASURES = ("messages", "bytes", *BYTE_PARTS, "airtime_ms", "lost", "late", "duplicates")
TOTAL_ROW = "total"


def overhead_rows(report: dict[str, Any], by: str) -> list[Row]:
    """A row for each group, then the total. Columns are named like `bytes_mean`."""
    groups = [*report[by].items(), (TOTAL_ROW, report["total"]["all"])]
    return [
        {by: name}
        | {
            f"{measure}_{statistic}": figures[measure][statistic]
            for measure in MEASURES
            for statistic in ("mean", "p95", "max", "total")
        }
        for name, figures in groups
    ]

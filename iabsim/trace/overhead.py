"""The measures of control overhead, and a stored overhead report as a table."""

from collections.abc import Iterable
from typing import Literal, TypedDict

from iabsim.tables import Row

FORMAT = 1
BYTE_PARTS = ("payload_bytes", "header_bytes", "ack_bytes", "retransmission_bytes")
FIRST_MEASURES = ("messages", "bytes", *BYTE_PARTS, "airtime_ms", "lost", "late", "duplicates")
MEASURES = (*FIRST_MEASURES, "collided")  # version 0.1.0 counted only the first
STATISTICS = ("mean", "p95", "max", "total")
NONE_COUNTED = dict.fromkeys(STATISTICS, 0) | {"mean": 0.0}
TOTAL_ROW = "total"
ROUTING_LINK = "routing"
Groups = dict[str, dict[str, dict[str, float]]]  # by group, measure and statistic


class OverheadReport(TypedDict):
    """A stage's overhead.json. The statistics are total, mean, p95 and max, per superframe."""

    format: int
    superframes: int
    total: Groups  # the one group "all"
    kind: Groups
    link: Groups
    node: Groups


def overhead_rows(
    report: OverheadReport, by: Literal["kind", "link", "node"], superframe_ms: float
) -> list[Row]:
    """A row for each group, then the total. Columns are named like `bytes_mean`."""
    groups = [*report[by].items(), (TOTAL_ROW, report["total"]["all"])]
    return [
        {by: name}
        | {
            f"{measure}_{statistic}": figures.get(measure, NONE_COUNTED)[statistic]
            for measure in MEASURES
            for statistic in STATISTICS
        }
        | {
            f"airtime_fraction_{statistic}": figures["airtime_ms"][statistic] / superframe_ms
            for statistic in ("mean", "p95", "max")
        }
        for name, figures in groups
    ]


def superframe_rows(stored: Iterable[Row], superframe_ms: float) -> list[Row]:
    """A row for each superframe, from the rows of a stage's overhead.csv."""
    return [
        {"superframe": row["superframe"]}
        | {measure: row.get(measure, 0) for measure in MEASURES}
        | {"airtime_fraction": row["airtime_ms"] / superframe_ms}
        for row in stored
    ]


def access_and_routing(by_link: list[Row]) -> dict[str, Row]:
    """Split the rows by link into "access", which is all that the scheme sends, and "routing".

    Each gets its mean messages and bytes, and its share of the bytes. The result is empty if no
    routing sends messages.
    """
    *links, total = by_link
    parts = {
        "access": [row for row in links if row["link"] != ROUTING_LINK],
        ROUTING_LINK: [row for row in links if row["link"] == ROUTING_LINK],
    }
    return {
        name: {
            "messages": sum(row["messages_mean"] for row in rows),
            "bytes": sum(row["bytes_mean"] for row in rows),
            "share": sum(row["bytes_total"] for row in rows) / (total["bytes_total"] or 1),
        }
        for name, rows in parts.items()
        if parts[ROUTING_LINK]
    }

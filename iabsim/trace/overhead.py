"""What the overhead is measured in, and a stored overhead report as a table."""

from typing import Literal, TypedDict

from iabsim.tables import Row

FORMAT = 1
BYTE_PARTS = ("payload_bytes", "header_bytes", "ack_bytes", "retransmission_bytes")
MEASURES = ("messages", "bytes", *BYTE_PARTS, "airtime_ms", "lost", "late", "duplicates")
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


def overhead_rows(report: OverheadReport, by: Literal["kind", "link", "node"]) -> list[Row]:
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


def access_and_routing(by_link: list[Row]) -> dict[str, Row]:
    """From the rows by link, the mean messages and bytes of each, and its share of the bytes.

    Access is all that the scheme sends. Empty if no routing that sends messages runs beside it.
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

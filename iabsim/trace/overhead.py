"""What the overhead is measured in, and a stored overhead report as a table."""

from typing import Literal, TypedDict

from iabsim.tables import Row

FORMAT = 1
BYTE_PARTS = ("payload_bytes", "header_bytes", "ack_bytes", "retransmission_bytes")
MEASURES = ("messages", "bytes", *BYTE_PARTS, "airtime_ms", "lost", "late", "duplicates")
TOTAL_ROW = "total"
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

"""What the report shows of an IAB run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iabsim.system.presentation import (
    Breakdown,
    ByDepth,
    Caveat,
    Distribution,
    Lead,
    OverTime,
    PairedBars,
    Presentation,
    Scenery,
    Tree,
)
from iabsim.tables import read_table

THROUGHPUT = Distribution(
    "per-ue",
    "Distribution over UEs",
    "Each UE's mean throughput over the evaluation. A steeper curve means that the UEs' "
    "throughputs are more alike.",
    table="ues",
    column="throughput_gbps",
    x_label="Throughput per UE (Gbit/s)",
    y_label="Share of UEs at or below",
)
LINK_QUALITIES = (
    Distribution(
        ratio.lower(),
        f"Distribution of {ratio}",
        "It counts each UE's link to its cell, once in each superframe of associations.csv. A UE "
        "with no cell, or with a link in outage, is left out.",
        table="associations",
        column=f"{ratio.lower()}_db",
        x_label=f"{ratio} of the access link (dB)",
        y_label="Share of links at or below",
        step=0.25,
    )
    for ratio in ("SNR", "SINR")
)
BALANCE = PairedBars(
    "access-backhaul",
    "Access against backhaul",
    "Each SBS's rates, summed over its UEs and averaged over the evaluation. A UE receives the "
    "lower of its two, so a gap between the bars is capacity that carries nothing.",
    table="cells",
    node_column="cell",
    role="sbs",
    bars={"access_gbps": "access", "backhaul_gbps": "backhaul"},
    x_label="SBS",
    y_label="Rate (Gbit/s)",
    tree_caption="The backhaul bar is the rate that the cell's whole path offers to the cell's "
    "own UEs, without the data that it relays. A donor needs no backhaul, so its two "
    "bars are equal.",
)
REASONS = Breakdown(
    "Why UEs went unserved",
    "Each UE counts once in each superframe of associations.csv. With traffic, no-data is no "
    "failure: that UE had nothing to receive.",
    column="reason",
    empty_label="served",
)
BACKHAUL = Tree(
    table="links",
    state_column="link",
    states={"los": "LOS", "nlos": "NLOS", "blocked": "blocked"},
    role="sbs",
    root_column="wired",
    root_label="donor",
    by_depth=ByDepth(
        "by-hops",
        "Throughput by hop count",
        "Each UE counts once in each superframe of associations.csv in which its cell has a path. "
        "A donor's own UEs have 0 hops. Where the share of UEs is small, the mean rests on only a "
        "few cells.",
        depth_column="hops",
        column="throughput_gbps",
        x_label="Backhaul hops to the UE's cell",
        y_label="Throughput per UE (Gbit/s)",
        share_label="Share of UEs",
    ),
)
TRAFFIC = Lead(
    "Traffic",
    (
        Distribution(
            "delay",
            "Distribution of delay",
            "The delay of all data in the evaluation. Data that was still queued at the end "
            "counts with an estimate of its final delay, and dropped data is left out.",
            table="delays",
            column="delay_ms",
            x_label="Delay (ms)",
            y_label="Share of data at or below",
            is_logarithmic=True,
        ),
        Distribution(
            "user-throughput",
            "Distribution of user throughput",
            "A UE's user throughput is a file's size divided by its delay, averaged over the UE's "
            "files. For a constant flow, it is the rate that the UE received while it was on.",
            table="ues",
            column="user_throughput_mbps",
            x_label="User throughput (Mbit/s)",
            y_label="Share of UEs at or below",
        ),
    ),
    (
        OverTime(
            "queues",
            "Queues over time",
            "The data in all the UEs' queues as each superframe ends. A line that keeps rising, "
            "or levels off because the buffers are full, means that the network is overloaded.",
            column="queued_mb",
            y_label="Queued (MB)",
        ),
    ),
)
DELAYS = ("delay_mean_ms", "delay_p95_ms")
OVERLOAD = Caveat(
    "overloaded_ues",
    DELAYS,
    "Some UEs are overloaded, so this delay depends on the length of the run and on the buffers.",
)


def _scenery(keys: Mapping[str, Any]) -> Scenery:
    topology = keys["topology"]
    rings = [[one["outline"], *one["courtyards"]] for one in topology.get("buildings", ())]
    return Scenery(rings, topology.get("origin_deg"), topology.get("origin_m"))


def _first_version_sizes(
    folder: Path, derived: Mapping[str, int], schemes: int
) -> tuple[int, int, dict[str, int]]:
    ues, sbs, cells = derived["ues"], derived["sbs"], folder / "cells.csv"
    # A scheme under which the MBS serves the UEs itself has that one cell.
    direct = sum(row.get("cell") == "mbs" for row in read_table(cells)) if cells.is_file() else 0
    return sbs, ues, {"ues": schemes * ues, "cells": direct + (schemes - direct) * sbs}


PRESENTATION = Presentation(
    tables=("ues", "cells", "links", "files", "delays"),
    terminal_column="ue",
    station_column="cell",
    colours={"maddqn": 0, "hl": 1, "sl": 2, "da": 3, "mbs-only": 4}
    | {"matched": 5, "maddqn-plus": 6, "joint": 7, "max-weight": 8, "a3": 9},
    distributions=(THROUGHPUT, *LINK_QUALITIES),
    paired_bars=(BALANCE,),
    breakdowns=(REASONS,),
    tree=BACKHAUL,
    scenery=_scenery,
    lead=TRAFFIC,
    caveat=OVERLOAD,
    logarithmic=DELAYS,
    cost="delay_mean_ms",
    with_ratios=(*DELAYS, "user_throughput_mbps"),
    per_superframe=("handovers", "ping_pongs", "route_changes"),
    closing=("jain_index", "p5_user_throughput_mbps", "handovers"),
    reference_scheme="hl",
    yardstick_caption="No scheme that serves through SBSs can exceed the dashed line.",
    first_version_sizes=_first_version_sizes,
)

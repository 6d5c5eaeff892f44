"""The commands that show the signaling and what it cost. Each imports only its own printing."""

import json
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from iabsim.errors import UsageError
from iabsim.experiment.advice import command_line
from iabsim.experiment.folder import Run
from iabsim.tables import Row, write_rows
from iabsim.trace.overhead import BYTE_PARTS, MEASURES, access_and_routing
from iabsim.trace.views import View

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Scheme = Annotated[
    str | None, Option(metavar="S", help="The scheme to show [default: the run's first].")
]
Stage = Annotated[
    Literal["evaluation", "training", "setup"],
    Option(
        help="The part of the run to show. setup is what a scheme sends once, before superframe 0."
    ),
]


def trace(
    run: RunFolder,
    scheme: Scheme = None,
    stage: Stage = "evaluation",
    superframe: Annotated[
        str | None,
        Option(
            metavar="A[:B]",
            help="Show only superframe A, or superframes A to B with both included.",
        ),
    ] = None,
    nodes: Annotated[
        list[str] | None,
        Option(
            "--node",
            metavar="NAME",
            help="Show only what this node, such as ue3, sent or could hear. Can be repeated.",
        ),
    ] = None,
    kinds: Annotated[
        list[str] | None,
        Option(
            "--kind",
            metavar="KIND",
            help="Show only messages of this kind, such as access-request, or with `routing` all "
            "of the routing's. Can be repeated.",
        ),
    ] = None,
    view: Annotated[
        View, Option("--format", help="The form in which to show the trace.")
    ] = "table",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write to this new file, instead of printing.")
    ] = None,
) -> None:
    """Show a run's control messages, and what became of each.

    It also says why a node carried no data in a superframe.
    """
    from iabsim.trace.export import dissector_path, excerpt_of, render, save

    span = None if superframe is None else _parse_span(superframe)
    if view == "pcapng" and out is None and sys.stdout.isatty():
        raise UsageError("pcapng is binary, and would garble the terminal. Add --out FILE.pcapng.")
    stored = Run(run).open_trace(scheme, stage)
    excerpt = excerpt_of(stored, span, nodes or (), kinds or (), _warn, view)
    if out is None:
        if view == "pcapng":
            _warn(
                "Wireshark needs a dissector to decode this capture. Add --out FILE, and iabsim "
                "writes one beside the file."
            )
        _write_out(render(excerpt, view))
        return
    save(excerpt, view, out)
    if view == "pcapng":
        command = command_line("wireshark", "-X", f"lua_script:{dissector_path(out)}", "-r", out)
        print(f"Open it with: {command}", file=sys.stderr)


def _write_out(chunks: Iterable[bytes]) -> None:
    with suppress(BrokenPipeError):  # `| head` is no failure, though Typer would exit with 1
        sys.stdout.buffer.writelines(chunks)


def _warn(text: str) -> None:
    sys.stdout.flush()  # so that it follows the lines that it is about
    print(f"warning: {text}", file=sys.stderr)


def _parse_span(text: str) -> range:
    from iabsim.trace.reader import EVERY_SUPERFRAME

    if not text or not (found := re.fullmatch(r"([0-9]{0,18})(:([0-9]{0,18}))?", text)):
        raise UsageError(
            f"--superframe cannot be {text!r}. Give a number from 0, such as 412, or a span such "
            "as 410:415, 410: or :415."
        )
    first = int(found[1] or 0)
    last = int(found[3] or EVERY_SUPERFRAME[-1]) if found[2] else first
    if last < first:
        raise UsageError(f"--superframe {text} ends before it begins. Try {last}:{first}.")
    return range(first, last + 1)


def overhead(
    run: RunFolder,
    scheme: Scheme = None,
    stage: Stage = "evaluation",
    by: Annotated[
        Literal["kind", "node", "link", "superframe"],
        Option(
            help="Give a row to each message kind, sending node, link (such as uplink) or "
            "superframe."
        ),
    ] = "kind",
    output_format: Annotated[
        Literal["table", "csv", "json"],
        Option("--format", help="csv and json have more columns than the table."),
    ] = "table",
) -> None:
    """Show a run's control overhead per superframe.

    It gives the mean, the 95th percentile and the maximum of the messages, bytes and airtime.
    """
    rows = Run(run).overhead(scheme, stage, by)
    if output_format == "json":
        print(json.dumps(rows, indent=1))
    elif output_format == "csv":
        write_rows(sys.stdout, rows, rows[0])
    else:
        print(_overhead_table(rows, by))
        if parts := access_and_routing(Run(run).overhead(scheme, stage, "link")):
            print(f"\n{_split_table(parts)}")


def _split_table(parts: dict[str, Row]) -> str:
    from iabsim.cli.tables import format_table

    cells = [
        [
            name,
            *(_figure(part[key], ".1f") for key in ("messages", "bytes")),
            f"{part['share']:.1%}",
        ]
        for name, part in parts.items()
    ]
    return format_table(["for", "messages mean", "bytes mean", "share of bytes"], cells)


def _figure(value: float, style: str) -> str:
    """Format a figure so that a rare message does not look like one that is never sent."""
    return format(value, ".2g" if style == ".1f" and 0 < value < 0.1 else style)


def _overhead_table(rows: list[Row], by: str) -> str:
    from iabsim.cli.tables import format_table

    if by == "superframe":
        columns = {measure: ".3f" if measure == "airtime_ms" else "d" for measure in MEASURES}
        columns["airtime_fraction"] = ".2%"
    else:
        columns = {
            f"{measure}_{statistic}": style if statistic == "mean" else style.replace(".1", ".0")
            for measure, style in (("messages", ".1f"), ("bytes", ".1f"), ("airtime_ms", ".3f"))
            for statistic in ("mean", "p95", "max")
        }
        columns |= {f"{part}_mean": ".1f" for part in BYTE_PARTS}
        columns["airtime_fraction_mean"] = ".2%"
        faults = ("lost_mean", "collided_mean", "late_mean", "duplicates_mean")
        columns |= {name: ".3g" for name in faults if rows[-1][name]}
    headings = [
        name.replace("retransmission", "resent")
        .replace("airtime_fraction", "channel_use")
        .replace("_", " ")
        for name in columns
    ]
    cells = [
        [str(row[by]), *(_figure(row[c], style) for c, style in columns.items())] for row in rows
    ]
    return format_table([by, *headings], cells)

"""Tells a track file's format from its content, and reads it as timed positions."""

import re
import reprlib
from collections import defaultdict

import numpy as np

from iabsim.arrays import Floats
from iabsim.places import geojson, ns2
from iabsim.places.cells import Cells
from iabsim.places.header import MAX_TITLE_LINES, letters
from iabsim.places.markup import SUMO_KINDS, SUMO_ROOT, Markup
from iabsim.places.projection import DEGREE_KEYS, Area
from iabsim.places.source import Positions, Source
from iabsim.places.table import Table
from iabsim.places.times import Clock, times_s
from iabsim.places.tracks import Fixes

OPENING_CHARACTERS = 100_000
NAMES_SOMETHING = re.compile(r".*(id|name|imei|imsi|mac|serial|plate)")


def format_of(source: Source) -> str:
    """One of "xml", "ns-2" and "csv"."""
    opening = source.text()[:OPENING_CHARACTERS].lstrip()
    if source.path.suffix.lower() in geojson.SUFFIXES or opening.startswith('{"'):
        source.refuse("it seems to be JSON, from which tracks are not read. Export GPX or CSV.")
    return "xml" if opening.startswith("<") else "ns-2" if ns2.SIGN.search(opening) else "csv"


def read_recording(source: Source, kind: str, area: Area, clock: Clock) -> Fixes:
    if kind == "ns-2":
        return ns2.read_movements(source, source.text())
    cells: Cells
    if kind == "xml":
        markup = Markup(source)
        cells, is_sumo = markup.cells(), markup.root == SUMO_ROOT
    elif sumo := _sumo_table(source):
        cells, is_sumo = sumo, True
    else:
        cells = Table(source, ("ue", "time"), area.prefers_degrees)
        is_sumo = False
    positions, notes = cells.positions(), list[str]()
    positions.require_some()
    seconds = times_s(cells, clock, notes)
    if is_sumo:
        return Fixes(_as_sumo_means_them(positions, area), _sumo_names(cells), seconds, notes)
    if isinstance(cells, Table) and "ue" not in cells.texts:
        return Fixes(positions, _names_without_a_column(cells, seconds, notes), seconds, notes)
    return Fixes(positions, cells.texts["ue"], seconds, notes)


def _sumo_table(source: Source) -> Cells | None:
    """SUMO's own CSV has one set of columns, and that of its xml2csv has a set for each kind."""
    opening = map(letters, source.text()[:OPENING_CHARACTERS].splitlines()[: MAX_TITLE_LINES + 1])
    header = next((line for line in opening if "timesteptime" in line), "")
    kinds = [kind for kind in SUMO_KINDS if f"{kind}x" in header]
    if source.columns or not kinds:
        return None
    texts, places = defaultdict[str, list[str]](list), []
    for kind in kinds:
        columns = {"time": "timestep_time", "ue": f"{kind}_id", "x": f"{kind}_x", "y": f"{kind}_y"}
        table = Table(source._replace(columns=columns), ("ue", "time"), False)
        kind_of_row, headings = [kind] * len(table.places), [*map(letters, table.header.headings)]
        if f"{kind}lane" in headings and f"{kind}edge" in headings:  # only a vehicle has a lane
            lanes = table.column(headings.index(f"{kind}lane"))
            kind_of_row = ["vehicle" if lane else "person" for lane in lanes]
        for name, column in (table.texts | {"kind": kind_of_row}).items():
            texts[name] += column
        places += table.places
    return Cells(source, texts, places, {"commented out": table.left_out["commented out"]})


def _sumo_names(cells: Cells) -> list[str]:
    """The UEs' names. A person and a vehicle may have the same id, so the kind may be added."""
    pairs = list(zip(cells.texts["ue"], cells.texts["kind"], strict=True))
    first_kinds = dict(reversed(pairs))
    return [name if first_kinds[name] == kind else f"{name} ({kind})" for name, kind in pairs]


def _as_sumo_means_them(positions: Positions, area: Area) -> Positions:
    """Decide whether x and y are metres, or as under --fcd-output.geo, longitude and latitude."""
    given = positions.east_north
    spread = np.ptp(given, axis=0).max()
    if area.centre_deg and spread < 1 and (np.abs(given - area.centre_deg) < 1).all():
        return positions._replace(in_degrees=True)
    if 0 < spread < 1 and (np.abs(given) <= (180, 90)).all():
        positions.source.refuse(
            f"it seems to be in degrees, near latitude {given[0, 1]:g} and longitude "
            f"{given[0, 0]:g}. Place the MBS there with {DEGREE_KEYS}."
        )
    return positions._replace(says_metres=True)


def _names_without_a_column(table: Table, seconds: Floats, notes: list[str]) -> list[str]:
    """Take the file as one device's log, unless something suggests that it holds several."""
    header, rows = table.header, len(table.places)
    fix = f"If it holds several devices, name their column as {table.source.columns_key}.ue."
    for column, heading in enumerate(header.headings):
        is_suspect = not header.names[column] and NAMES_SOMETHING.fullmatch(letters(heading))
        if is_suspect and 1 < len(set(table.column(column))) < rows:
            if letters(heading) == "id":
                notes.append(f"with the UEs' names from the column {reprlib.repr(heading)}")
                return table.column(column)
            header.refuse(
                f"no column names the UE, but {reprlib.repr(heading)} might.",
                f"{fix} If it holds one, delete that column.",
            )
    steps_s = np.diff(seconds)
    if (steps_s > 0).any() and (steps_s < 0).any():
        header.refuse(
            "no column names the UE, and the times go both forwards and backwards.",
            f"{fix} If it holds one, sort it by time.",
        )
    notes.append(f"all of one device (for several, set {table.source.columns_key}.ue)")
    return ["the device"] * rows

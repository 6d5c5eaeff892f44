"""A file of positions, and what reading it yields whatever its format."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, NoReturn

from iabsim.arrays import Floats
from iabsim.errors import UsageError

MAX_FILE_BYTES = 64_000_000
MAX_POSITIONS = 200_000  # as many as a saved scenario can comfortably hold
UNDECODED = re.compile("[\udc80-\udcff]")  # what "surrogateescape" leaves of other encodings
UNPACK, SAVE = "Unpack it first.", "Save it as CSV, in UTF-8."
# By the pattern of its first bytes: the kind of a file that cannot be read, and what to do.
FOREIGN = {
    b"\x1f\x8b": f"it is compressed with gzip. {UNPACK}",
    b"BZh": f"it is compressed with bzip2. {UNPACK}",
    b"\xfd7zXZ": f"it is compressed with xz. {UNPACK}",
    b"\\(\xb5\x2f\xfd": f"it is compressed with Zstandard. {UNPACK}",
    b"7z\xbc\xaf": f"it is compressed with 7-Zip. {UNPACK}",
    b"PK\x03\x04": "it is a zip archive or a workbook. Unpack it, or save the sheet as CSV.",
    b"\xff\xfe": f"its encoding is UTF-16. {SAVE}",
    b"\xfe\xff": f"its encoding is UTF-16. {SAVE}",
    b".{5,6}OSMHeader": "it is OpenStreetMap's PBF. Export what you need as GeoJSON.",
    b"[\x0c\x0e].{7}\\.FIT": "it is Garmin's FIT. Export it as GPX.",
    b"PAR1": "it is a Parquet file. Export it as CSV, or as GeoJSON.",
    b"SQLite f": "it is a GeoPackage, or another SQLite file. Export the layer as GeoJSON.",
    b"\0\0\x27\n": "it is a shapefile. Convert it to GeoJSON.",
}
# By how its text begins: the kind of a file that was given under the wrong key, or is never read.
OPENINGS = {
    r"<(\w+:)?gpx\b": "GPX, which holds tracks",
    r"<fcd-export\b|\Atimestep_time": "SUMO's floating-car output, which holds tracks",
    r"<(routes|net|tripinfos|netstate|\w*[cC]onfiguration)\b": "another of SUMO's files",
    r"<(\w+:)?kml\b": "KML",
    r"<osm\b": "OpenStreetMap's own XML",
    r"<TrainingCenterDatabase\b": "Garmin's TCX",
    r"\A\s*<": "XML",
    r"\$node_? ?\(\d": "an ns-2 movement file, which holds tracks",
    r"(\A|\n)\$G[A-Z]{4},": "a GPS receiver's NMEA sentences",
}


class Source(NamedTuple):
    key: str  # the scenario key that names the file
    path: Path
    columns: Mapping[str, str | int] = MappingProxyType({})  # those that the scenario names

    @property
    def columns_key(self) -> str:
        return f"{self.key}_columns"

    def refuse(self, cause: str, where: str = "") -> NoReturn:
        raise UsageError(f"{self.key}: {self.path}{where and ', '}{where}: {cause}") from None

    def text(self) -> str:
        """The file's text. Bytes that are not UTF-8, as in a street name, are let through."""
        try:
            if not self.path.is_file():
                self.refuse("there is no such file. Give a path relative to the scenario file.")
            if self.path.stat().st_size > MAX_FILE_BYTES:
                self.refuse(f"it is larger than {MAX_FILE_BYTES:,} bytes. Cut it to your area.")
            text = self.path.read_text(encoding="utf-8-sig", errors="surrogateescape")
        except OSError as error:
            self.refuse(f"it cannot be read ({error.strerror}). Check the path and permissions.")
        start = text[:20].encode(errors="surrogateescape")
        for signature, cause in FOREIGN.items():
            if re.match(signature, start, re.DOTALL):
                self.refuse(cause)
        if text.count("\0") > len(text) / 10:
            self.refuse(f"it is a binary file, or text in UTF-16. {SAVE}")
        return text

    def check_count(self, positions: int, most: int | None = None) -> None:
        if positions > (most := most or MAX_POSITIONS):
            self.refuse(f"it has more than {most:,} positions. Cut it to your area.")


def what_it_seems(text: str) -> str:
    """The kind of file that this text looks like, for an error message; empty if it is unknown."""
    kinds = (kind for sign, kind in OPENINGS.items() if re.search(sign, text[:20_000]))
    return next(kinds, "")


def encoding_advice(text: str) -> str:
    """A sentence for an error message if the text is not UTF-8, which may be the real cause."""
    if not (found := UNDECODED.search(text)):
        return ""
    byte = found[0].encode(errors="surrogateescape").hex()
    return f"The byte 0x{byte} is not UTF-8; the file's encoding may be Windows-1252. {SAVE}"


class Positions(NamedTuple):
    source: Source
    east_north: Floats  # shape (positions, 2): x and y, or longitude and latitude
    in_degrees: bool
    places: list[str]  # where each stands in the file, such as "line 7"
    left_out: dict[str, list[str]]  # the same for other entries, by the reason in words
    says_metres: bool = False  # the file or the scenario names the unit

    def require_some(self) -> None:
        if not self.places:
            self.source.refuse("it has no positions. Add at least one.")

    def notes(self) -> list[str]:
        left_out = self.left_out.items()
        return [f"{len(at):,} more {reason} (first at {at[0]})" for reason, at in left_out if at]

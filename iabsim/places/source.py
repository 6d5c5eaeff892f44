"""A file of positions, and what reading it yields whatever its format."""

import re
from pathlib import Path
from typing import NamedTuple, NoReturn

from iabsim.arrays import Floats
from iabsim.errors import UsageError

MAX_FILE_BYTES = 64_000_000
MAX_POSITIONS = 200_000  # as many as a saved scenario can comfortably hold
UNDECODED = re.compile("[\udc80-\udcff]")  # what "surrogateescape" leaves of other encodings
UNPACK, SAVE = "Unpack it first.", "Save it as CSV, in UTF-8."
# By its first bytes, what a file is that cannot be read, and what to do.
FOREIGN = {
    b"\x1f\x8b": f"it is compressed with gzip. {UNPACK}",
    b"BZh": f"it is compressed with bzip2. {UNPACK}",
    b"\xfd7zXZ": f"it is compressed with xz. {UNPACK}",
    b"\x28\xb5\x2f\xfd": f"it is compressed with Zstandard. {UNPACK}",
    b"7z\xbc\xaf": f"it is compressed with 7-Zip. {UNPACK}",
    b"PK\x03\x04": "it is a zip archive or a workbook. Unpack it, or save the sheet as CSV.",
    b"\xff\xfe": f"its encoding is UTF-16. {SAVE}",
    b"\xfe\xff": f"its encoding is UTF-16. {SAVE}",
    b"<?xml": "it is XML, such as GPX, KML or SUMO's output. Convert it to CSV.",
}


class Source(NamedTuple):
    key: str  # the scenario key that names the file
    path: Path

    def refuse(self, cause: str, where: str = "") -> NoReturn:
        raise UsageError(f"{self.key}: {self.path}{where and ', '}{where}: {cause}") from None

    def text(self) -> str:
        """Only numbers matter, so a street name in another encoding does no harm."""
        try:
            if not self.path.is_file():
                self.refuse("there is no such file. Give a path relative to the scenario file.")
            if self.path.stat().st_size > MAX_FILE_BYTES:
                self.refuse(f"it is larger than {MAX_FILE_BYTES:,} bytes. Cut it to your area.")
            text = self.path.read_text(encoding="utf-8-sig", errors="surrogateescape")
        except OSError as error:
            self.refuse(f"it cannot be read ({error.strerror}). Check the path and permissions.")
        start = text[:8].encode(errors="surrogateescape")
        for signature, cause in FOREIGN.items():
            if start.startswith(signature):
                self.refuse(cause)
        if text.count("\0") > len(text) / 10:
            self.refuse(f"it is a binary file, or text in UTF-16. {SAVE}")
        return text

    def check_count(self, positions: int) -> None:
        if positions > MAX_POSITIONS:
            self.refuse(f"it has more than {MAX_POSITIONS:,} positions. Cut it to your area.")


def encoding_advice(text: str) -> str:
    """For text that is being refused, whose encoding may be the real cause. Empty for UTF-8."""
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
    says_metres: bool = False  # its headings name the unit

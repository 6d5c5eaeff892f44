"""A file of positions, and what reading it yields whatever its format."""

from pathlib import Path
from typing import NamedTuple, NoReturn

from iabsim.errors import UsageError
from iabsim.radio.units import Floats

MAX_FILE_BYTES = 64_000_000
MAX_POSITIONS = 200_000  # as many as a saved scenario can comfortably hold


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
            return self.path.read_text(encoding="utf-8-sig", errors="backslashreplace")
        except OSError as error:
            self.refuse(f"it cannot be read ({error.strerror}). Check the path and permissions.")

    def check_count(self, positions: int) -> None:
        if positions > MAX_POSITIONS:
            self.refuse(f"it has more than {MAX_POSITIONS:,} positions. Cut it to your area.")


class Positions(NamedTuple):
    source: Source
    east_north: Floats  # shape (positions, 2): x and y, or longitude and latitude
    in_degrees: bool
    places: list[str]  # where each stands in the file, such as "line 7"
    blank: list[str]  # the same, for entries that have no position

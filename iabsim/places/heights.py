"""A building's height, from the properties that OpenStreetMap or a city portal gives it."""

import re
import reprlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from iabsim.places.header import letters
from iabsim.places.source import Source

DEFAULT_HEIGHT_M, LEVEL_HEIGHT_M, MAX_HEIGHT_M = 15.0, 3.0, 1000.0
FOOT_M = 0.3048
USUAL_NAMES = {  # in lower case, without punctuation
    "height_m": ("height", "heightm", "buildingheight"),
    "height_ft": ("heightft",),
    "levels": ("buildinglevels", "levels", "floors", "numfloors", "storeys"),
}
NUMBER = r"(\d{1,9}(?:[.,]\d{1,20})?)"
LENGTH = re.compile(rf"""{NUMBER} ?(?:(m|metres|meters)|(ft|feet|')(?: ?{NUMBER} ?(?:"|in))?)?""")
MOST_SHOWN = 20
BY_HEIGHT, BY_LEVELS, BY_DEFAULT = "a height", "levels", "neither"


class Heights:
    """Works out each building's height, and keeps count of where the heights came from."""

    def __init__(self, source: Source, default_m: float | None, level_m: float | None) -> None:
        self._source = source
        self._default_m, self._level_m = default_m or DEFAULT_HEIGHT_M, level_m or LEVEL_HEIGHT_M
        named = {kind: (letters(str(name)),) for kind, name in source.columns.items()}
        has_height = named.keys() & {"height_m", "height_ft"}
        self._names = ({"levels": USUAL_NAMES["levels"]} if has_height else USUAL_NAMES) | named
        self.counts: Counter[str] = Counter()
        self._unusable: list[str] = []
        self._seen: dict[str, None] = {}  # the names of all properties

    def of(self, properties: Mapping[str, Any], place: str) -> float:
        self._seen |= dict.fromkeys(properties)
        given = {letters(name): v for name, v in properties.items() if v not in (None, "")}
        units_m = {"height_m": 1.0, "height_ft": FOOT_M, "levels": self._level_m}
        for kind, unit_m in units_m.items():
            for value in (given[name] for name in self._names.get(kind, ()) if name in given):
                if 0.001 <= (height_m := _length_m(value, unit_m)) <= MAX_HEIGHT_M:
                    self.counts[BY_LEVELS if kind == "levels" else BY_HEIGHT] += 1
                    return round(height_m, 3)
                self._unusable.append(f"{reprlib.repr(value)} in {place}")
        self.counts[BY_DEFAULT] += 1
        return self._default_m

    def account(self) -> str:
        """A remark on where the heights came from. Refuses a named property that none has."""
        source, counts = self._source, self.counts
        likeliest = sorted(self._seen, key=lambda name: not re.search("(?i)he?i?gh?t|elev", name))
        found = ", ".join(map(reprlib.repr, likeliest[:MOST_SHOWN])) or "none"
        for kind, name in source.columns.items():
            if letters(str(name)) not in map(letters, self._seen):
                source.refuse(
                    f"no building has the property {reprlib.repr(name)}. The properties found are "
                    f"{found}. Correct {source.columns_key}.{kind}."
                )
        text = (
            f"{counts[BY_HEIGHT]:,} have a height, {counts[BY_LEVELS]:,} have levels of "
            f"{self._level_m:g} m, and {counts[BY_DEFAULT]:,} take the default of "
            f"{self._default_m:g} m."
        )
        if self._unusable:
            text += (
                f" Values that could not be read as a height: {len(self._unusable):,}, "
                f"first {self._unusable[0]}."
            )
        if self._seen and counts[BY_DEFAULT] == counts.total():
            text += f" If one of {found} is the height, name it in {source.columns_key}."
        return text


def _length_m(value: Any, unit_m: float) -> float:
    """The length in metres, or 0 if the value is none. `unit_m` applies if it names no unit."""
    if type(value) in (int, float):
        return value * unit_m if abs(value) < 1e9 else 0.0
    if not (isinstance(value, str) and (found := LENGTH.fullmatch(value.strip().lower()))):
        return 0.0
    number, inches = (float((found[group] or "0").replace(",", ".")) for group in (1, 4))
    return (number + inches / 12) * (1.0 if found[2] else FOOT_M if found[3] else unit_m)

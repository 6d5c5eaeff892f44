"""Numbers as people write them: with a decimal point or comma, grouped digits and units."""

import re

GROUPED = r"[1-9]\d{{0,2}}(?:{}\d{{3}})+"
SPACED = re.compile(GROUPED.format(r"[\s'\u2019]") + r"(?:[.,]\d*)?")
FORMS = {
    mark: re.compile(
        rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
        rf"|{GROUPED.format(f'[{grouping}]')}(?:[{mark}]\d*)?"
    )
    for mark, grouping in (".,", ",.")
}
SUFFIX_SIGNS = {
    "x": {"m": 1},
    "y": {"m": 1},
    "time": {"s": 1},
    "latitude": {"°": 1, "n": 1, "s": -1},
    "longitude": {"°": 1, "e": 1, "w": -1},
}


def readings(text: str, column: str) -> dict[str, float]:
    """The value of a cell under each decimal mark that it can be read with."""
    text = text.lower().replace("\N{MINUS SIGN}", "-")
    sign = SUFFIX_SIGNS[column].get(text[-1:], 0)
    if sign:
        text = text[:-1].rstrip().removesuffix("°")
    if text.startswith("-"):
        if sign < 0:
            return {}  # both a minus and "west"
        sign = -1
    digits = text[1:] if text.startswith(("+", "-")) else text
    if SPACED.fullmatch(digits):
        digits = re.sub(r"[^\d.,]", "", digits)
    values = {}
    for mark, grouping in (".,", ",."):
        can_be_grouped = column not in ("latitude", "longitude")
        if FORMS[mark].fullmatch(digits) and (can_be_grouped or grouping not in digits):
            values[mark] = (sign or 1) * float(digits.replace(grouping, "").replace(mark, "."))
    return values

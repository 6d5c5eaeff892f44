"""Short labels for a sweep's values, of which no two look alike."""

from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from iabsim.trace.text import printable

GAP = "..."


def distinct_labels(texts: Iterable[str], limit: int) -> dict[str, str]:
    """By text, a label of about `limit` letters that shows where it differs from the others."""
    lines = {text: printable(text) for text in texts}
    labels = {text: _cut(line, 0, limit) for text, line in lines.items()}
    alike: dict[str, list[str]] = {}
    for text, label in labels.items():
        alike.setdefault(label, []).append(text)
    for group in (group for group in alike.values() if group[1:]):
        columns = zip(*(lines[text] for text in group), strict=False)
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, columns)))
        labels |= {text: _cut(lines[text], shared, limit) for text in group}
    uses = Counter(label.strip() for label in labels.values())
    return {
        text: label if uses[label.strip()] == 1 else f"{label} #{number}"
        for number, (text, label) in enumerate(labels.items(), 1)
    }


def _cut(line: str, focus: int, limit: int) -> str:
    """Keep both ends, or what lies around a `focus` that is not the start."""
    if len(line) <= limit:
        return line
    half = (limit - len(GAP)) // 2
    if not focus:
        return f"{line[:half]}{GAP}{line[-half:]}"
    start, end = max(focus - half, 0), focus + half
    return f"{GAP * (start > 0)}{line[start:end]}{GAP * (end < len(line))}"

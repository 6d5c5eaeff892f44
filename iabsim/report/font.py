"""A small copy of the figures' font, with which a PDF is written in half the time.

To embed a font, matplotlib reads the whole of it again for each PDF, and DejaVu Sans has over 6,000
glyphs. The copy has only the usual ones, which look the same.
"""

import atexit
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset  # type: ignore[import-untyped]
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

WHOLE_FONT, SMALL_FONT = "DejaVu Sans", "iabsim's part of DejaVu Sans"
USUAL_CHARACTERS = frozenset(map(chr, range(128))) | frozenset(
    "\N{MINUS SIGN}\N{MULTIPLICATION SIGN}±…·→"
)


def font_for_pdf(figure: Figure) -> str:
    """The name of the small font, unless the figure has a character that only the whole one has."""
    if all(USUAL_CHARACTERS.issuperset(text.get_text()) for text in figure.findobj(Text)):
        _make_small_font()
        return SMALL_FONT
    return WHOLE_FONT


@cache
def _make_small_font() -> None:
    """Its file must last as long as the process, since matplotlib remembers where a font is."""
    folder = TemporaryDirectory(ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    path = str(Path(folder.name, "small.ttf"))
    options = subset.Options(glyph_names=True, recommended_glyphs=True, name_IDs=["*"])
    options.drop_tables += ["FFTM", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(USUAL_CHARACTERS))
    with subset.load_font(str(font_manager.findfont(WHOLE_FONT)), options) as font:
        subsetter.subset(font)
        font.save(path)
    entry = font_manager.ttfFontProperty(font_manager.get_font(path))
    font_manager.fontManager.ttflist.append(replace(entry, name=SMALL_FONT))

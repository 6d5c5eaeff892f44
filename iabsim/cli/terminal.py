"""Output that any terminal can show, whatever its encoding."""

import codecs
import sys
from io import TextIOWrapper

SPELL_OUT = "iabsim.spell_out"
IN_ASCII = {"±": "+/-", "…": "..."}
UNDECODED_BYTES = range(0xDC80, 0xDD00)  # how Python holds the odd bytes of a file's name


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    """Escape a character as TOML does, so that what `check` prints stays a valid scenario."""
    assert isinstance(error, UnicodeEncodeError)
    letter, after = error.object[error.start], error.start + 1
    if (code := ord(letter)) in UNDECODED_BYTES:
        return letter.encode(errors="surrogateescape"), after
    return IN_ASCII.get(letter, f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}"), after


codecs.register_error(SPELL_OUT, _spell_out)


def spell_out_what_cannot_be_shown() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors=SPELL_OUT)


def as_shown(text: str) -> str:
    """The text as standard output will show it, for measuring its width."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding, "surrogateescape")

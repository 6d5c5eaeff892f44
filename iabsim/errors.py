"""The errors that a user can put right, as opposed to bugs in iabsim."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """Raised for a mistake in a scenario, a file, a command or a scheme of your own.

    Its message names the cause and the fix.
    """


class SignalingDoesNotFit(UsageError):
    """A scheme's signaling takes longer than a superframe. A sweep marks the point and goes on."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or else the first dozen of them."""
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(known[:12])}{', ...' if len(known) > 12 else '.'}"

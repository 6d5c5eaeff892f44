"""Commands that iabsim suggests, quoted so that they can be pasted into the user's shell."""

import shlex
import subprocess
import sys
from pathlib import Path


def command_line(*words: str | Path) -> str:
    """Pass paths as `Path`, so that one that begins with a dash is not read as an option."""
    texts = [
        f"./{word}" if isinstance(word, Path) and str(word).startswith("-") else str(word)
        for word in words
    ]
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)

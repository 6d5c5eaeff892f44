"""Reading files, and writing them so that a crash or a full disk never leaves half of one."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from iabsim.errors import UsageError

MAX_SCENARIO_BYTES = 64_000_000


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def object_in(path: Path, *keys: str) -> dict[str, Any]:
    """The JSON object in the file, if it has these keys. Otherwise an empty dictionary."""
    try:
        content = read_json(path)
    except OSError, ValueError, RecursionError:
        return {}
    return content if isinstance(content, dict) and content.keys() >= set(keys) else {}


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise UsageError(f"{path} is larger than a scenario may be ({MAX_SCENARIO_BYTES:,} bytes).")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        raise UsageError(
            f"{path} is not valid TOML: {error}, in {line[:80]!r}. Write each key once, as `key = "
            "value`, with a decimal point (not a comma) in numbers, and straight quotes around "
            "words."
        ) from None

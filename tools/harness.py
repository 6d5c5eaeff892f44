"""What the tools share: their options, running variations of a scenario, and Markdown tables."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import iabsim
from iabsim.tables import Row

Keys = dict[str, Any]
Table = Iterable[Sequence[Any]]  # the headings, and then each row

# A small parent for each command, since a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys, time
started_s = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print([time.perf_counter() - started_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e6])
"""


def measured_command(*arguments: Any) -> tuple[float, float]:
    """The wall seconds and the peak megabytes of one `iabsim` command."""
    line = [sys.executable, "-c", MEASURE, sys.executable, "-m", "iabsim", *map(str, arguments)]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def settings_of(keys: Keys) -> list[str]:
    """The options that set these keys on the command line."""
    return [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]


def markdown_lines(table: Table) -> Iterator[str]:
    """Unpadded and a row at a time, since a row can take minutes to measure."""
    for number, row in enumerate(table):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"
        if not number:
            yield "| --- " * len(row) + "|\n"


def markdown(table: Table) -> str:
    return "".join(markdown_lines(table))


def print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        for line in markdown_lines(table):
            print(line, end="", flush=True)
        print(flush=True)


def by_name[Function: Callable[..., Any]](*functions: Function) -> dict[str, Function]:
    return {function.__name__: function for function in functions}


def parser_with_set(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a scenario key"
    )
    return parser


def column(rows: Iterable[Row], scheme: str, name: str) -> list[Any]:
    return [row[name] for row in rows if row["scheme"] == scheme]


class Lab:
    """Runs variations of one scenario, untraced, into folders under `folder`.

    A variation's keys replace those of `base`, and the user's `overrides` replace both.
    """

    def __init__(self, scenario: str, folder: Path, base: Keys, overrides: Keys) -> None:
        self.scenario, self.folder, self.overrides = scenario, folder, overrides
        self._base = {"trace.record": "off"} | base
        self._numbers = count()
        self._runs: dict[str, iabsim.Run] = {}

    def keys(self, keys: Keys) -> Keys:
        return self._base | keys | self.overrides

    def load(self, keys: Keys) -> iabsim.Loaded:
        return iabsim.load(self.scenario, self.keys(keys))

    def new_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    def run(self, keys: Keys) -> iabsim.Run:
        """Each set of keys runs once."""
        if repr(keys) not in self._runs:
            self._runs[repr(keys)] = iabsim.run(self.load(keys), out=self.new_folder())
        return self._runs[repr(keys)]

    def evaluate(self, trained: iabsim.Run, changes: Keys) -> iabsim.Run:
        return iabsim.evaluate(trained, changes, out=self.new_folder())

"""The layers that serve every system name nothing that belongs to one."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import iabsim
from iabsim.catalog import SYSTEMS, system_type

PACKAGE = Path(iabsim.__file__).parent
WORDS = (
    r"ues?|[sm]?bss?|cells?|backhaul|access[ _-](?:request|gbps)|devices?|iot|gbps|gbit|bit/s/hz"
    r"|n?los|hl|sl|da|(?:ma)?ddqn|iab|symbiotic"
)
# PyTorch and browsers have devices of their own.
OTHER_SENSES = re.compile(r"training\.device|require_device|devicePixelRatio|device-width")


def words_of_one_system():
    """Also what each system declares. A scheme's name, being often a plain word, only in quotes."""
    systems = [system_type(name) for name in SYSTEMS]
    sections = [set(system.scenario_type.model_fields) for system in systems]
    own_sections = {"topology"} | set.union(*sections) - set.intersection(*sections)
    patterns = [WORDS]
    patterns += [metric.key for system in systems for metric in system.metrics]
    patterns += [f"[\"'`]{name}[\"'`]" for system in systems for name in system.schemes]
    for system in systems:
        for name in own_sections & set(system.scenario_type.model_fields):
            keys = getattr(system.scenario_type.model_fields[name].annotation, "model_fields", ())
            patterns += [rf"{name}\.{key}" for key in keys]
    return re.compile(f"(?<![a-z])(?:{'|'.join(patterns)})(?![a-z])", re.IGNORECASE)


@pytest.mark.parametrize("layer", ["kernel", "trace", "experiment", "report"])
def test_a_generic_layer_names_no_system(layer):
    words = words_of_one_system()
    paths = [p for p in (PACKAGE / layer).rglob("*.*") if "__pycache__" not in p.parts]
    found = [
        f"{path.relative_to(PACKAGE)}:{number}: {word}"
        for path in paths
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        for word in words.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", OTHER_SENSES.sub("", line)))
    ]
    assert paths
    assert not found, "\n".join(found)


def test_showing_the_signaling_imports_no_system(tiny_run):
    code = """
import sys
from iabsim.cli.app import app
for command in ("overhead", "trace"):
    app([command, sys.argv[1]], standalone_mode=False)
sys.exit(" ".join({"iabsim.system", "numpy"} & sys.modules.keys()) or 0)
"""
    done = subprocess.run([sys.executable, "-c", code, tiny_run.path], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")

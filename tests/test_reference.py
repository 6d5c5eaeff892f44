"""The reference is whole. That it is current is tested with the other generated pages."""

import re
from importlib import import_module

import pytest
import reference
import reference_contents as contents

import iabsim
from iabsim.iab.schemes.sl import Sl


@pytest.fixture(scope="module")
def entries():
    sections = re.split(r"^### ", reference.page(), flags=re.MULTILINE)[1:]
    return dict(section.split("\n", 1) for section in sections)


def test_every_name_that_a_package_offers_is_linked(entries):
    for package in contents.PACKAGES:
        for name in import_module(package).__all__:
            assert f"[`{name}`](#" in entries[package], name


def test_no_two_headings_share_an_anchor():
    headings = re.findall(r"^#+ (.*)", reference.page(), re.MULTILINE)
    assert len({reference.anchor(heading) for heading in headings}) == len(headings)


def test_all_that_a_running_program_can_reach_is_there(entries, tmp_path, monkeypatch):
    """It looks at live objects, so it finds what the reading of the source would miss."""
    nodes = {}

    def noting(program):
        def noted(scheme, node):
            nodes[node.name] = node, scheme.network
            return program(scheme, node)

        return noted

    for role in ("ue", "sbs", "mbs"):
        monkeypatch.setattr(Sl, role, noting(getattr(Sl, role)))
    run = iabsim.run("tiny", {"schemes": ["sl"], "evaluation.superframes": 1}, out=tmp_path)
    (ue, network), (sbs, _), (mbs, _) = map(nodes.get, ("ue0", "sbs0", "mbs"))
    reached = {
        ("Ue", "Any node"): ue,
        ("Sbs", "Any node"): sbs,
        ("Mbs", "Any node"): mbs,
        ("Meter",): ue.meter(),
        ("Routes",): mbs.routes(),
        ("Network",): network,
        ("Planning",): network.planning,
        ("Relaying",): network.relaying,
        ("Run",): run,
    }
    for titles, thing in reached.items():
        text = "".join(entries[title] for title in titles)
        internal = " ".join(contents.INTERNAL.get(title, "") for title in titles).split()
        for name in (name for name in dir(thing) if name[0] != "_" and name not in internal):
            assert f"- `{name}(" in text or f"| `{name}` |" in text, (titles, name)
    assert "`attach(cell: int, lasting: bool = False) -> None`" in entries["Ue"]


class Bare:
    pass


class BareCall:
    """Words."""

    def call(self):
        return self


class BareAttribute:
    """Words."""

    size: int


class BareInstanceAttribute:
    """Words."""

    def __init__(self):
        self.size = 1


class BareArgument:
    """Words."""

    def call(self, size: int, sizes: list[int]) -> None:
        """It explains only `sizes`."""


class HandsOver:
    """Words."""

    def call(self) -> list[Bare]:
        """Words."""


class Holds:
    """Words."""

    held: Bare  # words


@pytest.mark.parametrize(
    ("cls", "complaint"),
    [
        (Bare, "Bare is public"),
        (BareCall, "call is public"),
        (BareAttribute, "size is public"),
        (BareInstanceAttribute, "size is public"),
        (BareArgument, "call does not explain `size`"),
        (HandsOver, "call has the type Bare, which has no entry"),
        (Holds, "held has the type Bare, which has no entry"),
    ],
)
def test_a_gap_is_refused(cls, complaint, monkeypatch):
    monkeypatch.setattr(iabsim, "Extra", cls, raising=False)
    monkeypatch.setitem(contents.TASKS, "Extra", ("Words.", ":Extra"))
    with pytest.raises(reference.Undocumented, match=complaint):
        reference.page()


def test_an_offered_name_without_an_entry_is_refused(monkeypatch):
    monkeypatch.setattr(iabsim, "Extra", Bare, raising=False)
    monkeypatch.setattr(iabsim, "__all__", [*iabsim.__all__, "Extra"])
    with pytest.raises(reference.Undocumented, match="iabsim offers Extra"):
        reference.page()

"""What surrounds the nodes in the kernel's tests."""

from types import SimpleNamespace


def no_radio(roster, down):
    """`down` has the names of the nodes that are off in each of the first superframes."""
    off = {now: frozenset(map(roster.names.index, names)) for now, names in enumerate(down)}
    return SimpleNamespace(begin=lambda now: off.get(now, frozenset()), settle=lambda _: None)

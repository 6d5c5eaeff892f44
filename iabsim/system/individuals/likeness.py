"""Tells whether two objects of any kind hold the same values."""

import inspect
import logging
import random
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from hashlib import sha1
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

from iabsim.kernel.node import Node
from iabsim.system.individuals.packing import is_tensor


def digest(thing: Any, ignored: Collection[int] = ()) -> bytes:
    """Of all that it leads to, except by way of the objects with these ids.

    A state may well hold a list as an array, or in single precision, so neither makes a difference.
    """
    hashed = sha1(usedforsecurity=False)
    with np.errstate(over="ignore"):
        for piece in _pieces(thing, set(ignored)):
            hashed.update(piece)
    return hashed.digest()


def _pieces(thing: Any, ignored: set[int]) -> Iterator[bytes]:
    if id(thing) in ignored or _holds_nothing_learned(thing):
        return
    if is_tensor(thing):
        thing = (thing.abs() if thing.is_complex() else thing).float().numpy(force=True)
    if isinstance(thing, np.ndarray | np.generic) and thing.dtype.kind in "biuf":
        yield np.asarray(thing, np.float32).tobytes()
    elif isinstance(thing, Real):
        yield np.float32(float(thing)).tobytes()
    elif isinstance(thing, str | bytes | bytearray | complex | None):
        yield str(thing).encode(errors="replace")
    else:
        ignored.add(id(thing))  # which ends a circle of references
        if isinstance(thing, Mapping | set | frozenset):
            members = thing.items() if isinstance(thing, Mapping) else thing
            yield from sorted(digest(member, ignored) for member in members)
        else:
            for part in _parts(thing):
                yield from _pieces(part, ignored)
        ignored.remove(id(thing))


def _holds_nothing_learned(thing: Any) -> bool:
    return isinstance(thing, type | ModuleType | Node | logging.Logger) or inspect.isroutine(thing)


def _parts(thing: Any) -> Collection[Any]:
    if isinstance(thing, list | tuple | deque):
        return thing
    if isinstance(thing, np.ndarray | np.generic):
        return thing.ravel().tolist()
    if isinstance(thing, np.random.Generator):
        return [thing.bit_generator.state]
    if isinstance(thing, random.Random):
        return [thing.getstate()]
    for name in ("state_dict", "get_state"):  # torch's modules and optimisers; other generators
        if hasattr(type(thing), name):
            return [getattr(thing, name)()]
    return [object.__getstate__(thing)]

"""Which sites or tracks take part: clipping and thinning, with an account of both."""

from typing import NamedTuple

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.errors import UsageError
from iabsim.places.projection import DEGREE_KEYS, METRE_KEYS, Area
from iabsim.places.source import Positions


class Thinning(NamedTuple):
    key: str
    keep: int | None
    limit: int  # the most nodes of this role
    rng: np.random.Generator | None  # None spreads the sites out instead


def clip(nearest_m: Floats, positions: Positions, area: Area, account: list[str]) -> Ints:
    """The indices of the sites or tracks that come within the radius of the MBS."""
    inside = np.flatnonzero(nearest_m <= area.radius_m)
    centre = area.centre_in_words(positions.in_degrees)
    if not len(inside):
        positions.source.refuse(
            f"nothing is within topology.radius_m = {area.radius_m:g} of the MBS at {centre}; the "
            f"nearest is {nearest_m.min():,.0f} m away. Raise the radius, or check "
            f"{DEGREE_KEYS if positions.in_degrees else METRE_KEYS}."
        )
    account += positions.notes()
    clipped = len(nearest_m) - len(inside)
    account.append(f"{clipped:,} clipped (over {area.radius_m:g} m from the MBS at {centre})")
    return inside


def thin(xy_m: Floats, thinning: Thinning, account: list[str]) -> Ints:
    """The indices to keep, in their order. Keeping more only adds to them."""
    key, keep, limit, rng = thinning
    count = len(xy_m)
    if keep is None and count > limit:
        raise UsageError(f"There are {count:,} sites, and the limit is {limit:,}. Set {key}.")
    if keep is not None and keep > count:
        raise UsageError(
            f"{key} is {keep:,}, but there are only {count:,} to choose from. Lower it, or raise "
            "topology.radius_m."
        )
    kept = np.arange(count)
    if keep is not None:
        by_place = np.lexsort(xy_m.T)  # so that the order of the rows decides nothing
        chosen = rng.permutation(count)[:keep] if rng else _spread_out(xy_m[by_place], keep)
        kept = np.sort(by_place[chosen])
    account += [f"{count - len(kept):,} thinned out", f"{len(kept):,} kept"]
    return kept


def _spread_out(xy_m: Floats, keep: int) -> Ints:
    """The site nearest the MBS, then each time the one farthest from all those chosen."""
    places = xy_m @ [1, 1j]
    chosen, gaps_m = [int(np.abs(places).argmin())], np.full(len(places), np.inf)
    while len(chosen) < keep:
        np.minimum(gaps_m, np.abs(places - places[chosen[-1]]), out=gaps_m)
        gaps_m[chosen[-1]] = -1
        chosen.append(int(gaps_m.argmax()))
    return np.array(chosen)

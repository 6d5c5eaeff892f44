"""What the nodes have committed to in a superframe, link by link, and where they agree."""

from collections.abc import Container
from typing import NamedTuple

from iabsim.iab.rules import NO_CELL, NO_DONOR
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.routes import Routes

ROUNDING = 1e-9


class Commitments:
    """Each end of a link commits for itself. A share is one of the backhaul band; where the MBS
    serves alone, it is one of the access band."""

    __slots__ = ("admissions", "attachments", "grants", "refusing")

    def __init__(self, ues: int) -> None:
        self.attachments = [NO_CELL] * ues  # by UE, its station
        self.admissions: dict[int, dict[int, float]] = {}  # by station and UE, the share
        self.grants: dict[int, dict[int, float]] = {}  # by parent and child station, the share
        self.refusing: set[int] = set()  # the stations whose demands broke (22) or (23)

    def copy(self) -> Commitments:
        copy = object.__new__(Commitments)
        copy.attachments, copy.admissions = self.attachments.copy(), self.admissions.copy()
        copy.grants, copy.refusing = self.grants.copy(), set()
        return copy

    def __eq__(self, other: object) -> bool:
        """Whether they give the same links and shares."""
        return (
            isinstance(other, Commitments)
            and self.attachments == other.attachments
            and self.admissions == other.admissions
            and self.grants == other.grants
        )


class Breach(NamedTuple):
    """A rule that a cell broke."""

    reason: str
    text: str  # continues "its cell, sbs3, ..."


class Agreement(NamedTuple):
    """The first three have an entry for each UE that both ends take to be attached."""

    ues: list[int]
    stations: list[int]
    shares: list[float]
    breaches: dict[int, Breach]  # by station


def agree(
    deployment: Deployment,
    committed: Commitments,
    off: frozenset[int],
    routes: Routes | None,
    lasting: Container[int] = (),
) -> Agreement:
    """A node that is off agrees to nothing, and a cell that breaks a rule carries nothing.

    `routes` are those by which the MBS must keep to (22); None in the paper's star. `lasting` has
    the stations whose admissions last. A grant can shrink under those, so they are cut to fit it.
    """
    stations, attachments, mbs = deployment.stations, committed.attachments, deployment.mbs
    down = set()
    for address in off:
        if address in deployment.ue_addresses:
            attachments[deployment.ue_addresses.index(address)] = NO_CELL
        else:
            down.add(deployment.station_at[address])
    granted = {} if mbs in down else committed.grants.get(mbs, {})
    agreement = ues, cells, shares, breaches = Agreement([], [], [], {})
    for donor, pool in (routes.by_pool(granted) if routes else {mbs: granted}).items():
        if donor != NO_DONOR and (band := sum(pool.values())) > 1 + ROUNDING:
            text = f"has a void grant: the grants add up to {band:.6g} of the band, more than 1"
            breaches.update(dict.fromkeys(pool, Breach("over-band", text)))
            granted = {cell: share for cell, share in granted.items() if cell not in pool}
    max_ues, is_wired = stations.max_ues, stations.is_wired
    for station, admitted in committed.admissions.items():
        if station in down:
            continue
        if len(admitted) > max_ues[station]:
            text = f"admitted {len(admitted)} UEs, more than N_s = {max_ues[station]:.0f}"
            breaches[station] = Breach("over-capacity", text)
            continue
        claim = sum(admitted.values())
        grant = 1 if is_wired[station] and not routes else granted.get(station, 0)
        if not (is_granted := claim <= grant + ROUNDING) and station in lasting:
            admitted = {ue: share * grant / claim for ue, share in admitted.items()}
            is_granted = True
        # A donor's UEs need no grant. In-band, one keeps time free for them.
        if routes and is_wired[station]:
            is_granted &= deployment.relaying.is_in_band
        elif not is_granted and mbs not in down:
            text = f"claimed {claim:.6g} of the band, more than its grant of {grant:.6g}"
            breaches.setdefault(station, Breach("over-grant", text))
        for ue, share in admitted.items():
            if attachments[ue] == station:
                ues.append(ue)
                cells.append(station)
                shares.append(share if is_granted else 0.0)
    return agreement

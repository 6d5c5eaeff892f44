"""The keys that name stations, checked once the number of SBSs is known."""

from iabsim.errors import UsageError, suggest
from iabsim.iab.scenario.sections import STANDING_ROUTINGS, Keys

MAX_MESH_SBS = 2_500
MAX_ROUTED_SBS = 1_000  # since a routing's program looks at every other station


def station_numbers(sbs_count: int) -> dict[str, int]:
    """Each station's number, by its name. The MBS comes after the SBSs."""
    return {f"sbs{sbs}": sbs for sbs in range(sbs_count)} | {"mbs": sbs_count}


def refuse_wrong_stations(scenario: Keys) -> None:
    """`scenario` has its files read in."""
    topology, backhaul = scenario.topology, scenario.backhaul
    count = topology.sbs if isinstance(topology.sbs, int) else len(topology.sbs)
    if count > MAX_MESH_SBS and not scenario.is_star:
        raise UsageError(
            f"topology.sbs has {count:,} SBSs. With relays, donors or obstacles in the backhaul, "
            f"the limit is {MAX_MESH_SBS:,}. Use fewer."
        )
    if count > MAX_ROUTED_SBS and backhaul.routing not in STANDING_ROUTINGS:
        raise UsageError(
            f"topology.sbs has {count:,} SBSs. With a routing that sends messages, the limit is "
            f'{MAX_ROUTED_SBS:,}. Use fewer, or backhaul.routing = "direct" or "fixed".'
        )
    if isinstance(wired := topology.wired, int):
        if wired > count:
            raise UsageError(
                f"topology.wired is {wired}, but there are only {count} SBSs. Lower it."
            )
    elif len(set(wired)) < len(wired) or max(wired, default=0) >= count:
        raise UsageError(
            f"topology.wired should list SBSs by their index, from 0 to {count - 1}, each once."
        )
    numbers = station_numbers(count)
    named = [("backhaul.blockages", name) for one in backhaul.blockages for name in one.between]
    if backhaul.routing == "fixed":
        named += [("backhaul.parents", name) for name in backhaul.parents]
        if len(backhaul.parents) != count:
            raise UsageError(
                f'backhaul.routing is "fixed", so backhaul.parents must name a parent for each of '
                f'the {count} SBSs, as in ["mbs", "sbs0"]. It names {len(backhaul.parents)}.'
            )
    for key, name in named:
        if name not in numbers:
            raise UsageError(f"{key}: there is no station '{name:.40}'. {suggest(name, numbers)}")
    for one, other in (blockage.between for blockage in backhaul.blockages):
        if one == other:
            raise UsageError(
                f"backhaul.blockages: `between` names {one} twice. Name the two stations that the "
                "link joins."
            )


def remarks_on_late_blockages(scenario: Keys) -> list[str]:
    length = scenario.evaluation.superframes
    return [
        f"backhaul.blockages: the evaluation ends with superframe {length - 1}, before the link "
        f"between {' and '.join(late.between)} is blocked in superframe {late.start_superframe}. "
        "Lower start_superframe, or raise evaluation.superframes."
        for late in scenario.backhaul.blockages
        if late.start_superframe >= length
    ][:1]

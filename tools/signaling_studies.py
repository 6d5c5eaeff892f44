"""Measure the saturation table of docs/studies/signaling.md, and print it as Markdown."""

from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness import Keys, Lab, Table, by_name, parser_with_set, print_tables

from iabsim.cli.app import exit_on_mistakes
from iabsim.errors import SignalingDoesNotFit
from iabsim.experiment.loading import parse_overrides
from iabsim.experiment.plan import Plan
from iabsim.iab import Observation, PaperProtocol, Ue
from iabsim.iab.scenario.sections import MAX_UES

SIZES = [*range(10, 1000, 10), *range(1000, MAX_UES + 1, 100)]  # in UEs
CROWD = 2000  # UEs: more than random access can carry for any scheme that asks in each superframe
UE_SUPERFRAMES = 12_000  # of an evaluation, so that a large network needs few superframes
BOTH, FLOAT = ("float", "nr"), ("float",)
RANDOM, ROOMY = {"control.access": "random"}, {"control.rate_mbps": 10_000}
BASE = {"training.episodes": 0, "evaluation.detailed_superframes": 1}


class EqualDemands(PaperProtocol):
    """The messages of `maddqn`, with a rule in place of a network for each of thousands of UEs."""

    def choose(self, ue: Ue, seen: Observation) -> tuple[int, int]:
        best = max(seen.link_states)
        cell = ue.rng.choice([sbs for sbs, state in enumerate(seen.link_states) if state == best])
        return int(cell), self.network.blocks // self.network.ue_count


class Entrant(NamedTuple):
    label: str
    keys: Keys
    reports: tuple[str, ...]  # the values of control.measurements that make a difference


ENTRANTS = [
    Entrant("`maddqn`", {"schemes": ["signaling_studies:EqualDemands"]}, FLOAT),
    Entrant("`maddqn-plus`", {"schemes": ["always_yield:AlwaysYield"]}, BOTH),
    *(
        Entrant(f"`{name}`", {"schemes": [name]}, BOTH)
        for name in ("hl", "joint", "sl", "matched", "max-weight", "a3")
    ),
    Entrant("`da`", {"schemes": ["da"]}, FLOAT),
]


def _with_ues(ues: int) -> Keys:
    """The cells stay as they are, but each has a place for every UE, and a UE has ten blocks."""
    return {
        "topology.ues": ues,
        "access.max_ues_per_sbs": ues,
        "backhaul.blocks": 10 * ues,
        "evaluation.superframes": min(max(UE_SUPERFRAMES // ues, 3), 100),
    }


def _most_ues(lab: Lab, keys: Keys) -> int:
    """For which the scheme's windows fit whole."""

    def is_too_many(ues: int) -> bool:
        try:
            plan = Plan(lab.load(_with_ues(ues) | keys))
        except SignalingDoesNotFit:
            return True
        return any(timetable.is_overloaded for timetable in plan.timetables.values())

    return SIZES[max(bisect_left(SIZES, True, key=is_too_many) - 1, 0)]


def _cost_of_contending(lab: Lab, keys: Keys) -> list[str]:
    """The share of the uplink's transmissions that collide, and of the UEs and the throughput that
    are lost against a channel with no limit."""
    contending, roomy = lab.run(keys | RANDOM), lab.run(keys | ROOMY)
    [uplink] = [row for row in contending.overhead(by="link") if row["link"] == "uplink"]
    shares = [uplink["collided_total"] / max(uplink["messages_total"], 1)]
    for figure in ("served_ues", "throughput_gbps"):
        shares.append(1 - contending.results()[0][figure] / roomy.results()[0][figure])
    return [f"{round(100 * share)}%" for share in shares]


def saturation(lab: Lab) -> Table:
    costs = "collided / UEs lost / throughput lost"
    yield [
        *("Scheme", "Reports", "Scheduled: most UEs", "Channel in use there"),
        *("Random: most UEs", f"There: {costs}", f"At {CROWD:,} UEs"),
    ]
    for label, own_keys, reports in ENTRANTS:
        for measurements in reports:
            keys = own_keys | {"control.measurements": measurements}
            scheduled, random = _most_ues(lab, keys), _most_ues(lab, keys | RANDOM)
            [full] = lab.run(_with_ues(scheduled) | keys).results()
            yield [
                label,
                f"`{measurements}`",
                _size_text(scheduled),
                f"{full['control_airtime_fraction']:.0%}",
                _size_text(random),
                *(
                    " / ".join(_cost_of_contending(lab, _with_ues(n) | keys))
                    for n in (random, CROWD)
                ),
            ]


def _size_text(ues: int) -> str:
    return f"{ues:,}" + " or more" * (ues == SIZES[-1])


STUDIES: dict[str, Callable[[Lab], Table]] = by_name(saturation)


def main() -> None:
    parser = parser_with_set(__doc__)
    parser.add_argument("study", nargs="+", choices=STUDIES)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        lab = Lab("dense", Path(folder), BASE, parse_overrides(arguments.set))
        print_tables(STUDIES[name](lab) for name in arguments.study)


if __name__ == "__main__":
    with exit_on_mistakes():
        main()

"""How soon a relay's subtree is served again, once its feed is blocked or the relay fails.

python tools/recovery.py --topologies 30
python tools/recovery.py --set control.loss=0.1 --set backhaul.blockage_loss_db=80
"""

import math
from typing import Any, Literal

import numpy as np
from faults import graphs
from faults.episodes import Episode, play, trial_of
from harness import Keys, Table, parser_with_set, print_tables

import iabsim
from iabsim.experiment.loading import parse_overrides
from iabsim.iab.routing import ROUTINGS
from iabsim.system.stages import EVALUATION

FAULT_SUPERFRAME = 12  # by which `central` has planned for the cells' loads
WATCHED_SUPERFRAMES = 25
Fault = Literal["blockage", "outage"]


def recovery_superframes(
    routing: str, seed: int, keys: Keys, fault: Fault = "blockage"
) -> list[float]:
    """For each relay in turn, the superframes from a lasting fault until its subtree is served.

    The network is that of `multihop` under `sl`, with no passing blockage, and with `keys` changed.
    An SBS is served while it has a path with no link below routing.min_snr_db, and the MBS knows
    its donor. The count runs to the last superframe in which one is not served that could be, and
    is infinite if the watch ends so. A fault is left out if it cuts off no SBS that has another
    path: 30 dB, for one, leaves most of the MBS's links usable.
    """
    keys = {"backhaul.blocked_fraction": 0.0, "backhaul.routing": routing, "seed": seed} | keys
    before = _episode(keys, FAULT_SUPERFRAME + 1)
    paths = graphs.well_fed(before, before.draws(), FAULT_SUPERFRAME)
    names, counts = before.deployment.stations.names, []
    for relay in sorted({station for path in paths.values() for station in path[1:-1]}):
        when: dict[str, Any] = {"start_superframe": FAULT_SUPERFRAME}
        when["superframes"] = WATCHED_SUPERFRAMES
        if fault == "outage":
            script = {"control.outages": [{"node": names[relay], **when}]}
        else:
            feed = [names[station] for station in paths[relay][:2]]
            script = {"backhaul.blockages": [{"between": feed, **when}]}
        episode = _episode(keys | script, FAULT_SUPERFRAME + WATCHED_SUPERFRAMES)
        subtree = {station for station, path in paths.items() if relay in path}
        counts.append(_superframes_unserved(episode, subtree))
    return [count for count in counts if count]


def _episode(keys: Keys, superframes: int) -> Episode:
    lengths = {"evaluation.superframes": superframes, "evaluation.detailed_superframes": 1}
    scenario = iabsim.load("multihop", keys | lengths).scenario
    return play(trial_of("sl", scenario), EVALUATION)


def _superframes_unserved(episode: Episode, subtree: set[int]) -> float:
    draws, count = episode.draws(), 0
    for since, now in enumerate(range(FAULT_SUPERFRAME, len(episode.superframes)), 1):
        wanted = subtree & graphs.within_reach(episode, graphs.usable_links(episode, draws, now))
        fed = graphs.well_fed(episode, draws, now)
        known = graphs.paths(episode, episode.superframes[now].relays.believed_parents)
        if wanted - {sbs for sbs in fed if sbs in known and fed[sbs][-1] == known[sbs][-1]}:
            count = since
    return math.inf if count == WATCHED_SUPERFRAMES else count


def recovery_table(topologies: int, keys: Keys, fault: Fault) -> Table:
    yield "Routing", "Faults", "Mean superframes", "Worst", "Faults by superframes taken"
    for routing in (name for name, program in ROUTINGS.items() if program):
        seeds = range(1, topologies + 1)
        counts = [n for seed in seeds for n in recovery_superframes(routing, seed, keys, fault)]
        spread = ", ".join(f"{n:g}: {counts.count(n)}" for n in sorted(set(counts)))
        mean = float(np.mean(counts)) if counts else ""
        yield routing, len(counts), mean, max(counts, default=""), spread


def main() -> None:
    parser = parser_with_set(__doc__.splitlines()[0])
    parser.add_argument("--topologies", type=int, default=30, help="seeds, counted from 1")
    parser.add_argument("--fault", choices=["blockage", "outage"], default="blockage")
    options = parser.parse_args()
    print_tables([recovery_table(options.topologies, parse_overrides(options.set), options.fault)])


if __name__ == "__main__":
    main()

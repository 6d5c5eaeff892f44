"""Throws seeded random faults at every IAB scheme and routing, and checks what must always hold.

    python tools/fault_simulation.py --cases 10000
    python tools/fault_simulation.py --cases 3000 --multi-hop
    python tools/fault_simulation.py --cases 3000 --multi-hop --traffic
    python tools/fault_simulation.py --cases 1 --first 4711    # one case again

A case is a small network, a scheme and faults that end part-way through the episode. The checkers
read only the draws, the transmissions and what nodes committed to, and hold the world's rates and
reasons against those.
"""

import argparse
import sys
import traceback
from random import Random

from faults import multi_hop, traffic
from faults.checks import (
    check_capacity,
    check_reasons,
    check_recovery,
    check_throughput,
    check_transmissions,
)
from faults.episodes import FAULTY_SUPERFRAMES, VARIANTS, Case, play, scripted_policy, trial_of
from faults.standard import check_random_access, check_reports, with_standard_keys

from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.schemes.da import RETRY_NEARER_EVERY
from iabsim.kernel import log as logs

__all__ = ["Scenario", "logs", "play", "scripted_policy", "trial_of"]  # which tests take from here


def draw_case(number: int) -> Case:
    random = Random(number)
    pick = random.choice
    scheme, stage = VARIANTS[number % len(VARIANTS)]
    ues, cells = random.randint(1, 7), random.randint(1, 4)
    nodes = ["mbs", *(f"sbs{i}" for i in range(cells)), *(f"ue{i}" for i in range(ues))]
    outages = []
    for node in random.sample(nodes, pick([0, 0, 1, 2, 3])):
        start = random.randrange(FAULTY_SUPERFRAMES)
        length = random.randint(1, FAULTY_SUPERFRAMES - start)
        outages.append({"node": node, "start_superframe": start, "superframes": length})
    # A UE that DA turned away waits before it asks again, and may then ask each cell in turn.
    recovery = RETRY_NEARER_EVERY + cells if scheme in ("da", "a3") else 3
    keys = {
        "seed": number,
        "topology": {"ues": ues, "sbs": cells, "radius_m": pick([30.0, 80.0, 200.0])},
        "access": {"max_ues_per_sbs": pick([1, 2, 3, 20])},
        "backhaul": {"blocks": pick([3, 20, 300]), "limit_all_schemes": pick([False, True])},
        "channel": {
            "blockage": pick(["independent", "markov", "static"]),
            "shadowing": pick(["per-link", "per-superframe"]),
            "interference": pick(["all", "all", "busy"]),
        },
        "mobility": {"model": pick(["static", "static", "waypoint"]), "speed_m_s": 20.0},
        "activity": {"mean_on_s": 4.0, "mean_off_s": pick([0.0, 0.0, 1.0])},
        "control": {
            "superframe_ms": 500.0,
            "rate_mbps": pick([0.5, 20.0]),
            "latency_ms": pick([0.0, 0.5]),
            "loss": pick([0.0, 0.05, 0.3, 0.7, 1.0]),
            "loss_burst_ms": pick([0.0, 0.0, 2.0, 800.0]),
            "jitter_ms": pick([0.0, 0.0, 0.1, 2.0]),
            "retries": pick([0, 1, 2, 4]),
            "ack": pick(["ideal", "explicit"]),
            "link_states": pick(["on-change", "on-change", "packed", "local"]),
            "outages": outages,
        },
        "training": {
            "superframes_per_episode": FAULTY_SUPERFRAMES + recovery,
            "epsilon_start": 0.5,
        },
        "evaluation": {"superframes": FAULTY_SUPERFRAMES + recovery},
    }
    return Case(scheme, stage, with_standard_keys(keys, number))


def run_case(number: int) -> None:
    """Raises AssertionError, or whatever the crash was, if the case fails."""
    case = draw_case(number)
    episode = case.play(faulty=True)
    assert [frame.number for frame in episode.superframes] == list(range(case.superframes))
    draws = episode.draws()
    for check in (check_capacity, check_throughput, check_transmissions, check_reasons):
        check(episode, draws)
    check_random_access(episode, draws)
    check_reports(episode, draws)
    if not episode.timetable.is_overloaded:  # which is a fault that never ends
        check_recovery(case, episode, draws)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=10_000, help="how many cases to run")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--multi-hop", action="store_true", help="with relays, and every routing")
    parser.add_argument("--traffic", action="store_true", help="the same cases, with queues")
    options = parser.parse_args()
    if options.cases < 1 or options.first < 0:
        parser.error("give --cases of at least 1, and --first of at least 0")
    if not __debug__:
        parser.error("the checks are assertions, so run Python without -O")
    draw, run = draw_case, run_case
    if options.multi_hop:
        draw, run = multi_hop.draw_case, multi_hop.run_case
    failures = 0
    for number in range(options.first, options.first + options.cases):
        try:
            if options.traffic:
                traffic.run_case(traffic.with_traffic(draw(number)))
            else:
                run(number)
        except Exception:
            failures += 1
            print(f"Case {number} failed: {draw(number)}\n{traceback.format_exc(limit=-1)}")
    print(f"{options.cases} cases from {options.first}: {failures} failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

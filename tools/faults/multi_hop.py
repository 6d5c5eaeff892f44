"""Cases with relays: every scheme over every routing, with faults in the backhaul too."""

from random import Random
from unittest.mock import patch

import numpy as np

from faults import checks, standard, tree_checks
from faults.episodes import VARIANTS, Case
from iabsim.arrays import Bools
from iabsim.iab.routing import ROUTINGS
from iabsim.iab.world import mesh
from iabsim.radio.processes import OnOff

FAULTY_SUPERFRAMES = 8
HEALING_SUPERFRAMES = 24
QUIET_SUPERFRAMES = 6
FOR_GOOD = 1000  # superframes
BY_MESSAGES = [name for name, program in ROUTINGS.items() if program]
# Their number has no factor in common with that of the variants, so that every pair comes up.
ROUTINGS_IN_TURN = [*ROUTINGS, *BY_MESSAGES, "widest-path"]


def draw_case(number: int) -> Case:
    random = Random(f"multi-hop {number}")
    pick = random.choice
    scheme, stage = VARIANTS[number % len(VARIANTS)]
    routing = ROUTINGS_IN_TURN[number % len(ROUTINGS_IN_TURN)]
    ues, cells, max_hops = random.randint(1, 7), random.randint(2, 8), pick([1, 2, 2, 3, 3, 4])
    stations = [*(f"sbs{i}" for i in range(cells)), "mbs"]
    wired = random.sample(range(cells), pick([0, 0, 0, 1, 2]))

    def spell(may_last: bool) -> dict[str, int]:
        start = random.randrange(FAULTY_SUPERFRAMES)
        length = random.randint(1, FAULTY_SUPERFRAMES - start)
        lasts = may_last and random.random() < 0.25
        return {"start_superframe": start, "superframes": FOR_GOOD if lasts else length}

    failing = random.sample([*stations, "ue0"], pick([0, 0, 1, 2, 3]))
    blocked = [random.sample(stations, 2) for _ in range(pick([0, 2, cells, 3 * cells]))]
    loss = pick([0.0, 0.0, 0.05, 0.3, 0.7, 1.0])
    superframes = FAULTY_SUPERFRAMES + HEALING_SUPERFRAMES + QUIET_SUPERFRAMES
    keys = {
        "seed": number,
        "topology": {"ues": ues, "sbs": cells, "radius_m": pick([60.0, 150.0]), "wired": wired},
        "access": {"max_ues_per_sbs": pick([1, 2, 20]), "mbs_serves": pick([False, False, True])},
        "backhaul": {
            "routing": routing,
            "parents": _random_tree(random, stations, max_hops) if routing == "fixed" else [],
            "max_hops": max_hops,
            "band": pick(["out-of-band", "out-of-band", "in-band"]),
            "power": pick(["per-link", "shared"]),
            "blocks": pick([3, 20, 300]),
            "mbs_power_dbm": pick([15.0, 25.0, 40.0]),
            "los_decay_m": pick([None, 40.0, 100.0, 100.0]),
            "blocked_fraction": pick([0.0, 0.0, 0.1, 0.4]),
            "blocked_ms": pick([600.0, 2000.0]),
            "blockage_loss_db": pick([10.0, 30.0, 80.0]),
            "blockages": [{"between": ends, **spell(True)} for ends in blocked],
        },
        "routing": {
            "min_snr_db": pick([-6.0, 5.0, 15.0]),
            "failure_ms": pick([0.0, 500.0, 1500.0]),
            "hysteresis_db": pick([0.0, 3.0, 3.0, 10.0]),
            # Only a lost message may need a refresh to put it right.
            "refresh_ms": pick([1000.0, 2500.0]) if loss else pick([2500.0, 1e6, 1e6]),
        },
        "channel": {
            "blockage": pick(["independent", "markov", "static"]),
            "shadowing": pick(["per-link"] * 5 + ["off", "per-superframe"]),
            "interference": pick(["all", "all", "busy"]),
        },
        "mobility": {"model": pick(["static", "static", "waypoint"]), "speed_m_s": 20.0},
        "control": {
            "superframe_ms": 500.0,
            "rate_mbps": pick([1.0, 20.0]),
            "latency_ms": pick([0.0, 0.5]),
            "loss": loss,
            "loss_burst_ms": pick([0.0, 0.0, 2.0, 800.0]),
            "jitter_ms": pick([0.0, 0.0, 0.1, 2.0]),
            "retries": pick([0, 1, 2, 4]),
            "ack": pick(["ideal", "explicit"]),
            "link_states": pick(["on-change", "on-change", "packed", "local"]),
            "outages": [{"node": node, **spell(node != "mbs")} for node in failing],
        },
        "training": {
            "engine": "emulator",
            "superframes_per_episode": superframes,
            "epsilon_start": 0.5,
        },
        "evaluation": {"superframes": superframes},
    }
    return Case(scheme, stage, standard.with_standard_keys(keys, number), FAULTY_SUPERFRAMES)


def _random_tree(random: Random, stations: list[str], max_hops: int) -> list[str]:
    hops, parents = {"mbs": 0}, {}
    for sbs in random.sample(stations[:-1], len(stations) - 1):
        parents[sbs] = random.choice([station for station in hops if hops[station] < max_hops])
        hops[sbs] = hops[parents[sbs]] + 1
    return [parents[sbs] for sbs in stations[:-1]]


class _SpellsThatEnd(OnOff):
    taken = 0

    def take(self, count: int) -> Bools:
        superframes, self.taken = self.taken + np.arange(count), self.taken + count
        return super().take(count) & (superframes < FAULTY_SUPERFRAMES)[:, None]


def run_case(number: int) -> None:
    """Raises AssertionError, or whatever the crash was, if the case fails."""
    case = draw_case(number)
    with patch.object(mesh, "OnOff", _SpellsThatEnd), np.errstate(all="raise", under="ignore"):
        episode = case.play(faulty=True)
        draws = episode.draws()
    assert [frame.number for frame in episode.superframes] == list(range(case.superframes))
    for check in (checks.check_transmissions, standard.check_random_access, standard.check_reports):
        check(episode, draws)
    if episode.deployment.is_star:
        for check in (checks.check_capacity, checks.check_throughput, checks.check_reasons):
            check(episode, draws)
        return
    tree_checks.check_flows(episode, draws)
    tree_checks.check_broken_links(episode, draws)
    links_settle = case.keys["channel"]["shadowing"] != "per-superframe"
    if links_settle and not episode.timetable.is_overloaded:
        tree_checks.check_healing(episode, draws, QUIET_SUPERFRAMES)
    checks.check_reasons(episode, draws, tree_checks.OWN_REASONS)

"""No allocation beats a linear program or the upper bound, and the best schemes come close."""

from itertools import product

import numpy as np
import pytest
from support import STEADY, deployment_of, draws_of, episode_of, sized
from tree_references import PENCIL_BEAMS, best_rates, random_tree

from iabsim.iab.rules import NO_PARENT
from iabsim.iab.world.backhaul import configured_routes
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.links import Links
from iabsim.iab.world.rates import Allocation, Relayed, rates_of

SHARED = {"backhaul.power": "shared", "backhaul.bandwidth_ghz": 1.0}


def links_of(deployment, copies):
    parents = np.tile(configured_routes(deployment).parents, (copies, 1))
    return Links(deployment.relaying, deployment.efficiency, deployment.mesh.bearings_rad, parents)


def capacities_gbps(draws, superframe, parents):
    snr = draws.mesh.snr[superframe]
    return {child: np.log2(1 + snr[child, parent]) for child, parent in parents.items()}


def test_a_chain_of_4_2_and_6_carries_four_thirds():
    assert best_rates({0: 3, 1: 0, 2: 1}, {0: 4, 1: 2, 2: 6}, [2], [None]) == pytest.approx(4 / 3)
    deployment = deployment_of(sized(1, 3) | SHARED)
    links = Links(
        deployment.relaying,
        deployment.efficiency,
        deployment.mesh.bearings_rad,
        np.array([[3, 0, 1, NO_PARENT]]),
    )
    snr = np.zeros((1, 4, 4))
    snr[0, [0, 1, 2], [3, 0, 1]] = 2.0 ** np.array([4, 2, 6]) - 1
    carried = links.serve(snr, links.sum_behind(np.array([[0.0, 0.0, 1.0, 0.0]])))
    assert carried.gbps_per_share[0, 2] == pytest.approx(4 / 3)


@pytest.mark.parametrize("beams", [{}, PENCIL_BEAMS], ids=["usual beams", "no interference"])
@pytest.mark.parametrize("seed", range(6))
def test_no_allocation_beats_the_linear_program(seed, beams):
    rng, tries, ues = np.random.default_rng(seed), 400, 4
    keys, parents = random_tree(rng, 5, wired=[1][: seed % 2])
    deployment = deployment_of(sized(ues, 5, seed=seed) | STEADY | SHARED | keys | beams)
    draws, cells = draws_of(deployment, 1), rng.choice(list(parents), ues)
    # Some ask for more than the band.
    shares = rng.dirichlet(np.ones(ues), tries) * rng.choice([1, 1, 3], (tries, 1))
    trees, ue = np.divmod(np.arange(tries * ues), ues)
    draws = type(draws)(*(np.repeat(a, tries, 0) if hasattr(a, "ndim") else a for a in draws))
    relayed = Relayed(links_of(deployment, tries), draws.mesh.snr_in(0), trees)
    rates = rates_of(
        deployment, draws, Allocation(trees, ue, cells[ue], shares.ravel(), ue < 0), relayed
    )
    gbps = rates.throughput_gbps.reshape(tries, ues)
    problem = parents, capacities_gbps(draws, 0, parents), cells.tolist(), rates.access_gbps[:ues]
    for found, is_fair in ((gbps.sum(1).max(), False), (gbps.min(1).max(), True)):
        best = best_rates(*problem, is_fair)
        assert (0.8 if beams else 0) * best < found <= best * (1 + 1e-6)


@pytest.mark.parametrize(("scheme", "least"), [("sl", 0.6), ("matched", 0.96), ("joint", 0.96)])
def test_without_interference_the_grants_come_close_to_the_linear_program(scheme, least):
    found_gbps = best_gbps = 0
    for seed in range(6):
        keys, parents = random_tree(np.random.default_rng(seed), 6, wired=[1][: seed % 2])
        keys |= SHARED | PENCIL_BEAMS | {"backhaul.floor_blocks": 0}
        episode = episode_of(scheme, sized(8, 6, seed=seed) | keys, 3)
        draws = episode.draws()
        for now, frame in enumerate(episode.superframes):
            cells = {ue: cell for ue, cell in enumerate(frame.ue_cells) if cell >= 0}
            most = [
                np.log2(1 + float(draws.sinr[now, ue, cell])) / frame.ue_cells.count(cell)
                for ue, cell in cells.items()
            ]
            best = best_rates(
                parents, capacities_gbps(draws, now, parents), [*cells.values()], most
            )
            assert sum(frame.ue_gbps) <= best * (1 + 1e-6)
            found_gbps, best_gbps = found_gbps + sum(frame.ue_gbps), best_gbps + best
    assert found_gbps > least * best_gbps


RULES = [{}, {"backhaul.power": "shared"}, {"backhaul.band": "in-band"}]
DONORS = [{}, {"topology.wired": 1}, {"access.mbs_serves": True, "channel.interference": "busy"}]


@pytest.mark.parametrize(("rule", "donors"), list(product(RULES, DONORS)))
def test_the_bound_holds_in_every_superframe(rule, donors):
    """The networks are small, so that it is nearly met."""
    closest = 0
    for seed, scheme in enumerate(["joint", "matched", "hl", "joint", "sl", "da", "joint"]):
        routing = "widest-path" if seed % 3 else "direct"
        keys = sized(4, 1 + seed % 3, 80.0, seed) | rule | donors | {"backhaul.routing": routing}
        keys |= {"backhaul.los_decay_m": 80.0, "backhaul.blocked_fraction": 0.2}
        episode = episode_of(scheme, keys | {"backhaul.bandwidth_ghz": [0.3, 6.0][seed % 2]}, 5)
        bounds_gbps = bound_gbps(episode.deployment, episode.draws())
        for frame, most_gbps in zip(episode.superframes, bounds_gbps, strict=True):
            closest = max(closest, sum(frame.ue_gbps) / (most_gbps + 1e-12))
    assert 0.6 < closest <= 1 + 1e-6

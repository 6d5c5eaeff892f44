"""`channel.efficiency_factor` and `channel.max_efficiency`, against plain arithmetic."""

from itertools import product
from math import ceil, log2
from random import Random

import numpy as np
import pytest
import references
from support import STEADY, deployment_of, draws_of, episode_of, network_of, sized, throughputs_gbps

import iabsim
from iabsim.iab.environment import IabEnv
from iabsim.iab.schemes.grants import Granter
from iabsim.iab.world.bound import bound_gbps
from iabsim.iab.world.measurements import whole_efficiencies

LAWS = [(0.6, None), (1.0, 7.4), (0.75, 4.4)]
every_law = pytest.mark.parametrize("law", LAWS, ids=str)
CHAIN = {"backhaul.routing": "fixed", "backhaul.parents": ["mbs", "sbs0", "sbs1", "mbs"]}


def keys_of(law):
    factor, most = law
    return {"channel.efficiency_factor": factor} | (
        {"channel.max_efficiency": most} if most else {}
    )


def efficiency(law, sinr):
    return min(law[0] * log2(1 + sinr), law[1] or 1000)


def fed_gbps(law, snr, share, band_ghz=6):
    return band_ghz * share * efficiency(law, snr / share) if share else 0.0


@every_law
@pytest.mark.parametrize("metres", [10, 300])
def test_a_lone_ue_has_the_efficiency_of_its_two_links(law, metres, tmp_path):
    keys = {"topology.sbs": [[0.0, 500.0]], "topology.ues": [[0.0, 500.0 + metres]]}
    keys |= {"schemes": ["sl", "mbs-only"], "evaluation.superframes": 1}
    run = iabsim.run({}, STEADY | keys | keys_of(law), out=tmp_path)
    by_sbs, by_mbs = run.table("associations")
    backhaul_gbps = fed_gbps(law, references.backhaul_snr(500), 1)
    assert by_sbs["access_gbps"] == pytest.approx(efficiency(law, references.access_snr(metres)))
    assert by_sbs["backhaul_gbps"] == pytest.approx(backhaul_gbps)
    assert run.table("links")[0]["capacity_gbps"] == pytest.approx(backhaul_gbps)
    from_mbs = 100 * references.access_snr(500 + metres)  # 10 dB each of power and of gain
    assert by_mbs["throughput_gbps"] == pytest.approx(efficiency(law, from_mbs))


@pytest.mark.parametrize("scheme", ["hl", "matched", "joint", "mbs-only"])
@pytest.mark.parametrize(
    "backhaul",
    [
        {},
        CHAIN,
        CHAIN | {"backhaul.band": "in-band", "topology.wired": [3]},
        {"backhaul.routing": "central", "backhaul.los_decay_m": 80.0, "backhaul.power": "shared"},
    ],
    ids=["star", "relays", "in-band", "central"],
)
def test_the_factor_alone_scales_every_rate_and_changes_no_decision(scheme, backhaul):
    keys = sized(9, 4) | backhaul | {"backhaul.bandwidth_ghz": 1.0, "backhaul.blocks": 40}
    whole, half = (episode_of(scheme, keys | keys_of((f, None)), 11) for f in (1.0, 0.5))
    assert min(throughputs_gbps(whole)) > 0
    for one, other in zip(whole.superframes, half.superframes, strict=True):
        assert other.ue_cells == one.ue_cells
        assert 2 * np.array(other.ue_gbps) == pytest.approx(one.ue_gbps, rel=1e-4)
    if scheme != "mbs-only":
        bounds = [bound_gbps(episode.deployment, episode.draws()) for episode in (whole, half)]
        assert 2 * bounds[1] == pytest.approx(bounds[0])


def test_a_relay_at_the_cap_passes_on_half_of_it():
    """Half duplex: it receives in one half of the band, and sends in the other."""
    keys = {"topology.sbs": [[0.0, 20.0], [0.0, 40.0]], "topology.ues": [[0.0, 42.0]]}
    keys |= {"backhaul.routing": "fixed", "backhaul.parents": ["mbs", "sbs0"]}
    keys |= {"backhaul.bandwidth_ghz": 1.0, "channel.max_efficiency": 5.0}
    assert throughputs_gbps(episode_of("sl", STEADY | keys, 1)) == pytest.approx([2.5])


def best_gbps(law, sinr, snr, blocks, band_ghz):
    """Of every association and every split of the blocks."""
    best = 0.0
    splits = [s for s in product(range(blocks + 1), repeat=len(sinr)) if sum(s) == blocks]
    for cells in product([None, *range(len(snr))], repeat=len(sinr)):
        placed = [(ue, cell) for ue, cell in enumerate(cells) if cell is not None]
        for split in splits:
            total = 0.0
            for ue, cell in placed:
                held = sum(split[other] for other, home in placed if home == cell)
                fed = fed_gbps(law, snr[cell], held / blocks, band_ghz) * split[ue] / (held or 1)
                total += min(efficiency(law, sinr[ue][cell]) / cells.count(cell), fed)
            best = max(best, total)
    return best


@every_law
@pytest.mark.parametrize("band_ghz", [0.8, 2.0])
def test_joint_nearly_reaches_the_optimum_which_the_bound_never_falls_below(law, band_ghz):
    keys = sized(3, 3, 90.0) | keys_of(law) | {"backhaul.blocks": 6}
    keys |= {"backhaul.bandwidth_ghz": band_ghz, "backhaul.mbs_power_dbm": 15.0}
    episode = episode_of("joint", keys, 4)
    draws = episode.draws()
    optima = [
        best_gbps(law, sinr.tolist(), snr.tolist(), 6, band_ghz)
        for sinr, snr in zip(draws.sinr, draws.backhaul_snr, strict=True)
    ]
    reached = np.array(throughputs_gbps(episode))
    assert (reached <= np.multiply(optima, 1 + 1e-6)).all()
    assert (bound_gbps(episode.deployment, draws) >= np.multiply(optima, 1 - 1e-6)).all()
    assert reached.sum() > 0.95 * sum(optima)


@every_law
@pytest.mark.parametrize("power_dbm", [0.0, 15.0, 40.0])
@pytest.mark.parametrize("band_ghz", [0.5, 1.5, 6.0])
def test_the_bound_is_the_best_split_of_the_band(law, power_dbm, band_ghz):
    keys = {
        "topology.sbs": [[30.0, 0.0], [-150.0, 0.0]],
        "topology.ues": [[35.0, 0.0], [-99.0, 0.0]],
    }
    keys |= {"backhaul.mbs_power_dbm": power_dbm, "backhaul.bandwidth_ghz": band_ghz}
    deployment = deployment_of(STEADY | keys | keys_of(law))
    draws = draws_of(deployment, 1)
    access_gbps = [efficiency(law, sinr) for sinr in draws.sinr[0].max(0).tolist()]
    snr = draws.backhaul_snr[0].tolist()
    searched_gbps = max(
        sum(
            min(access_gbps[cell], fed_gbps(law, snr[cell], share, band_ghz))
            for cell, share in enumerate((step / 2000, 1 - step / 2000))
        )
        for step in range(2001)
    )
    assert searched_gbps * (1 - 1e-6) <= bound_gbps(deployment, draws)[0] <= searched_gbps * 1.001


def granter_under(law, blocks):
    return Granter(network_of(keys_of(law) | {"backhaul.blocks": blocks}), 0, False)


def test_no_block_is_granted_for_a_rate_above_the_cap():
    granter = granter_under((1.0, 7.4), 300)
    alone_gbps = granter.access_alone_gbps(np.array([60.0, 30.0, 10.0]))
    blocks, price_gbps, _ = granter.grant(np.arange(3), alone_gbps, np.full(3, 1e4))
    assert (blocks.tolist(), price_gbps) == ([50, 50, ceil(log2(11) / (7.4 * 0.02))], 0)


def test_ues_whose_blocks_are_worth_the_same_take_turns():
    snr = 10.0 ** np.linspace(3, 6, 15)
    grants = granter_under((1.0, 7.4), 300).grant(np.arange(15), np.full(15, 7.4), snr)
    assert grants.blocks.tolist() == [20] * 15
    assert grants[1:] == pytest.approx((7.4 * 0.02, 7.4 * 6))


@every_law
@pytest.mark.parametrize("seed", range(3))
def test_scarce_blocks_carry_as_much_as_if_each_were_tried_on_every_cell(law, seed):
    random = Random(seed)
    snr = [10 ** random.uniform(-1, 2) for _ in range(20)]
    access_gbps = [random.uniform(2, 4.4) for _ in snr]

    def carried_gbps(cell, blocks):
        return min(access_gbps[cell], fed_gbps(law, snr[cell], blocks / 100))

    tried = [0] * 20
    for _ in range(100):
        gains = [carried_gbps(c, n + 1) - carried_gbps(c, n) for c, n in enumerate(tried)]
        tried[gains.index(max(gains))] += 1
    grants = granter_under(law, 100).grant(np.arange(20), np.array(access_gbps), np.array(snr))
    granted_gbps = sum(map(carried_gbps, range(20), grants.blocks.tolist(), strict=True))
    assert grants.throughput_gbps == pytest.approx(granted_gbps)
    assert granted_gbps == pytest.approx(
        sum(map(carried_gbps, range(20), tried, strict=True)), rel=2e-3
    )


@every_law
@pytest.mark.parametrize("snr", [3.0, 30.0, 1e4])
def test_a_cells_surplus_is_that_of_its_best_share(law, snr):
    """Free blocks are left out: on a weak link, the share that fills the cell is a rough guess."""
    for price_efficiency in (3.0, 4.3, 6.0, 7.3, 9.0):
        searched_gbps = max(
            min(4.0, fed_gbps(law, snr, step / 2000)) - 6 * price_efficiency * step / 2000
            for step in range(2001)
        )
        surplus_gbps = granter_under(law, 300).cell_surplus_gbps(1, 4.0, snr, price_efficiency / 50)
        assert surplus_gbps == pytest.approx(searched_gbps, abs=0.06)


@every_law
def test_a_ue_observes_the_efficiency_that_it_would_get(law):
    sinr = np.array([0, 1e-3, 2.5, 20, 140, 900, 1e7], np.float32)
    observed = whole_efficiencies(deployment_of(keys_of(law)).efficiency, sinr)
    assert observed.tolist() == [ceil(efficiency(law, one)) for one in sinr.tolist()]


def test_the_environments_bounds_follow_the_cap():
    environment = IabEnv(iabsim.load({}, sized(30, 20) | keys_of((1.0, 7.4))).scenario)
    space = environment.observation_space(environment.possible_agents[0])
    assert space.high[-2:] == pytest.approx([6 * 7.4, 7.4], rel=1e-3)

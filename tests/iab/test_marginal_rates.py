"""Grants by marginal rate, and the reward of `maddqn-plus`, against plain searches."""

from math import log2
from random import Random

import numpy as np
import pytest
import references
from support import STEADY, network_of

import iabsim
from iabsim.iab.schemes.grants import Granter


def granter_with(blocks, floor=0, limit=None):
    keys = {"backhaul.blocks": blocks, "backhaul.max_blocks_per_ue": limit or "auto"}
    return Granter(network_of(keys), floor, limit_to_l_max=bool(limit))


def granted(case, blocks, floor=0, limit=None):
    """Each UE's blocks, the price of one more block, and the throughput that the MBS expects."""
    counts, price_gbps, expected_gbps = granter_with(blocks, floor, limit).grant(
        *map(np.array, case)
    )
    return counts.tolist(), price_gbps, expected_gbps


def rewards_gbps(alone_gbps, snr, price_gbps, floor=0, limit=None):
    """For the UEs of one cell, with 300 blocks in the band."""
    cell = len(alone_gbps), sum(alone_gbps), np.array(alone_gbps), snr
    return granter_with(300, floor, limit).contributions_gbps(*cell, price_gbps).tolist()


def random_case(seed, ues, cells, snr_db):
    """Each UE's cell, each UE's rate if it had that cell alone, and each cell's backhaul SNR."""
    random = Random(seed)
    return (
        [random.randrange(cells) for _ in range(ues)],
        [random.uniform(1, 14) for _ in range(ues)],
        [10 ** (random.uniform(*snr_db) / 10) for _ in range(cells)],
    )


def rates_gbps(case, counts, blocks):
    cells, alone_gbps, snr = case
    sinr = [[2**rate_gbps - 1] * len(snr) for rate_gbps in alone_gbps]
    shares = [count / blocks for count in counts]
    return references.throughput_gbps(sinr, snr, dict(enumerate(cells)), shares)


def with_one_more(counts, ue, change=1):
    return [count + change * (other == ue) for other, count in enumerate(counts)]


def test_under_shared_power_the_ues_of_a_cell_take_equal_blocks_in_turn():
    network = network_of({"backhaul.blocks": 100, "backhaul.power": "shared"})
    grants = Granter(network, 0, False).grant(np.zeros(3, int), np.full(3, 500.0), np.array([9.0]))
    assert grants.blocks.tolist() == [34, 33, 33]


@pytest.mark.parametrize("blocks", [60, 300, 5000])
@pytest.mark.parametrize("seed", range(4))
def test_with_band_to_spare_each_ue_gets_just_the_blocks_for_its_access_rate(seed, blocks):
    case = cells, alone_gbps, _ = random_case(seed, 7, 3, (25, 45))
    access_gbps = [alone / cells.count(cell) for cell, alone in zip(cells, alone_gbps, strict=True)]
    counts, price_gbps, expected_gbps = granted(case, blocks)
    assert rates_gbps(case, counts, blocks) == pytest.approx(access_gbps)
    assert (price_gbps, expected_gbps) == (0, pytest.approx(sum(access_gbps)))
    for ue in range(7):
        assert rates_gbps(case, with_one_more(counts, ue, -1), blocks)[ue] < access_gbps[ue] - 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_scarce_blocks_carry_as_much_as_if_each_were_tried_on_every_ue(seed):
    case, tried = random_case(seed, 12, 8, (10, 35)), [0] * 12
    case = case[0], [2 * rate_gbps for rate_gbps in case[1]], case[2]

    def total_gbps(counts):
        return sum(rates_gbps(case, counts, 60))

    for _ in range(60):
        tried = max((with_one_more(tried, ue) for ue in range(12)), key=total_gbps)
    counts, price_gbps, expected_gbps = granted(case, 60)
    assert (sum(counts), expected_gbps) == (60, pytest.approx(total_gbps(counts)))
    assert expected_gbps > 0.99 * total_gbps(tried)
    assert price_gbps > 0


@pytest.mark.parametrize("snr_db", [(-25, -5), (-5, 10), (20, 30)])
@pytest.mark.parametrize("seed", range(3))
def test_the_price_is_what_one_more_block_would_carry_and_no_granted_block_carries_less(
    seed, snr_db
):
    """Each cell has one UE, which could use the whole band, so marginal rates find the best."""
    case = list(range(9)), [200.0] * 9, random_case(seed, 9, 9, snr_db)[2]
    counts, price_gbps, _ = granted(case, 100)
    assert sum(counts) == 100

    def change_gbps(ue, change):
        changed = rates_gbps(case, with_one_more(counts, ue, change), 100)
        return sum(changed) - sum(rates_gbps(case, counts, 100))

    assert price_gbps == pytest.approx(max(change_gbps(ue, 1) for ue in range(9)))
    assert all(-change_gbps(ue, -1) >= price_gbps for ue in range(9) if counts[ue])


def test_a_block_that_a_ue_can_use_only_in_part_is_worth_that_part():
    """Two blocks of 3 GHz. Each carries 3 log2(1 + 2 SNR) in a cell that has only that one."""
    case = [0, 1, 2], [24.0, 5.0, 7.0], [127.5, 511.5, 7.5]  # 24, 30 and 12 Gbit/s
    assert granted(case, 2) == ([1, 0, 1], pytest.approx(5), pytest.approx(24 + 7))


def test_a_band_that_is_just_enough_has_no_price():
    assert granted(([0, 1], [5.0, 7.0], [511.5, 7.5]), 2) == ([1, 1], 0, pytest.approx(5 + 7))


# sbs0's backhaul is 40 dB better than sbs1's. One block is enough for the last UE, and the others
# could each use the whole band.
UNEVEN = [0, 0, 1, 1, 1], [400.0, 300.0, 30.0, 20.0, 0.003], [100.0, 0.01]


@pytest.mark.parametrize(
    ("blocks", "floor", "limit", "counts"),
    [
        (20, 0, None, [10, 10, 0, 0, 0]),
        (21, 3, None, [7, 7, 3, 3, 1]),
        (9, 4, None, [2, 2, 2, 2, 1]),
        (12, 0, 5, [5, 5, 1, 1, 0]),
        (30, 2, 5, [5, 5, 5, 5, 1]),
    ],
    ids=["no floor", "floors first", "floors rise together", "l_max", "l_max leaves blocks over"],
)
def test_floors_come_first_and_the_ues_of_a_cell_take_turns(blocks, floor, limit, counts):
    assert granted(UNEVEN, blocks, floor, limit)[0] == counts


def test_the_ues_of_a_cell_take_turns_although_one_could_use_more():
    assert granted(([0, 0], [400.0, 60.0], [100.0]), 8)[0] == [4, 4]


def test_with_free_blocks_the_reward_is_the_change_in_the_cells_mean_rate():
    """UEs share a cell's time equally: all three get 7 together, and 4.5, 7.5 or 9 without one."""
    assert rewards_gbps([12.0, 6.0, 3.0], 1e4, 0.0) == pytest.approx([2.5, -0.5, -2], abs=0.05)
    assert rewards_gbps([9.0, 0.2], 1e4, 0.0) == pytest.approx([4.4, -4.4], abs=0.05)
    assert rewards_gbps([5.0], 1e4, 0.0) == pytest.approx([5], abs=0.05)


def test_on_a_weak_backhaul_a_lone_ue_adds_what_the_band_carries_less_its_price():
    assert rewards_gbps([14.0], 1.0, 0.0) == pytest.approx([6 * log2(1 + 1)])
    best_gbps = references.cell_surplus_gbps([14.0], 1.0, 300 * 0.02)
    assert rewards_gbps([14.0], 1.0, 0.02) == pytest.approx([best_gbps], abs=0.05)


@pytest.mark.parametrize("alone_gbps", [[9.0], [12.0, 2.0], [0.4, 6.0, 13.0]], ids=len)
@pytest.mark.parametrize(("floor", "limit"), [(0, None), (4, None), (0, 6)])
def test_the_reward_is_the_cells_surplus_with_the_ue_less_that_without(alone_gbps, floor, limit):
    def surplus_gbps(rates_gbps, snr, price_gbps):
        shares = len(rates_gbps) * floor / 300, min(len(rates_gbps) * (limit or 300) / 300, 1)
        return references.cell_surplus_gbps(rates_gbps, snr, 300 * price_gbps, *shares)

    for snr, price_gbps in [(1e4, 0.1), (1e4, 0.32), (300, 0.22), (300, 0.4), (10, 0.15)]:
        expected_gbps = [
            surplus_gbps(alone_gbps, snr, price_gbps)
            - surplus_gbps(alone_gbps[:ue] + alone_gbps[ue + 1 :], snr, price_gbps)
            for ue in range(len(alone_gbps))
        ]
        actual_gbps = rewards_gbps(alone_gbps, snr, price_gbps, floor, limit)
        assert actual_gbps == pytest.approx(expected_gbps, abs=0.05)


def test_an_sbs_tells_each_ue_what_it_added_to_the_cell(tmp_path):
    keys = {"topology.sbs": [[50.0, 0.0]], "topology.ues": [[60.0, 0.0], [150.0, 0.0]]}
    keys |= {"schemes": ["maddqn-plus"], "trace.record": "all", "evaluation.superframes": 1}
    keys |= {"training.episodes": 1, "training.superframes_per_episode": 20}
    keys["training.network"] = "factored"  # which also explores sitting out
    run = iabsim.run({}, STEADY | keys | {"training.updates_per_episode": 1}, out=tmp_path)
    near_gbps, far_gbps = (log2(1 + references.access_snr(metres)) for metres in (10, 100))
    gap_gbps = (near_gbps - far_gbps) / 2
    expected = [{"ue0": near_gbps}, {"ue1": far_gbps}, {"ue0": gap_gbps, "ue1": -gap_gbps}]
    by_superframe = {}
    for line in run.trace(kinds="contribution", stage="training"):
        by_superframe.setdefault(line["superframe"], {})[line["dst"]] = line["fields"][
            "reward_gbps"
        ]
    told = sorted(by_superframe.values(), key=lambda rewards: (len(rewards), list(rewards)))
    distinct = list({frozenset(rewards): rewards for rewards in told}.values())
    assert distinct == [pytest.approx(rewards, rel=1e-4) for rewards in expected]

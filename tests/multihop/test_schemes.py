"""Every scheme over every routing, and what several donors ask of them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import (
    FRAGILE,
    PRICED,
    STEADY,
    dropping,
    episode_of,
    lived,
    network_of,
    scoring_policy,
    sized,
    team_of,
    throughputs_gbps,
    transcript,
)
from tree_references import random_tree

import iabsim
from iabsim.iab import PaperProtocol
from iabsim.iab.agents.experience import Experience
from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS, TOTAL_GBPS
from iabsim.iab.schemes.paths import Paths
from iabsim.iab.system import Iab
from iabsim.kernel.log import DELIVERED
from iabsim.system.stages import EVALUATION, TRAINING

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUTINGS = ["direct", "fixed", "best-snr", "wired-first", "widest-path", "central"]
OBSTRUCTED = sized(8, 5) | {"backhaul.los_decay_m": 100.0, "backhaul.max_blocks_per_ue": 30}
OBSTRUCTED |= {"backhaul.parents": ["mbs", "sbs0", "mbs", "sbs2", "sbs3"]}
DONORS = {"topology.wired": [2], "access.mbs_serves": True}
SETTINGS = [{}, DONORS, DONORS | {"backhaul.band": "in-band"}]
VARIANTS = [(name, EVALUATION) for name in Iab.schemes]
VARIANTS += [("maddqn", TRAINING), ("maddqn-plus", TRAINING)]


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize(("scheme", "stage"), VARIANTS)
def test_a_scheme_keeps_the_rules_and_its_timetable_over_a_routing(scheme, stage, routing):
    setting = SETTINGS[(VARIANTS.index((scheme, stage)) + ROUTINGS.index(routing)) % 3]
    keys = OBSTRUCTED | setting | {"backhaul.routing": routing}
    episode = episode_of(scheme, keys, 3, stage, scoring_policy if "plus" in scheme else None)
    frames = episode.setup + episode.superframes
    assert {sent.fate for frame in frames for sent in frame.transmissions} == {DELIVERED}
    assert all(frame.figures["effective_fraction"] for frame in episode.superframes)
    assert max(throughputs_gbps(episode)) > 0


# ue0 to ue3 each stand by the SBS of their number. sbs2 has fibre, and feeds sbs3.
SBS_XY_M = [[80.0, 0.0], [160.0, 30.0], [0.0, 90.0], [70.0, 150.0]]
TWO_TREES = STEADY | {"topology.sbs": SBS_XY_M, "topology.wired": [2], "backhaul.blocks": 10}
TWO_TREES |= {"topology.ues": [[x + 3, y + 4] for x, y in SBS_XY_M], "backhaul.routing": "fixed"}
TWO_TREES |= {"backhaul.parents": ["mbs", "sbs0", "mbs", "sbs2"], "backhaul.max_blocks_per_ue": 10}


@pytest.mark.parametrize(
    ("blocks", "is_served", "betas"),
    [
        ([5, 5, 10, 10], [True] * 4, [1, 1, 1, 1]),
        ([5, 6, 3, 4], [False, False, True, True], [0, 0, 0.4, 0.4]),
    ],
)
def test_each_donor_has_its_own_blocks_beta_and_refusals(blocks, is_served, betas):
    heard = {}

    class Asking(PaperProtocol):
        def choose(self, ue, seen):
            heard[ue.index] = seen.beta
            return ue.index, blocks[ue.index]

    frame = episode_of(Asking, TWO_TREES, 2).superframes[0]
    assert [gbps > 0 for gbps in frame.ue_gbps] == is_served
    assert frame.figures["effective_fraction"] == all(is_served)
    assert [heard[ue] for ue in range(4)] == pytest.approx(betas)


def test_a_learner_counts_its_own_donors_refusal_and_no_others():
    def policy(links, scalars):
        return (11 * np.arange(4) + [5, 6, 3, 4])[:, None]

    keys = TWO_TREES | {"training.epsilon_start": 0.0, "training.epsilon_end": 0.0}
    episode = episode_of("maddqn", keys, 3, TRAINING, policy)
    columns = episode.trial.teams["ue"].game.replay_columns(lived(episode).by_ue())
    assert columns["refused"][:, 0].tolist() == [True, True, False, False]


def test_a_priced_ue_of_a_wired_cell_is_not_refused_by_an_idle_band():
    game = team_of("maddqn", TWO_TREES | PRICED).game
    own = Experience.blank(1, 2, 4, game.width, game.scalars)
    own.actions[:], own.rewards_gbps[:, :-1] = 3, 1
    own.scalars[..., [BETA, TOTAL_GBPS]], own.scalars[..., 2, OWN_GBPS] = [0, 5], 5
    assert np.isnan(game.shaped_gbps(own.by_ue())[:, 0]).tolist() == [True, True, False, True]


def test_untrained_ues_would_fit_even_behind_one_of_several_donors():
    team = team_of("maddqn", {"topology.wired": 2})
    actions = team.policy(np.full((30, 1, 20), 2, np.uint8), np.zeros((30, 1, 5), np.float32))
    assert 0 < (actions % team.game.levels).sum() <= 300


@pytest.mark.parametrize("scheme", ["sl", "hl", "da"])
@pytest.mark.parametrize(
    ("band", "shares"), [("out-of-band", [0.5, 0.5, 0, 1]), ("in-band", [0.5] * 4)]
)
def test_equal_shares_are_of_each_donors_band(scheme, band, shares):
    frame = episode_of(scheme, TWO_TREES | {"backhaul.band": band}, 1).superframes[0]
    assert [frame.cell_shares[cell][cell] for cell in range(4)] == shares
    assert all(frame.ue_gbps)


def test_da_tells_an_sbs_its_part_once_and_again_if_that_was_lost():
    def told(episode):
        lines = (line for now in range(3) for line in transcript(episode, now))
        return [(line[1], line[3]) for line in lines if line[2] == "backhaul-grant"]

    def run():
        episode = episode_of("da", TWO_TREES | FRAGILE, 2)
        return replace(episode, setup=[], superframes=episode.setup + episode.superframes)

    assert told(run()) == [("sbs0", 2), ("sbs1", 2), ("sbs3", 1)]
    episode = dropping(run, (0, "mbs", "sbs1", "backhaul-grant"))
    assert Counter(told(episode))["sbs1", 2] == 2
    assert [frame.ue_gbps[1] > 0 for frame in episode.superframes[1:]] == [False, True]


@pytest.mark.parametrize("scheme", ["matched", "joint"])
def test_knowing_the_tree_beats_granting_as_in_a_star(scheme, monkeypatch):
    def total_gbps():
        trees = (random_tree(np.random.default_rng(seed), 8)[0] for seed in range(6))
        keys = sized(12, 8, 150.0) | {"backhaul.power": "shared", "backhaul.bandwidth_ghz": 2.0}
        return sum(sum(throughputs_gbps(episode_of(scheme, keys | tree, 3))) for tree in trees)

    def as_in_a_star(paths, network, *others, make=Paths.__init__):
        make(paths, replace(network, relaying=replace(network.relaying, is_star=True)), *others)

    knowing_gbps = total_gbps()
    monkeypatch.setattr(Paths, "__init__", as_in_a_star)
    assert knowing_gbps > 1.1 * total_gbps()


@pytest.mark.parametrize("rule", [{"backhaul.band": "in-band"}, {"backhaul.power": "shared"}])
def test_matched_keeps_its_floor_where_the_backhaul_is_scarce(rule):
    for seed in range(4):
        keys = sized(10, 6, 80.0, seed) | random_tree(np.random.default_rng(seed), 6)[0] | rule
        keys |= STEADY | {"backhaul.bandwidth_ghz": 1.0, "backhaul.floor_blocks": 4}
        (frame,) = episode_of("matched", keys, 1).superframes
        shares = [share for cell in frame.cell_shares.values() for share in cell.values()]
        assert min(shares) * network_of(keys).blocks > 4 - 1e-9
        assert all(frame.ue_gbps)


def test_matched_hands_out_the_blocks_that_it_expects_no_use_for():
    """sbs3's UE needs less than half of its donor's band, were there no interference."""
    keys = TWO_TREES | {"backhaul.blocks": 300}
    (frame,) = episode_of("matched", keys, 1).superframes
    assert frame.granted_shares[3] == 1


@pytest.mark.parametrize("example", ["fair_share", "load_aware", "own_learner"])
def test_users_schemes_run_over_a_routing(example, tmp_path):
    keys = sized(8, 5) | DONORS | {"backhaul.los_decay_m": 100.0, "backhaul.routing": "widest-path"}
    keys |= {"training.episodes": 2, "training.superframes_per_episode": 10, "control.loss": 0.0}
    run = iabsim.run(
        EXAMPLES / f"{example}.toml", keys | {"evaluation.superframes": 5}, out=tmp_path / "run"
    )
    for figures in run.summary["schemes"].values():
        assert figures["late_messages"] == 0 < figures["throughput_gbps"]

"""Section IV-C message by message: as it should go, and with each message lost in turn."""

from functools import partial

import numpy as np
import pytest
from support import FRAGILE, STEADY, dropping, episode_of, lived, throughputs_gbps, transcript

from iabsim.iab import messages as m
from iabsim.iab.schemes.maddqn.agent import BETA, OWN_GBPS, TOTAL_GBPS
from iabsim.iab.schemes.maddqn.game import draw_exploration
from iabsim.iab.schemes.maddqn.scheme import PaperProtocol
from iabsim.iab.world.channel import exploration_streams
from iabsim.iab.world.draws import LOS, OUTAGE
from iabsim.kernel.log import DUPLICATE, LATE
from iabsim.system.stages import EVALUATION, TRAINING

NETWORK = STEADY | {
    "topology.sbs": [[50.0, 0.0], [-50.0, 0.0]],
    "topology.ues": [[60.0, 0.0], [50.0, 20.0], [-60.0, 0.0]],
    "backhaul.blocks": 20,
    "backhaul.max_blocks_per_ue": 10,
    "training.epsilon_start": 0.0,
}
ACTIONS = [(0, 4), (0, 5), (1, 6)]
EXPLORING = {"training.epsilon_start": 1.0}
LINK_STATES = [(f"sbs{sbs}", f"ue{ue}", "link-state", LOS) for sbs in range(2) for ue in range(3)]
near = partial(pytest.approx, rel=1e-6)


def play(keys=None, stage=TRAINING, actions=ACTIONS, superframes=3):
    numbers = np.array([[11 * sbs + blocks] for sbs, blocks in actions])
    return episode_of("maddqn", NETWORK | (keys or {}), superframes, stage, lambda *_: numbers)


def losing(*victims, keys=None):
    return dropping(partial(play, FRAGILE | (keys or {})), *victims)


def rewards_gbps(episode, superframe):
    return lived(episode).rewards_gbps[0, superframe]


def observed(episode, superframe, scalar):
    return lived(episode).scalars[0, superframe, :, scalar]


def served(episode, superframe):
    return [rate_gbps > 0 for rate_gbps in episode.superframes[superframe].ue_gbps]


@pytest.mark.parametrize("stage", [TRAINING, EVALUATION])
def test_a_greedy_superframe(stage):
    episode = play(stage=stage)
    rates = episode.superframes[0].ue_gbps
    mode = [("mbs", "all", "mode", False, 0, 0.0)] if stage == TRAINING else []
    assert min(rates) > 0
    assert transcript(episode) == [
        *mode,
        *LINK_STATES,
        ("ue0", "sbs0", "access-request", 4),
        ("ue1", "sbs0", "access-request", 5),
        ("ue2", "sbs1", "access-request", 6),
        ("sbs0", "ue0", "access-accept"),
        ("sbs0", "ue1", "access-accept"),
        ("sbs0", "mbs", "backhaul-demand", 9),
        ("sbs1", "ue2", "access-accept"),
        ("sbs1", "mbs", "backhaul-demand", 6),
        ("mbs", "sbs0", "backhaul-grant", 9),
        ("mbs", "sbs1", "backhaul-grant", 6),
        ("mbs", "all", "allocation-feedback", 0.75),
        ("ue0", "sbs0", "throughput-report", near(rates[0])),
        ("ue1", "sbs0", "throughput-report", near(rates[1])),
        ("ue2", "sbs1", "throughput-report", near(rates[2])),
        ("sbs0", "mbs", "cell-report", near(rates[0] + rates[1]), [0, 1], True),
        ("sbs1", "mbs", "cell-report", near(rates[2]), [2], True),
        ("mbs", "all", "throughput-feedback", near(sum(rates)), True),
    ]
    assert "link-state" not in [kind for _, _, kind, *_ in transcript(episode, 1)]


def test_a_ue_builds_its_reward_and_next_observation_from_what_it_was_told():
    episode = play()
    rates = np.array(episode.superframes[0].ue_gbps)
    assert rewards_gbps(episode, 0) == near(0.2 * rates + 0.8 * rates.sum() / 3)
    for scalar, told in ((BETA, 0.75), (TOTAL_GBPS, rates.sum()), (OWN_GBPS, rates)):
        assert observed(episode, 0, scalar).tolist() == [0, 0, 0]
        assert observed(episode, 1, scalar) == near(told)


def test_an_exploring_superframe():
    keys = {"topology.sbs": [[50.0, 0.0]], "topology.ues": [[60.0, 0.0], [50.0, 20.0]]}
    episode = play(keys | EXPLORING, actions=[(0, 1), (0, 1)])

    def from_the_requests_on(rates):
        return [
            ("ue0", "sbs0", "access-request", 10),
            ("ue1", "sbs0", "access-request", 10),
            ("sbs0", "ue0", "access-accept"),
            ("sbs0", "ue1", "access-accept"),
            ("mbs", "all", "allocation-feedback", 1.0),
            ("ue0", "sbs0", "throughput-report", near(rates[0])),
            ("ue1", "sbs0", "throughput-report", near(rates[1])),
            ("sbs0", "mbs", "cell-report", near(sum(rates)), [0, 1], True),
            ("mbs", "all", "throughput-feedback", near(sum(rates)), True),
        ]

    assert transcript(episode, 0) == [
        ("mbs", "all", "mode", True, 0, 1.0),
        ("mbs", "ue0", "direct-assignment", 0, 10),
        ("mbs", "ue1", "direct-assignment", 0, 10),
        ("mbs", "sbs0", "backhaul-grant", 20),
        *LINK_STATES[:2],
        *from_the_requests_on(episode.superframes[0].ue_gbps),
    ]
    assert transcript(episode, 1) == [
        ("mbs", "all", "mode", True, 0, 1.0),
        ("mbs", "sbs0", "cell-assignments", [0, 1], [0, 0], [10, 10]),
        ("mbs", "sbs0", "backhaul-grant", 20),
        ("sbs0", "ue0", "assignment", 0, 10),
        ("sbs0", "ue1", "assignment", 0, 10),
        *from_the_requests_on(episode.superframes[1].ue_gbps),
    ]


def test_an_assignment_comes_through_the_previous_sbs():
    episode = play(EXPLORING, superframes=8)
    _, cells, blocks = draw_exploration(episode.network, 0, exploration_streams(1, 0))
    assert (cells[1:] != cells[:-1]).any()
    for now in range(1, 8):
        assert sorted(row for row in transcript(episode, now) if row[2] == "assignment") == sorted(
            (f"sbs{cells[now - 1, ue]}", f"ue{ue}", "assignment", cells[now, ue], blocks[now, ue])
            for ue in range(3)
        )


def test_an_overloaded_sbs_rejects_all_and_the_other_cell_carries_on():
    episode = play({"access.max_ues_per_sbs": 1}, actions=[(0, 10), (0, 10), (1, 6)])
    rate_gbps = episode.superframes[0].ue_gbps[2]
    assert transcript(episode)[10:] == [
        ("sbs0", "ue0", "access-reject", m.Reason.OVERLOADED),
        ("sbs0", "ue1", "access-reject", m.Reason.OVERLOADED),
        ("sbs0", "mbs", "backhaul-demand", 0),
        ("sbs1", "ue2", "access-accept"),
        ("sbs1", "mbs", "backhaul-demand", 6),
        ("mbs", "sbs1", "backhaul-grant", 6),
        ("mbs", "all", "allocation-feedback", near(0.3)),
        ("ue2", "sbs1", "throughput-report", near(rate_gbps)),
        ("sbs1", "mbs", "cell-report", near(rate_gbps), [2], True),
        ("mbs", "all", "throughput-feedback", near(rate_gbps), True),
    ]
    assert served(episode, 0) == [False, False, True]
    assert rewards_gbps(episode, 0) == near([0, 0, (0.2 + 0.8 / 3) * rate_gbps])
    assert episode.superframes[0].figures["effective_fraction"] == 0


def test_an_overdrawn_backhaul_is_refused_aloud():
    episode = play(actions=[(0, 10), (0, 5), (1, 6)])
    assert transcript(episode)[10:] == [
        ("sbs0", "ue0", "access-accept"),
        ("sbs0", "ue1", "access-accept"),
        ("sbs0", "mbs", "backhaul-demand", 15),
        ("sbs1", "ue2", "access-accept"),
        ("sbs1", "mbs", "backhaul-demand", 6),
        ("mbs", "sbs0", "backhaul-reject", m.Reason.OVERDRAWN, 21),
        ("mbs", "sbs1", "backhaul-reject", m.Reason.OVERDRAWN, 21),
        ("mbs", "all", "allocation-feedback", 0.0),
        ("ue0", "sbs0", "throughput-report", 0.0),
        ("ue1", "sbs0", "throughput-report", 0.0),
        ("ue2", "sbs1", "throughput-report", 0.0),
        ("sbs0", "mbs", "cell-report", 0.0, [0, 1], True),
        ("sbs1", "mbs", "cell-report", 0.0, [2], True),
        ("mbs", "all", "throughput-feedback", 0.0, True),
    ]
    assert rewards_gbps(episode, 0).tolist() == [0, 0, 0]
    assert episode.superframes[0].figures["effective_fraction"] == 0


def test_exactly_l_blocks_and_exactly_n_s_ues_are_allowed():
    episode = play({"access.max_ues_per_sbs": 2}, actions=[(0, 10), (0, 4), (1, 6)])
    assert served(episode, 0) == [True] * 3
    assert episode.superframes[0].figures["effective_fraction"] == 1


@pytest.mark.parametrize(
    ("victim", "is_served", "learns"),
    [
        (("mbs", "ue0", "mode"), [1, 1, 1], [0, 1, 1]),
        (("mbs", "sbs0", "mode"), [1, 1, 1], [1, 1, 1]),
        (("ue0", "sbs0", "access-request"), [0, 1, 1], [0, 1, 1]),
        (("sbs0", "ue0", "access-accept"), [0, 1, 1], [0, 0, 0]),
        (("sbs0", "mbs", "backhaul-demand"), [0, 0, 1], [1, 1, 1]),
        (("mbs", "sbs0", "backhaul-grant"), [0, 0, 1], [1, 1, 1]),
        (("mbs", "ue0", "allocation-feedback"), [1, 1, 1], [1, 1, 1]),
        (("ue0", "sbs0", "throughput-report"), [1, 1, 1], [0, 0, 0]),
        (("sbs0", "mbs", "cell-report"), [1, 1, 1], [0, 0, 0]),
        (("mbs", "ue0", "throughput-feedback"), [1, 1, 1], [0, 1, 1]),
    ],
    ids=lambda value: "-".join(map(str, value)),
)
def test_each_message_of_a_greedy_superframe_lost(victim, is_served, learns):
    """A reward is either the true one or is not learned, and the next superframe is whole."""
    episode = losing((1, *victim))
    rates = np.array(episode.superframes[1].ue_gbps)
    assert served(episode, 1) == is_served
    true_gbps = 0.2 * rates + 0.8 * rates.sum() / 3
    assert rewards_gbps(episode, 1) == near(np.where(learns, true_gbps, np.nan), nan_ok=True)
    assert episode.superframes[2].ue_gbps == play().superframes[2].ue_gbps


def test_a_ue_whose_feedback_is_withheld_does_not_know_the_total():
    episode = losing(
        (0, "mbs", "ue0", "allocation-feedback"), (0, "mbs", "ue0", "throughput-feedback")
    )
    total_gbps = throughputs_gbps(episode)[0]
    assert observed(episode, 1, TOTAL_GBPS) == near([0, total_gbps, total_gbps])
    assert observed(episode, 1, BETA).tolist() == [0, 0.75, 0.75]


def test_a_partial_total_is_not_taken_for_the_whole():
    episode = losing((0, "sbs0", "mbs", "cell-report"))
    part_gbps = episode.superframes[0].ue_gbps[2]
    assert transcript(episode)[-1] == ("mbs", "all", "throughput-feedback", near(part_gbps), False)
    assert observed(episode, 1, TOTAL_GBPS).tolist() == [0, 0, 0]


def test_a_lost_rejection_is_not_learned_as_zero():
    episode = losing((0, "sbs0", "ue0", "access-reject"), keys={"access.max_ues_per_sbs": 1})
    assert rewards_gbps(episode, 0)[:2] == near([np.nan, 0], nan_ok=True)


@pytest.mark.parametrize("deaf", ["ue0", "sbs0", "sbs1"])
def test_a_missed_mode_leaves_an_exploring_superframe_as_it_was(deaf):
    episode, whole = losing((1, "mbs", deaf, "mode"), keys=EXPLORING), play(EXPLORING)
    assert throughputs_gbps(episode) == throughputs_gbps(whole)
    assert rewards_gbps(episode, 1).tolist() == rewards_gbps(whole, 1).tolist()


@pytest.mark.parametrize("kind", ["direct-assignment", "assignment", "cell-assignments"])
def test_a_ue_without_its_assignment_sits_out_and_is_reached_directly_next_time(kind):
    superframe = int(kind != "direct-assignment")
    relay = f"sbs{play(EXPLORING).superframes[0].ue_cells[0]}"
    ends = {"direct-assignment": ("mbs", "ue0"), "assignment": (relay, "ue0")}
    episode = losing((superframe, *ends.get(kind, ("mbs", relay)), kind), keys=EXPLORING)
    assert "ue0" not in [sender for sender, *_ in transcript(episode, superframe)]
    assert np.isnan(rewards_gbps(episode, superframe)[0])
    following = [row[:3] for row in transcript(episode, superframe + 1)]
    assert ("mbs", "ue0", "direct-assignment") in following


def test_a_ue_that_misses_mode_and_assignment_cannot_overdraw_the_backhaul():
    run = partial(play, FRAGILE | EXPLORING, actions=[(0, 10)] * 3)
    episode = dropping(run, (0, "mbs", "ue2", "mode"), (0, "mbs", "ue2", "direct-assignment"))
    assert ("sbs0", "ue2", "access-reject", m.Reason.NOT_ASSIGNED) in transcript(episode)
    assert served(episode, 0) == [True, True, False]


def test_a_ue_that_is_off_gets_no_assignment_and_the_others_still_learn():
    episode = play(EXPLORING | {"control.outages": [{"node": "ue0"}]}, superframes=10)
    known = ~np.isnan(lived(episode).rewards_gbps[0, :-1])
    assert known.tolist() == [[False, True, True]] * 10
    assert all("ue0" not in row for now in range(10) for row in transcript(episode, now))


@pytest.mark.parametrize(("mode", "kind"), [("on-change", "link-state"), ("packed", "link-states")])
def test_a_lost_link_state_is_wrong_for_one_superframe_only(mode, kind):
    episode = losing((0, "sbs1", "ue0", kind), keys={"control.link_states": mode})
    beliefs = [frame.beliefs[0].tolist() for frame in episode.superframes]
    assert beliefs == [[LOS, OUTAGE], [LOS, LOS], [LOS, LOS]]


def test_a_repeated_request_is_harmless_and_counted():
    keys = {"control.ack": "explicit", "control.retries": 2, "control.loss": 0.01}
    # sbs0 acknowledges nothing else of ue0's before the request.
    episode = losing((1, "sbs0", "ue0", "ack"), keys=keys)
    sent = episode.superframes[1].transmissions
    assert [one.kind for one in sent if one.fate == DUPLICATE and one.dst >= 0] == [
        "access-request"
    ]
    assert transcript(episode, 1).count(("sbs0", "ue0", "access-accept")) == 1
    assert throughputs_gbps(episode) == throughputs_gbps(play())
    episode.tally.flush()
    assert episode.tally.report()["kind"]["access-request"]["duplicates"]["total"] == 1


def test_a_late_grant_is_acted_on_neither_now_nor_in_the_next_superframe():
    class SlowMbs(PaperProtocol):
        def choose(self, ue, seen):
            return ACTIONS[ue.index]

        def mbs(self, mbs):
            while True:
                yield mbs.until("demand")
                mbs.grant({0: 9 / 20, 1: 6 / 20})
                mbs.send(1, m.BACKHAUL_GRANT, 6)
                yield mbs.until("grant")
                mbs.send(0, m.BACKHAUL_GRANT, 9)

    episode = episode_of(SlowMbs, NETWORK, 3)
    for now, frame in enumerate(episode.superframes):
        assert served(episode, now) == [False, False, True]
        assert [sent.kind for sent in frame.transmissions if sent.fate == LATE] == [
            "backhaul-grant"
        ]


@pytest.mark.parametrize(("node", "meanwhile"), [("mbs", [0, 0, 0]), ("sbs0", [0, 0, 1])])
def test_an_outage_darkens_only_those_who_depend_on_the_node_and_only_meanwhile(node, meanwhile):
    episode = play({"control.outages": [{"node": node, "start_superframe": 1, "superframes": 1}]})
    assert [served(episode, now) for now in range(3)] == [[1, 1, 1], meanwhile, [1, 1, 1]]


def test_an_unanswered_request_puts_its_sbs_in_doubt_for_one_superframe():
    episode = losing((0, "ue0", "sbs0", "access-request"))
    beliefs = [frame.beliefs[0].tolist() for frame in episode.superframes]
    assert beliefs == [[LOS, LOS], [OUTAGE, LOS], [LOS, LOS]]


@pytest.mark.parametrize("stage", [TRAINING, EVALUATION])
def test_ues_stop_asking_an_sbs_that_is_down_and_ask_again_once_it_returns(stage):
    outage = {"node": "sbs0", "start_superframe": 2, "superframes": 6}
    episode = play({"control.outages": [outage]}, stage, superframes=10)
    asking = [
        now for now in range(10) if ("ue0", "sbs0", "access-request", 4) in transcript(episode, now)
    ]
    assert asking == [0, 1, 2, 3, 8, 9]
    assert ("mbs", "all", "silent-cells", [0]) in transcript(episode, 3)
    assert episode.superframes[4].beliefs[2].tolist() == [OUTAGE, LOS]  # ue2 never asked it
    assert episode.superframes[8].beliefs.tolist() == [[LOS, LOS]] * 3


def test_an_mbs_that_was_down_itself_blames_no_sbs():
    episode = play({"control.outages": [{"node": "mbs", "superframes": 3}]}, superframes=5)
    assert [served(episode, now) for now in (3, 4)] == [[1, 1, 1]] * 2

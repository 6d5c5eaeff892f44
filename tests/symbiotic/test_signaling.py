import math

import numpy as np
import pytest
from symbiotic.playing import ON_DEVICES, play, play_cut, trial_of

from iabsim.symbiotic.roles import ClairvoyantBs

USERS = ["user0", "user1", "user2"]
LEARNERS = [("centralized", {}), ("distributed", {}), ("distributed", ON_DEVICES)]
CHANGING = {"topology.devices": 4, "evaluation.superframes": 30}


def learned(trial):
    """The actions and the rewards, in bit/s/Hz, that the replay memory holds."""
    columns = trial.teams["bs"].learner.replay.state()
    if "reward" not in columns:
        return [], []
    known = ~np.isnan(columns["reward"])
    return columns["action"][known].tolist(), (columns["reward"][known] / (50 * 0.1)).tolist()


@pytest.mark.parametrize("scheme", ["centralized", "distributed", "optimal", "random"])
def test_a_decision_goes_out_and_each_user_reports(scheme):
    for frame in play(trial_of(scheme)):
        (*heading, users), *reports = frame.sent
        assert heading == ["bs", "all", "association"]
        assert sorted(report[:3] for report in reports) == [(u, "bs", "report") for u in USERS]
        assert users == [frame.served[device][0] for device in range(3)]
        for name, _, _, devices, rates, snrs, weaker, stronger in reports:
            user = USERS.index(name)
            assert sorted(devices) == [n for n in range(3) if users[n] == user]
            assert snrs == pytest.approx(sorted(frame.snr[devices, user], reverse=True))
            assert rates == pytest.approx([frame.served[device][1] for device in devices])
            assert weaker == pytest.approx([sum(snrs[k + 1 :]) for k in range(len(snrs))])
            assert stronger == pytest.approx([sum(snrs[:k]) for k in range(len(snrs))])


def test_units_on_devices_fetch_the_weights_once_and_then_attach():
    first, *later = play(trial_of("distributed", ON_DEVICES))
    steady = {"attach": 3, "report": 3, "link-report": 3, "loads": 1}
    expected = {"join": 3, "weights": 1, "history": 3} | steady
    for frame, counts in [(first, expected), *((frame, steady) for frame in later)]:
        kinds = [line[2] for line in frame.sent]
        assert {kind: kinds.count(kind) for kind in kinds} == counts
        assert len(frame.served) == 3
    assert len(first.of_kind("weights")[0][-1]) == 4 * ((15 + 1) * 8 + (8 + 1) * 3)


def test_training_broadcasts_new_weights_at_the_set_period():
    frames = play(
        trial_of("distributed", ON_DEVICES | {"training.weights_every_superframes": 8}), 0
    )
    sent = {k: line[-1] for k, frame in enumerate(frames) for line in frame.of_kind("weights")}
    assert list(sent) == [0, 8, 16]
    assert len(set(sent.values())) == 3


@pytest.mark.parametrize("load_input", [True, False])
def test_units_decide_alike_wherever_they_are(load_input):
    keys = {"topology.devices": 6, "evaluation.superframes": 60, "training.load_input": load_input}
    keys |= {"training.learning_rate": 0.03}
    choices = []
    for placement in ({}, {"evaluation.control": {"units": "devices"}}):
        trial = trial_of("distributed", keys | placement)
        for episode in range(3):
            trial.train(episode, None)
        choices.append([[frame.served[n][0] for n in range(6)] for frame in play(trial)])
    assert choices[0] == choices[1]
    assert len(set(map(tuple, choices[0]))) > 1


@pytest.mark.parametrize("scheme, keys", LEARNERS)
def test_learners_know_only_the_links_that_were_reported(scheme, keys, monkeypatch):
    monkeypatch.delattr(ClairvoyantBs, "true_snr")
    trial = trial_of(scheme, keys | {"training.superframes_per_episode": 3})
    expected = np.zeros((3, 3))
    for frame in play(trial, 0):
        for device, (user, _) in frame.served.items():
            expected[device, user] = math.log10(1 + frame.snr[device, user]) - 3.5
    assert (expected == 0).any()
    assert trial.teams["bs"].remembered["last"] == pytest.approx(expected, abs=1e-5)


def test_centralized_learns_the_sum_rate_but_never_a_partial_sum():
    keys = {"training.epsilon_start": 1}
    trial, frames = play_cut("centralized", keys, "user1", "bs", range(5, 15), episode=0)
    whole = [
        frame
        for number, frame in enumerate(frames)
        if not (5 <= number < 15 and 1 in frame.sent[0][-1])
    ]
    assert 10 < len(whole) < 20
    actions, rewards = learned(trial)
    assert rewards == pytest.approx([frame.sum_rate for frame in whole], rel=1e-5)
    assert actions == [int(np.dot(frame.sent[0][-1], [1, 3, 9])) for frame in whole]


@pytest.mark.parametrize("keys", [{}, ON_DEVICES])
def test_distributed_learns_the_contributions_that_were_reported(keys):
    keys = keys | {"training.epsilon_start": 1}
    trial, frames = play_cut("distributed", keys, "user1", "bs", range(20), episode=0)
    expected = []
    for frame in frames:
        for device, (user, _) in frame.served.items():
            total = sum(frame.snr[n, user] for n, (m, _) in frame.served.items() if m == user)
            if user != 1:
                expected.append(math.log2((1 + total) / (1 + total - frame.snr[device, user])) / 50)
    actions, rewards = learned(trial)
    assert set(actions) == {0, 2}
    assert sorted(rewards) == pytest.approx(sorted(expected), abs=1e-6)
    assert all(len(frame.served) == 3 for frame in frames)


@pytest.mark.parametrize("scheme, keys", LEARNERS)
def test_with_every_message_lost_nothing_flows_and_nothing_is_learned(scheme, keys):
    trial = trial_of(scheme, keys | {"control.loss": 1})
    before = trial.teams["bs"].learner.read_weights()
    assert {frame.sum_rate for frame in play(trial, 0)} == {0}
    assert learned(trial) == ([], [])
    assert all(map(np.array_equal, before, trial.teams["bs"].learner.read_weights(), strict=True))


def test_data_flows_only_where_device_and_user_both_heard_the_decision():
    keys = {"topology.users": 1}
    _, frames = play_cut("random", keys, "bs", "device1", {2})
    assert [sorted(frame.served) for frame in frames[1:4]] == [[0, 1, 2], [0, 2], [0, 1, 2]]
    assert frames[2].notes == {"device1": "knows of no user to reflect to"}
    _, frames = play_cut("random", keys, "bs", "user0", {2})
    assert [len(frame.served) for frame in frames[1:4]] == [3, 0, 3]


def test_a_device_whose_attach_is_lost_interferes_uncancelled():
    keys = ON_DEVICES | {"topology.users": 1, "topology.devices": 2}
    frame = play_cut("distributed", keys, "device1", "user0", {2})[1][2]
    wanted, stray = frame.snr[:, 0]
    assert frame.served == {0: (0, pytest.approx(math.log2(1 + wanted / (1 + stray)) / 50))}


def test_a_device_that_missed_the_weights_asks_again():
    _, frames = play_cut("distributed", ON_DEVICES, "bs", "device2", {0, 1})
    assert [2 in frame.served for frame in frames[:4]] == [False, False, True, True]
    assert [len(frame.of_kind("join")) for frame in frames[:4]] == [3, 1, 1, 0]


@pytest.mark.parametrize("scheme, keys", [*LEARNERS, ("optimal", {})])
@pytest.mark.parametrize("node", ["bs", "user0", "device0"])
def test_service_returns_after_an_outage(scheme, keys, node):
    outage = {"node": node, "start_superframe": 2, "superframes": 8}
    keys = keys | {"topology.users": 1, "control.outages": [outage]}
    served = [len(frame.served) for frame in play(trial_of(scheme, keys))]
    assert served == [3] * 2 + [2 if node == "device0" else 0] * 8 + [3] * 2


@pytest.mark.parametrize("scheme, keys", [*LEARNERS[1:], ("optimal", {}), ("random", {})])
def test_devices_join_and_leave(scheme, keys):
    steps = {"evaluation.devices_on": [[0, 2], [5, 4], [10, 0], [25, 3]]}
    frames = play(trial_of(scheme, keys | CHANGING | steps))
    counts = [2] * 5 + [4] * 5 + [0] * 15 + [3] * 5
    assert [sorted(frame.served) for frame in frames] == [list(range(n)) for n in counts]
    assert sorted(line[0] for line in frames[5].of_kind("join")) == ["device2", "device3"]


def test_the_base_station_drops_a_device_once_enough_reports_lack_it():
    keys = {"evaluation.devices_on": [[4, 3]], "control.leave_after_superframes": 2}
    frames = play(trial_of("distributed", CHANGING | keys))
    assert [frame.sent[0][-1][3] != -1 for frame in frames] == [True] * 6 + [False] * 24


def test_training_counts_its_steps_across_episodes():
    trial = trial_of("distributed", CHANGING | {"training.devices_on": [[0, 2], [25, 4]]})
    served = [len(frame.served) for episode in range(3) for frame in play(trial, episode)]
    assert served == [2] * 25 + [4] * 35
    assert len(learned(trial)[0]) == sum(served)

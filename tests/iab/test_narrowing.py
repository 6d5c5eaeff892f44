"""In a large network, a UE's updates and choices leave out the SBSs that it does not hear."""

import numpy as np
import pytest
import torch

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.learning import narrowing, operations

WIDE = {"topology.ues": 14, "topology.sbs": 70, "topology.radius_m": 700, "schemes": ["maddqn"]}
WIDE |= {"training.engine": "batched", "training.episodes": 3, "training.minibatch": 32}
WIDE |= {"training.superframes_per_episode": 40, "training.updates_per_episode": 3}
WIDE |= {"training.target_every_episodes": 1, "training.epsilon_end": 1.0}


def trained(keys):
    trial = Plan(iabsim.load({}, WIDE | keys)).new_trial("maddqn")
    errors = [trial.train(episode, None)["td_error"] for episode in range(3)]
    return errors, trial.state(to_resume=True)


@pytest.mark.parametrize(
    "keys", [{}, {"training.optimizer": "rmsprop", "training.hidden": [6, 5]}], ids=str
)
def test_that_gives_the_weights_of_the_whole_network(keys, monkeypatch):
    # Otherwise a gradient that is 0 but for rounding would be scaled up to a whole step.
    monkeypatch.setattr("iabsim.learning.optimizers.EPSILON", 1e-2)
    widths, narrowed = [], narrowing.NarrowingLearner._narrowed
    monkeypatch.setattr(
        narrowing.NarrowingLearner,
        "_narrowed",
        lambda *given: widths.append(given[2].shape[1]) or narrowed(*given),
    )
    errors, state = trained(keys)
    assert 2 < max(widths) < 30

    monkeypatch.setattr(narrowing, "LEAST_SPARED_OPTIONS", 70)
    whole_errors, whole_state = trained(keys)
    assert errors == pytest.approx(whole_errors, rel=1e-4)
    for name, values in whole_state.items():
        np.testing.assert_allclose(state[name], values, 1e-3, 1e-5, err_msg=name)


def test_nothing_is_left_out_where_an_outage_is_an_input_too(monkeypatch):
    _, state = trained({"training.inputs": "paper"})
    monkeypatch.setattr(narrowing, "LEAST_SPARED_OPTIONS", 70)
    _, whole_state = trained({"training.inputs": "paper"})
    np.testing.assert_equal(state, whole_state)


@pytest.mark.parametrize(
    ("keys", "is_sparse"),
    [({}, True), ({"training.hidden": [6, 5, 7]}, True), ({"training.inputs": "paper"}, False)],
    ids=str,
)
def test_choosing_among_the_cells_heard_gives_the_highest_q_value(keys, is_sparse, monkeypatch):
    monkeypatch.setattr(narrowing, "LEAST_SPARSE_LINKS", 0)
    team = Plan(iabsim.load({}, WIDE | keys)).new_trial("maddqn").teams["ue"]
    learner, rng = team.learner, np.random.default_rng(0)
    for _ in range(3):
        for layer, weight in enumerate(learner.read_weights()):
            learner.write_weight(layer, rng.normal(0, 0.5, weight.shape).astype(np.float32))
        for _ in range(10):
            links = rng.choice(3, (14, 1, 70), p=[0.94, 0.04, 0.02]).astype(np.uint8)
            links[[0, 5, 13]] = 0  # these UEs hear no cell at all
            scalars = rng.random((14, 1, 5), np.float32)
            whole = learner.best_actions(team.game.encode(links, scalars))
            np.testing.assert_equal(team.policy(links, scalars), whole)
    assert bool(learner._chooser) == is_sparse


def test_the_first_of_the_highest_is_found_in_either_layout():
    values = np.random.default_rng(0).integers(-3, 3, (4, 50, 9)).astype(np.float32)
    by_entry = torch.from_numpy(values).mT.contiguous().mT
    np.testing.assert_equal(operations.highest(by_entry).numpy(), values.argmax(-1))

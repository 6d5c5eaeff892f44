"""In a large network, a UE's updates leave out the SBSs that it has never heard."""

import numpy as np
import pytest

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.learning import narrowing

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

"""One observation at a time is worked out in NumPy, and many in PyTorch. They must agree."""

import numpy as np
import pytest

from iabsim.learning.dqn import Learner
from iabsim.learning.networks import DenseNetwork, ScoringNetwork
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings
from iabsim.learning.steady import SteadyNetwork

AGENTS, ROWS, FEATURES, OPTIONS = 3, 30, 5, 4
NETWORKS = {
    "dense": (DenseNetwork(FEATURES, [6, 7], OPTIONS), [FEATURES]),
    "steady": (SteadyNetwork(FEATURES, [6], OPTIONS, 3, np.arange(9) / 5), [FEATURES]),
    "scoring": (ScoringNetwork(FEATURES, [6], OPTIONS, 2, 0.5), [OPTIONS, FEATURES]),
}


@pytest.mark.parametrize(("network", "shape"), NETWORKS.values(), ids=NETWORKS)
def test_each_choice_alone_is_the_choice_among_many_as_the_weights_change(network, shape):
    rng = np.random.default_rng(0)
    settings = LearnerSettings("adam", 0.9, 8, True)
    learner = Learner(network, None, Replay(ROWS), settings, [rng] * AGENTS)
    features = rng.standard_normal((AGENTS, ROWS, *shape), np.float32)
    categories = rng.integers(3, size=(AGENTS, ROWS, OPTIONS))
    for _ in range(3):
        for layer, values in enumerate(learner.read_weights()):
            learner.write_weight(layer, rng.normal(0, 0.7, values.shape).astype(np.float32))
        alone = [
            learner.best_actions(Inputs(features[:, [row]], categories[:, [row]]))
            for row in range(ROWS)
        ]
        together = learner.best_actions(Inputs(features, categories))
        assert len(set(together.flat)) > 2
        np.testing.assert_array_equal(np.hstack(alone), together)

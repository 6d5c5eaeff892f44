"""The stacked learner against one plain torch module and optimiser for each agent."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from iabsim.learning import dqn
from iabsim.learning.dqn import Learner
from iabsim.learning.networks import DenseNetwork, FactoredNetwork
from iabsim.learning.replay import Replay
from iabsim.learning.settings import Inputs, LearnerSettings

AGENTS, ROWS, FEATURES, OPTIONS, LEVELS, MINIBATCH = 3, 25, 4, 3, 2, 8
ACTIONS = OPTIONS * LEVELS
EVERYONE = [True] * AGENTS
NETWORKS = {
    "dense": lambda: DenseNetwork(FEATURES, [7, 5], ACTIONS),
    "factored": lambda: FactoredNetwork(
        FEATURES, [7], OPTIONS, np.random.default_rng(0).random((3, LEVELS, 4))
    ),
}
every_network = pytest.mark.parametrize("network", NETWORKS)
every_optimizer = pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])


def encode(rows):
    return Inputs(rows["features"], rows["categories"])


def experience():
    rng = np.random.default_rng(1)
    rows = {
        "features": rng.standard_normal((AGENTS, ROWS, FEATURES), np.float32),
        "categories": rng.integers(3, size=(AGENTS, ROWS, OPTIONS)),
        "action": rng.integers(ACTIONS, size=(AGENTS, ROWS)),
        "reward": rng.standard_normal((AGENTS, ROWS), np.float32),
    }
    rows["reward"][:, -1] = np.nan
    return rows


def learner_of(network, optimizer="adam", rows=None, double=True, centred=False):
    settings = LearnerSettings(optimizer, 0.9, MINIBATCH, double, centred=centred)
    rngs = [np.random.default_rng(agent) for agent in range(AGENTS)]
    learner = Learner(NETWORKS[network](), encode, Replay(ROWS), settings, rngs)
    learner.replay.add(rows or experience())
    return learner


def learn(learner, has_news=EVERYONE, seed=0):
    return learner.learn(has_news, 3, 0.01, np.random.default_rng(seed))


def all_q_values(learner):
    inputs = encode(experience())
    values = [learner.q_values(inputs, np.full((AGENTS, ROWS), a)) for a in range(ACTIONS)]
    return np.stack(values, -1)


def slice_of(learner, agent):
    state = learner.state(to_resume=True)
    return [values[agent].tolist() for name, values in state.items() if "replay" not in name]


def plain_module(weights, agent):
    layers = []
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        layer = torch.nn.Linear(*weight.shape[:0:-1])
        layer.load_state_dict(
            {"weight": torch.tensor(weight[agent]), "bias": torch.tensor(bias[agent, 0])}
        )
        layers += [layer, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


@every_optimizer
@pytest.mark.parametrize("double", [True, False])
def test_the_stacked_update_is_equation_32_under_torch_optim(optimizer, double, monkeypatch):
    learner, rows = learner_of("dense", optimizer, double=double), experience()
    modules = [plain_module(learner.read_weights(), agent) for agent in range(AGENTS)]
    targets = deepcopy(modules)
    kind = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}[optimizer]
    optimizers = [kind(module.parameters(), lr=0.01) for module in modules]
    rng = np.random.default_rng(2)

    for step in range(8):
        picks = rng.integers(ROWS - 1, size=(AGENTS, 1, MINIBATCH))
        monkeypatch.setattr(learner.replay, "draw", lambda _, picks=picks: picks)
        has_news = [True, step % 2 == 0, True]
        errors = learner.learn(has_news, 1, 0.01, rng)
        for agent in np.flatnonzero(has_news):
            own, now = {name: torch.tensor(rows[name][agent]) for name in rows}, picks[agent, 0]
            module, target, samples = modules[agent], targets[agent], range(MINIBATCH)
            with torch.no_grad():
                best = (module if double else target)(own["features"][now + 1]).argmax(1)
                goal = own["reward"][now] + 0.9 * target(own["features"][now + 1])[samples, best]
            loss = ((goal - module(own["features"][now])[samples, own["action"][now]]) ** 2).sum()
            optimizers[agent].zero_grad()
            loss.backward()
            optimizers[agent].step()
            assert errors[agent] == pytest.approx(loss.item() / MINIBATCH, rel=1e-3)
        if step == 4:
            learner.copy_to_target()
            targets = deepcopy(modules)

    for agent, module in enumerate(modules):
        for stacked, plain in zip(learner.read_weights(), module.parameters(), strict=True):
            np.testing.assert_allclose(
                stacked[agent].reshape(plain.shape), plain.detach(), atol=2e-5
            )


@every_network
@every_optimizer
@pytest.mark.parametrize("changed", ["weights", "replay"])
def test_one_agents_weights_or_replay_reach_no_other(network, optimizer, changed):
    rows = experience()
    if changed == "replay":
        rows["features"][1] *= 100
        rows["reward"][1, ::2] = np.nan
    usual, other = learner_of(network, optimizer), learner_of(network, optimizer, rows)
    if changed == "weights":
        for layer, values in enumerate(other.read_weights()):
            values[1] += 1
            other.write_weight(layer, values)
    for learner in (usual, other):
        learn(learner)
    differs = (all_q_values(usual) != all_q_values(other)).any((1, 2))
    assert differs.tolist() == [False, True, False]
    assert all(slice_of(usual, agent) == slice_of(other, agent) for agent in (0, 2))


@every_network
@every_optimizer
def test_an_agent_with_no_new_data_does_not_move(network, optimizer):
    learner = learner_of(network, optimizer)
    learn(learner)  # so that it has momentum
    before = [slice_of(learner, agent) for agent in range(AGENTS)]
    errors = learn(learner, [True, False, True])
    assert [slice_of(learner, agent) == before[agent] for agent in range(AGENTS)] == [0, 1, 0]
    assert np.isnan(errors).tolist() == [False, True, False]


@every_network
def test_the_best_action_has_the_highest_q_value_after_every_update(network):
    learner, inputs = learner_of(network), encode(experience())
    is_open = (inputs.categories > 0) | (inputs.categories == 0).all(-1, keepdims=True)
    for seed in range(3):
        learn(learner, seed=seed)
        values = all_q_values(learner)
        if network == "factored":
            values[~is_open.repeat(LEVELS, -1)] = -np.inf
        chosen = np.take_along_axis(values, learner.best_actions(inputs)[..., None], -1)[..., 0]
        heard = (inputs.categories > 0).any(-1)
        np.testing.assert_allclose(chosen[heard], values.max(-1)[heard], atol=1e-6)


@every_network
def test_agents_taken_one_at_a_time_learn_the_same(network, monkeypatch):
    together, apart = learner_of(network), learner_of(network)
    learn(together)
    monkeypatch.setattr(dqn, "CPU_CHUNK_VALUES", 1)
    learn(apart)
    np.testing.assert_allclose(all_q_values(apart), all_q_values(together), atol=1e-5)
    chosen_apart = apart.best_actions(encode(experience()))
    monkeypatch.undo()
    np.testing.assert_array_equal(chosen_apart, apart.best_actions(encode(experience())))


def test_a_centred_learner_learns_from_each_agents_rewards_less_their_mean():
    rows = experience()
    rows["reward"] += np.float32([[5], [-3], [40]])
    centred = learner_of("dense", rows=rows, centred=True)
    means = rows["reward"][:, :-1].mean(1, keepdims=True)
    plain = learner_of("dense", rows=rows | {"reward": rows["reward"] - means})
    np.testing.assert_allclose(learn(centred), learn(plain), rtol=1e-4)
    np.testing.assert_allclose(all_q_values(centred), all_q_values(plain), atol=1e-4)


@every_optimizer
def test_several_updates_are_single_ones_in_a_row_and_report_their_mean_error(
    optimizer, monkeypatch
):
    picks = np.random.default_rng(2).integers(ROWS - 1, size=(AGENTS, 3, MINIBATCH))

    def errors_on(learner, rows):
        monkeypatch.setattr(learner.replay, "draw", lambda _: rows)
        return learner.learn(EVERYONE, rows.shape[1], 0.01, np.random.default_rng(0))

    at_once, singly = learner_of("dense", optimizer), learner_of("dense", optimizer)
    errors = [errors_on(singly, picks[:, [update]]) for update in range(3)]
    np.testing.assert_allclose(errors_on(at_once, picks), np.mean(errors, 0), rtol=1e-5)
    np.testing.assert_array_equal(all_q_values(at_once), all_q_values(singly))


@every_network
@every_optimizer
def test_a_restored_learner_carries_on_exactly(network, optimizer):
    other_rows = {name: values[:, -3:] for name, values in experience().items()}
    learner, restored = learner_of(network, optimizer), learner_of(network, optimizer, other_rows)
    learn(learner)
    learner.copy_to_target()
    learn(learner, seed=2)
    restored.restore(learner.state(to_resume=True))
    for each in (learner, restored):
        learn(each, seed=1)
    np.testing.assert_array_equal(all_q_values(restored), all_q_values(learner))

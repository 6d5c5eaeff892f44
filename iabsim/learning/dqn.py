"""Deep Q-learning for a stack of agents. The arithmetic is batched; nothing passes between them."""

import gc
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch

from iabsim.arrays import Array, Arrays
from iabsim.learning.isolation import isolated
from iabsim.learning.networks import QNetwork, TensorInputs, Weights
from iabsim.learning.optimizers import Adam, RmsProp
from iabsim.learning.replay import Replay
from iabsim.learning.settings import CPU_CHUNK_VALUES, GPU_CHUNK_VALUES, Inputs, LearnerSettings

LARGE_LEARNER_VALUES = 2_000_000  # weights and replay rows, of all agents
# Once a block this large has been freed, glibc keeps smaller ones for reuse. Otherwise it gives
# each update's tensors back, and getting them again takes a fifth of the update's time.
REUSED_BLOCK_BYTES = 24 << 20

MOST_NUMPY_WEIGHTS = 50_000  # in one layer of one agent; larger ones gain from torch's threads
OF_THE_ACTION = ("action", "reward", "greedy", "refused")  # columns that no observation needs


class Learner:
    """Each agent's evaluation network, target network, optimiser state and replay memory.

    `encode` turns replay columns, or observations in the same form, into the network's inputs.
    `rngs` has a generator for each agent's first weights.
    """

    @isolated()
    def __init__(
        self,
        network: QNetwork,
        encode: Callable[[Arrays], Inputs],
        replay: Replay,
        settings: LearnerSettings,
        rngs: Sequence[np.random.Generator],
    ) -> None:
        np.empty(REUSED_BLOCK_BYTES, np.uint8)
        self.network = network
        self.replay = replay
        self.settings = settings
        self.agents = len(rngs)
        self._encode = encode
        self._converts = (settings.device, settings.dtype) != ("cpu", "float32")
        self.weights = [self._tensor(layer) for layer in self._first_weights(rngs)]
        self.target_weights = [weight.clone() for weight in self.weights]
        self._optimizer = (Adam if settings.optimizer == "adam" else RmsProp)(self.weights)
        self._note_new_weights()

    def _note_new_weights(self) -> None:
        self.weights = list(self.weights)
        is_small = max(weight[0].numel() for weight in self.weights) <= MOST_NUMPY_WEIGHTS
        in_numpy = is_small and self.network.chooses_in_numpy and not self._converts
        self._arrays = [weight.numpy() for weight in self.weights] if in_numpy else None

    def _first_weights(self, rngs: Sequence[np.random.Generator]) -> list[Array]:
        """Filled agent by agent, since the draws are twice the size of the weights."""
        stacks: list[Array] = []
        for agent, rng in enumerate(rngs):
            layers = self.network.initial_weights(rng)
            if not stacks:
                values_each = self.replay.capacity_rows + sum(layer.size for layer in layers)
                if self.agents * values_each > LARGE_LEARNER_VALUES:
                    gc.collect()  # a finished emulation's cycles may still hold the last learner
                stacks = [np.empty((self.agents, *layer.shape), np.float32) for layer in layers]
            for stack, layer in zip(stacks, layers, strict=True):
                stack[agent] = layer
        return stacks

    def best_actions(self, inputs: Inputs) -> Array:
        """The greedy action for each (agent, sample).

        A network may keep what it derives from a list of weights, so whatever changes the values
        also replaces the list.
        """
        if self._arrays and inputs.features.shape[1] == 1:
            return self.network.best_actions(self._arrays, inputs)  # type: ignore[arg-type, return-value]
        return self._best_in_torch(inputs)

    @isolated(inference=True)
    def _best_in_torch(self, inputs: Inputs) -> Array:
        tensors, samples = self._tensors(inputs), inputs.features.shape[1]
        if self._run_length(samples) >= self.agents:
            return self.network.best_actions(self.weights, tensors).numpy(force=True)
        actions = [
            self.network.best_actions(
                _slices(self.weights, run), TensorInputs(*_slices(tensors, run))
            )
            for run in self._runs([True] * self.agents, samples)
        ]
        return torch.cat(actions).cpu().numpy()

    @isolated()
    def q_values(self, inputs: Inputs, actions: Array) -> Array:
        values = self.network.q_values(self.weights, self._tensors(inputs), self._tensor(actions))
        return values.cpu().numpy()

    @isolated()
    def learn(
        self, has_news: Sequence[bool], updates: int, rate: float, rng: np.random.Generator
    ) -> Array:
        """Update the agents that have new data; return each one's mean squared TD error, or NaN."""
        rows = self._draw(rng.random((self.agents, updates, self.settings.minibatch)))
        errors = self._descend(has_news, rows, rate)
        self._note_new_weights()
        return errors

    def _descend(self, has_news: Sequence[bool], rows: Array, rate: float) -> Array:
        """`rows` are the minibatches, by (agent, update, sample)."""
        (_, updates, size), errors = rows.shape, np.full(self.agents, np.nan)
        for run in self._runs(has_news, size):
            # A constant changes no choice, and without it the Q-values spend training climbing.
            centres = self.replay.mean_rewards(run) if self.settings.centred else np.float32(0)
            losses = [self._update(run, rows[run, i], centres, rate) for i in range(updates)]
            errors[run] = torch.stack(losses).mean(0).cpu().numpy() / size
        return errors

    def _update(self, agents: slice, rows: Array, centres: Any, rate: float) -> torch.Tensor:
        """One gradient step on equation (32), for each of these agents from its own replay."""
        network, settings = self.network, self.settings
        now = self.replay.take(agents, rows)
        weights = _slices(self.weights, agents)
        target_weights = _slices(self.target_weights, agents)

        targets = self._tensor(now["reward"] - centres)
        if settings.discount:
            next_inputs = self._tensors(
                self._encode(self.replay.take(agents, rows + 1, OF_THE_ACTION))
            )
            chooser = weights if settings.double else target_weights
            next_actions = network.best_actions(chooser, next_inputs)
            next_values = network.q_values(target_weights, next_inputs, next_actions)
            targets = targets + settings.discount * next_values

        weights = [weight.detach().requires_grad_() for weight in weights]
        losses = self._losses(weights, self._tensors(self._encode(now)), now, targets)
        gradients = torch.autograd.grad(losses.sum(), weights, allow_unused=True)
        self._optimizer.step(agents, gradients, rate)
        return losses.detach()

    def _draw(self, uniforms: Array) -> Array:
        return self.replay.draw(uniforms)

    def _losses(
        self, weights: Weights, inputs: TensorInputs, rows: Arrays, targets: torch.Tensor
    ) -> torch.Tensor:
        values = self.network.q_values(weights, inputs, self._tensor(rows["action"]).long())
        return (targets - values).square().sum(1)

    def copy_to_target(self) -> None:
        for target, weight in zip(self.target_weights, self.weights, strict=True):
            target.copy_(weight)

    @isolated()
    def read_weights(self) -> list[Array]:
        return [weight.cpu().numpy().copy() for weight in self.weights]

    @isolated()
    def write_weight(self, layer: int, values: Array) -> None:
        """Overwrite one tensor of the evaluation networks."""
        self.weights[layer].copy_(self._tensor(values).view_as(self.weights[layer]))
        self._note_new_weights()

    @isolated()
    def state(self, to_resume: bool) -> Arrays:
        """The evaluation networks, and with `to_resume`, all else that training needs."""
        groups = self._tensor_groups() if to_resume else {"weights": self.weights}
        state = {
            f"{group}.{index}": tensor.cpu().numpy()
            for group, tensors in groups.items()
            for index, tensor in enumerate(tensors)
        }
        if to_resume:
            state |= {f"replay.{name}": values for name, values in self.replay.state().items()}
        return state

    @isolated()
    def restore(self, state: Arrays) -> None:
        groups, replay = self._tensor_groups(), {}
        for key, values in state.items():
            group, _, name = key.partition(".")
            if group == "replay":
                replay[name] = values
            elif group in groups:
                groups[group][int(name)].copy_(self._tensor(values))
        if replay:
            self.replay.restore(replay)
        self._note_new_weights()

    def _tensor_groups(self) -> dict[str, Weights]:
        return {
            "weights": self.weights,
            "target": self.target_weights,
            "optimizer": self._optimizer.tensors,
        }

    def _runs(self, chosen: Sequence[bool], samples: int) -> Iterator[slice]:
        """Cover the chosen agents with slices of a size that suits the device."""
        most, start = self._run_length(samples), 0
        for is_chosen, group in groupby(chosen):
            stop = start + len(list(group))
            if is_chosen:
                yield from (slice(i, min(i + most, stop)) for i in range(start, stop, most))
            start = stop

    def _run_length(self, samples: int) -> int:
        budget = CPU_CHUNK_VALUES if self.settings.device == "cpu" else GPU_CHUNK_VALUES
        return max(1, budget // (samples * self.network.widest))

    def _tensor(self, values: Array) -> torch.Tensor:
        tensor = torch.from_numpy(values)
        return tensor.to(self.settings.device) if self._converts else tensor

    def _tensors(self, inputs: Inputs) -> TensorInputs:
        features = self._tensor(inputs.features)
        if self._converts:
            features = features.to(getattr(torch, self.settings.dtype))
        categories = features if inputs.categories is None else self._tensor(inputs.categories)
        return TensorInputs(features, categories)


def _slices(tensors: Sequence[torch.Tensor], agents: slice) -> Weights:
    return [tensor[agents] for tensor in tensors]

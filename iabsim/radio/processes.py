"""Random processes in discrete time. The draws do not depend on how many are taken at once."""

import numpy as np

from iabsim.arrays import Bools, Floats


class HeldUniforms:
    """Uniform draws, each kept until a renewal. Without `initial`, the first step draws all."""

    def __init__(
        self,
        values: np.random.Generator,
        renewals: np.random.Generator,
        shape: tuple[int, ...],
        initial: Floats | None = None,
    ) -> None:
        self._values = values
        self._renewals = renewals
        self._shape = shape
        self._held = initial

    def take(self, renewal_probability: Floats) -> Floats:
        """The next steps' values. The argument has a row for each, broadcast to the shape."""
        draws = self._values.random((len(renewal_probability), *self._shape), np.float32)
        keep = self._renewals.random(draws.shape, np.float32) >= np.float32(renewal_probability)
        for values, is_kept in zip(draws, keep, strict=True):
            if self._held is not None:
                np.copyto(values, self._held, "same_kind", is_kept)
            self._held = values
        return draws


class GaussMarkov:
    """z(t) = rho z(t-1) + sqrt(1 - rho^2) w(t), with w standard normal.

    This is Gudmundson's shadowing when rho = exp(-distance moved / decorrelation distance), and
    each of the two parts of Rayleigh fading when rho is constant.
    """

    def __init__(self, rng: np.random.Generator, initial: Floats) -> None:
        self._rng = rng
        self._value = initial

    def take(self, rho: Floats) -> Floats:
        """The next steps' values. `rho` has a row for each, broadcast to the process's shape."""
        values = self._rng.standard_normal((len(rho), *self._value.shape))
        values *= np.sqrt(1 - rho**2)
        for value, memory in zip(values, np.broadcast_to(rho, values.shape).copy(), strict=True):
            memory *= self._value
            value += memory
            self._value = value
        return values


class OnOff:
    """Two-state Markov chains with exponential on and off times, started in their steady state."""

    def __init__(
        self, rng: np.random.Generator, count: int, mean_on_steps: float, mean_off_steps: float
    ) -> None:
        self._rng = rng
        self._on_share = mean_on_steps / (mean_on_steps + mean_off_steps)
        self._memory = np.exp(-1 / mean_on_steps - 1 / mean_off_steps)
        self._is_on = rng.random(count) < self._on_share

    def take(self, steps: int) -> Bools:
        states = np.empty((steps, len(self._is_on)), bool)
        for step, uniforms in enumerate(self._rng.random(states.shape)):
            chance = self._on_share + (self._is_on - self._on_share) * self._memory
            states[step] = self._is_on = uniforms < chance
        return states

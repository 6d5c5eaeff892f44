"""What stays fixed through one stage: the nodes, their places, and the links' statistics."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.kernel.settings import Role, Roster
from iabsim.kernel.streams import stream
from iabsim.radio.geometry import distances_m
from iabsim.radio.pathloss import close_in_loss_db
from iabsim.radio.processes import GaussMarkov
from iabsim.radio.units import from_db, to_db
from iabsim.symbiotic.scenario import Scenario
from iabsim.system.outages import Outages
from iabsim.system.stages import TRAINING

STRETCH_LINKS = 20_000  # fading is drawn in stretches of about this many values
MAX_SNR_DB = 200  # far beyond any real link, and well within what a message's 32-bit floats hold


class Deployment:
    def __init__(self, scenario: Scenario, stage: str) -> None:
        self.scenario = scenario = scenario.in_stage(stage)
        self.stage = stage
        self.user_xy_m = self._places("users")
        self.device_xy_m = self._places("devices")
        self.users, self.devices = len(self.user_xy_m), len(self.device_xy_m)
        self.roster = Roster(
            Role("bs", numbered=False),
            Role("user", self.users, terminal=True),
            Role("device", self.devices, terminal=True),
        )
        own = scenario.training if stage == TRAINING else scenario.evaluation
        self.steps = [[-1, self.devices], *own.devices_on]
        self.superframes = scenario.superframes(stage)
        self.outages = Outages(scenario.control.outages, self.roster)
        if (snr_db := to_db(self.mean_snr().max())) > MAX_SNR_DB:
            raise UsageError(
                f"The strongest link has an SNR of {snr_db:.0f} dB, and the limit is {MAX_SNR_DB}. "
                "Lower channel.power_dbm or channel.antenna_gain_db, or raise channel.noise_dbm."
            )

    def _places(self, role: str) -> Floats:
        """The given places, or uniform random ones. A larger count only appends places."""
        topology = self.scenario.topology
        given = getattr(topology, role)
        if not isinstance(given, int):
            return np.array(given, float)
        rng = stream(self.scenario.seed, role)
        points = ((rng.random(2) - 0.5) * topology.side_m for _ in count())
        return np.array(list(islice((xy for xy in points if topology.allows(*xy)), given)))

    def devices_on(self, episode: int, superframe: int) -> int:
        """How many devices are switched on in that superframe. They are the first ones."""
        number = episode * self.superframes + superframe
        return self.steps[bisect_right(self.steps, [number, self.devices]) - 1][1]

    def mean_snr(self) -> Floats:
        """The mean of K p h / noise by (device, user), where h = alpha^2 |f|^2 |g|^2."""
        channel = self.scenario.channel
        ends_xy_m = np.vstack([np.zeros(2), self.user_xy_m])
        loss_db = close_in_loss_db(
            distances_m(self.device_xy_m, ends_xy_m), channel.frequency_ghz, channel.exponent
        )
        hops = from_db(2 * channel.antenna_gain_db - loss_db)
        budget = channel.spreading * from_db(channel.power_dbm - channel.noise_dbm)
        return budget * channel.reflection**2 * hops[:, :1] * hops[:, 1:]

    def fading(self, episode: int) -> Iterator[Floats]:
        """Stretches of unit-power fading by (superframe, device, hop, real or imaginary part).

        Hop 0 is f, from the base station; hop 1 + m is g, to user m.
        """
        rng = stream(self.scenario.seed, "fading", self.stage, episode)
        shape = (self.devices, 1 + self.users, 2)
        process = GaussMarkov(rng, rng.standard_normal(shape))
        stretch = max(1, STRETCH_LINKS // (self.devices * self.users))
        for start in range(0, self.superframes, stretch):
            steps = min(stretch, self.superframes - start)
            yield process.take(np.full((steps, 1, 1, 1), self.scenario.channel.rho)) / np.sqrt(2)

    def snr_draws(self, episode: int) -> Iterator[Floats]:
        """For each superframe, K p h / noise by (device, user); 0 for a device that is off."""
        mean_snr, superframes = self.mean_snr(), count()
        for stretch in self.fading(episode):
            power = np.square(stretch).sum(-1)
            for snr in mean_snr * power[..., :1] * power[..., 1:]:
                snr[self.devices_on(episode, next(superframes)) :] = 0
                yield snr

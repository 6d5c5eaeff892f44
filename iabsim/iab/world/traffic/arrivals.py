"""When each UE's files arrive. Nothing here depends on a scheme, so all meet the same files."""

import numpy as np

from iabsim.iab.world.deployment import Deployment
from iabsim.kernel.streams import stream

FILES_PER_DRAW = 5_000
MOST_SUPERFRAMES_PER_DRAW = 250


class Arrivals:
    """Draws when files arrive. Each stretch of superframes has a random stream of its own, so a
    lane of the batched engine can begin at any superframe and still meet the same files."""

    def __init__(self, deployment: Deployment, episode: int) -> None:
        scenario, ues = deployment.scenario, deployment.ue_count
        self._key = scenario.seed, "traffic", deployment.stage, episode
        self._superframe_ms = scenario.control.superframe_ms
        self._mean_files = scenario.traffic.files_per_ms(ues) * self._superframe_ms
        self._load_sums = scenario.traffic.loads_gbps(ues).cumsum()
        self._length = int(FILES_PER_DRAW / (self._mean_files + 1e-9))
        self._length = min(max(self._length, 1), MOST_SUPERFRAMES_PER_DRAW)
        self._stretch = -1

    def in_superframe(self, superframe: int) -> tuple[list[float], list[int]]:
        """The arrival time of each file, in order, and its UE. It includes the files of UEs that
        are off."""
        stretch, place = divmod(superframe, self._length)
        if stretch != self._stretch:
            self._draw(stretch)
        span = slice(self._edges[place], self._edges[place + 1])
        return self._times_ms[span], self._ues[span]

    def _draw(self, stretch: int) -> None:
        """One Poisson process for all, in which each file picks its UE by the UEs' loads."""
        rng, first = stream(*self._key, stretch), stretch * self._length
        count = rng.poisson(self._mean_files * self._length)
        times_ms = (first + self._length * np.sort(rng.random(count))) * self._superframe_ms
        ues = self._load_sums.searchsorted(rng.random(count) * self._load_sums[-1], "right")
        starts_ms = (first + np.arange(self._length)) * self._superframe_ms
        self._edges: list[int] = [*times_ms.searchsorted(starts_ms).tolist(), count]
        self._stretch, self._times_ms, self._ues = stretch, times_ms.tolist(), ues.tolist()

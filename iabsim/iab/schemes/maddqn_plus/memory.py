"""What a UE of `maddqn-plus` remembers of the cells, and the observation that it makes of that.

Nothing in an observation names a cell or a place, so what a UE learns holds in other networks.
"""

import numpy as np

from iabsim.arrays import Floats, Ints
from iabsim.iab import messages as m
from iabsim.iab.nodes.network import Network
from iabsim.iab.rules import NO_CELL
from iabsim.iab.world.efficiency import BITS_PER_DB
from iabsim.radio.units import from_db, to_db

CANDIDATES = 4  # how many of its strongest cells a UE scores; one more option is to sit out
FEATURES = 6  # of each candidate, a byte each
PERIOD = 10  # superframes between broadcasts
MEMORY = 3  # broadcasts in a UE's moving averages
STEPS = 8  # efficiencies are broadcast in eighths of a bit/s/Hz
TOP = 16.0  # bit/s/Hz: about the most that a link carries
LINK_BYTES = 600  # the bytes that the memory and its arithmetic take, for each UE and SBS


def in_steps(network: Network, alone_gbps: Floats) -> Ints:
    """Rates as the message `cell-history` carries them: efficiencies in eighths of a bit/s/Hz."""
    return np.minimum(np.ceil(alone_gbps * (STEPS / network.access_ghz)), 255).astype(np.uint8)


class CellMemory:
    """What each UE has measured and heard. Axes begin (lane, UE), and no UE's row reads another.

    Both engines use it, so they cannot differ in what a UE makes of its messages.
    """

    def __init__(self, network: Network, lanes: int) -> None:
        self._network = network
        ues, links = (lanes, network.ue_count), (lanes, network.ue_count, network.sbs_count)
        # The UE writes these: its measurement, the cells that answered it, and the broadcasts.
        self.sinr: Floats = np.zeros(links, np.float32)
        self.asked = np.full((*ues, PERIOD), NO_CELL)
        self.histories = np.zeros((*links, PERIOD, 3), np.uint8)
        self.new_snr_db = np.full(links, np.nan, np.float32)  # NaN if the broadcast was missed
        self.new_price_gbps = np.full(ues, np.nan, np.float32)

        self.cells = np.zeros((*ues, CANDIDATES), np.intp)  # the SBS behind each candidate
        self._past_sinr = np.zeros((*links, PERIOD), np.float32)
        # Moving averages, each followed by the number of broadcasts in it.
        self._of_cells, self._price = np.zeros((*links, 5)), np.zeros((*ues, 2))
        self._first_links = network.sbs_count * np.arange(np.prod(ues)).reshape(*ues, 1)

    def observe(self, superframe: int) -> Ints:
        """Observations by (lane, UE). A candidate in outage has 0 as its first feature."""
        if superframe % PERIOD == 0:
            self._digest()
        self._past_sinr[..., superframe % PERIOD] = self.sinr
        network, strongest = self._network, np.argsort(-self.sinr, kind="stable")[..., :CANDIDATES]
        self.cells[..., : strongest.shape[-1]] = strongest
        links = self._first_links + strongest
        own = network.efficiency.at(self.sinr.take(links))
        busy, crowd, rival, snr_db, reports = self._of_cells.reshape(-1, 5).T[:, links]
        # By how many bit/s/Hz the cell's backhaul beats the price: from -8 to 2 is what matters.
        price = self._price[..., :1] * network.blocks / network.backhaul_ghz
        margin, is_known = (
            network.efficiency.from_shannon(snr_db * BITS_PER_DB) - price,
            reports > 0,
        )
        features = [own / TOP, busy, crowd, rival / TOP, is_known, is_known * (margin + 8) / 10]
        scaled = np.stack(features, axis=-1).clip(0, 1)
        observation = np.zeros((*self.cells.shape, FEATURES), np.uint8)
        observation[..., : own.shape[-1], :] = np.ceil(255 * scaled)
        return observation.reshape(*own.shape[:2], -1)

    def _digest(self) -> None:
        """Add the latest broadcasts to the averages.

        A UE first takes itself out of each history, or it would avoid a cell that only it keeps
        busy.
        """
        was_there = self.asked[..., None, :] == np.arange(self._network.sbs_count)[:, None]
        askers, best, second = np.moveaxis(self.histories, -1, 0).astype(np.float32, order="C")
        others = np.maximum(askers - was_there, 0)
        told_sinr: Floats = self._past_sinr
        if self._network.measurements == "nr":
            told_sinr = from_db(m.NR_SINR.rounded(to_db(told_sinr)))
        own = self._network.efficiency.at(told_sinr)
        was_best = was_there & (STEPS * own + 1.5 > best)  # 1.5 allows for rounding
        samples = [others > 0, others / (others + 1), np.where(was_best, second, best) / STEPS]
        _average(self._of_cells, *(sample.mean(-1) for sample in samples), self.new_snr_db)
        _average(self._price, self.new_price_gbps)
        self.asked[:], self.new_snr_db[:], self.new_price_gbps[:] = NO_CELL, np.nan, np.nan


def _average(memory: Floats, *news: Floats) -> None:
    """Update a mean, which moves after MEMORY samples. Skip where the last of `news` is NaN."""
    means, counts, is_heard = memory[..., :-1], memory[..., -1:], ~np.isnan(news[-1])[..., None]
    np.minimum(counts + is_heard, MEMORY, out=counts)
    means += np.where(is_heard, np.stack(news, axis=-1) - means, 0) / np.maximum(counts, 1)

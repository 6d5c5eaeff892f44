"""An upper bound on throughput, from the backhaul as a continuous resource."""

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.rates import TINY_SHARE, band_efficiency


def share_to_carry(efficiency_wanted: Floats, backhaul_snr: Floats, steps: int) -> Floats:
    """The share s of the band, at most 1, with s log2(1 + snr / s) = `efficiency_wanted`.

    Newton's method on log s, which converges from s = 1 since the left side is concave in it.
    """
    share = np.ones(np.broadcast_shapes(efficiency_wanted.shape, backhaul_snr.shape))
    log_wanted = np.log(np.maximum(efficiency_wanted, TINY_SHARE) * np.log(2))
    for _ in range(steps):
        snr = backhaul_snr / share
        nats = np.log1p(snr)
        slope = np.maximum(1 - snr / ((1 + snr) * nats), 1e-3)
        step = (log_wanted - np.log(share * nats)) / slope
        share = np.clip(share * np.exp(np.clip(step, -20, 20)), TINY_SHARE, 1)
    return share


def water_fill(useful_share: Floats, backhaul_snr: Floats) -> Floats:
    """The best shares of the band along the last axis.

    Cells have the same marginal rate when they have the same SNR, so shares are in proportion to
    `backhaul_snr`, each up to what its cell can use.
    """
    order = np.argsort(useful_share / backhaul_snr, axis=-1)
    useful, snr = (np.take_along_axis(a, order, -1) for a in (useful_share, backhaul_snr))
    left_share = 1 - (useful.cumsum(-1) - useful)
    level = (left_share / snr[..., ::-1].cumsum(-1)[..., ::-1]).max(-1, keepdims=True)
    return np.minimum(useful_share, level * backhaul_snr)


def bound_gbps(deployment: Deployment, draws: Draws) -> Floats:
    """For each superframe, a throughput that no scheme served by SBSs can exceed.

    Under TDMA a cell carries at most its best UE's access rate. The bound lets every cell have its
    best UE, even the same one, and splits the backhaul band in any fractions.
    """
    best_sinr = (draws.sinr if draws.stray is None else draws.snr).max(1).astype(float)
    access_gbps = deployment.scenario.access.bandwidth_ghz * np.log2(1 + best_sinr)
    useful_share = share_to_carry(
        access_gbps / deployment.scenario.backhaul.bandwidth_ghz, draws.backhaul_snr, steps=12
    )
    share = water_fill(useful_share, draws.backhaul_snr)
    backhaul_gbps = (
        deployment.scenario.backhaul.bandwidth_ghz
        * share
        * band_efficiency(draws.backhaul_snr, share)
    )
    return np.minimum(access_gbps, backhaul_gbps).sum(-1) * draws.station_is_on[:, deployment.mbs]

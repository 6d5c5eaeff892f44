"""An upper bound on throughput, from the backhaul as a continuous resource."""

import numpy as np

from iabsim.arrays import Bools, Floats
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.efficiency import Efficiency
from iabsim.iab.world.relaying import NO_SNR, TINY_SHARE

SETTLED = 1e-7  # after a step of Newton's that is so small, the next would be about its square
FIRST_CHILDREN_APART = 128  # see _most_fed_gbps


def share_to_carry(
    law: Efficiency, efficiency_wanted: Floats, backhaul_snr: Floats, steps: int
) -> Floats:
    """The share s of the band, at most 1, that carries `efficiency_wanted` times the whole band.

    Without the cap, it is Newton's method on log s, which converges from s = 1 since
    s log2(1 + snr / s) is concave in it.
    """
    share = np.ones(np.broadcast_shapes(efficiency_wanted.shape, backhaul_snr.shape))
    log_wanted = np.log(np.maximum(efficiency_wanted / law.factor, TINY_SHARE) * np.log(2))
    for _ in range(steps):
        snr = backhaul_snr / share
        nats = np.log1p(snr)
        slope = np.maximum(1 - snr / ((1 + snr) * nats), 1e-3)
        step = (log_wanted - np.log(share * nats)) / slope
        share, before = np.clip(share * np.exp(np.clip(step, -20, 20)), TINY_SHARE, 1), share
        if (abs(share - before) < SETTLED * share).all():
            break
    return np.clip(efficiency_wanted / law.most, share, 1)


def water_fill(useful_share: Floats, backhaul_snr: Floats) -> Floats:
    """The best shares of the band along the last axis.

    Cells have the same marginal rate when they have the same SNR, so shares are in proportion to
    `backhaul_snr`, each up to what its cell can use. A factor and a cap leave that true.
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
    best_sinr = draws.best_by_cell(draws.sinr if draws.stray is None else draws.snr).astype(float)
    access_gbps = deployment.scenario.access.bandwidth_ghz * deployment.efficiency.at(best_sinr)
    if draws.mesh:
        return _over_any_trees(deployment, draws.mesh.snr, access_gbps)
    fed_gbps = _most_fed_gbps(deployment, draws.backhaul_snr, access_gbps)
    return fed_gbps * draws.station_is_on[:, deployment.mbs]


def _most_fed_gbps(deployment: Deployment, snr: Floats, useful_gbps: Floats) -> Floats:
    """The most that one station can send to its children, if each can use only `useful_gbps`.

    The children are along the last axis. Of many children, only the few that can use least for
    their SNR get all that they can use. The others end with equal SNRs in their shares, and so
    carry together what one child with the sum of their SNRs would. That spares most of the work.
    """
    if (apart := FIRST_CHILDREN_APART) < snr.shape[-1]:
        order = np.argsort(useful_gbps / snr, axis=-1)
        snr, useful_gbps = (np.take_along_axis(a, order, -1) for a in (snr, useful_gbps))
    while apart < snr.shape[-1]:
        few = (np.add.reduceat(a, np.arange(apart + 1), -1) for a in (snr, useful_gbps))
        fed_gbps, is_sated = _fed_gbps(deployment, *few)
        if not is_sated[..., -2].any():  # then neither is any child in the sum that follows it
            return fed_gbps
        apart *= 4
    return _fed_gbps(deployment, snr, useful_gbps)[0]


def _fed_gbps(deployment: Deployment, snr: Floats, useful_gbps: Floats) -> tuple[Floats, Bools]:
    """The sum over the children, and whether each gets all the band that it can use."""
    law, bandwidth_ghz = deployment.efficiency, deployment.relaying.bandwidth_ghz
    useful_share = share_to_carry(law, useful_gbps / bandwidth_ghz, snr, steps=12)
    share = water_fill(useful_share, snr)
    gbps = np.minimum(useful_gbps, bandwidth_ghz * share * law.in_share(snr, share))
    return gbps.sum(-1), share == useful_share


def _over_any_trees(deployment: Deployment, snr: Floats, access_gbps: Floats) -> Floats:
    """The bound with relays or several donors. `snr` is by (superframe, receiver, sender).

    It also ignores interference, and lets every donor feed every SBS. A relay can use what its own
    UE takes, and what it could send to all the others if it had its whole band for that.
    """
    relaying, is_fed = deployment.relaying, ~deployment.relaying.is_donor()
    sbs, donors = np.flatnonzero(is_fed), list(relaying.donors)
    wired_gbps = np.delete(access_gbps, sbs, 1).sum(1)
    if not len(sbs):
        return wired_gbps
    useful_gbps = own_gbps = access_gbps[:, sbs]
    # Shares in proportion to the SNRs make the most of per-link power. If the links share their
    # station's power, it does best to send over its strongest link alone.
    combine = np.maximum if relaying.shares_power else np.add
    best_snr = combine.reduce(snr, 1, where=is_fed[:, None], initial=NO_SNR)
    most_sent_gbps = relaying.bandwidth_ghz * deployment.efficiency.at(best_snr)
    if relaying.max_hops > 1 and deployment.scenario.backhaul.routing != "direct":
        useful_gbps = own_gbps + most_sent_gbps[:, sbs]
    from_donors = np.maximum(snr[..., donors][:, sbs].swapaxes(1, 2), NO_SNR, order="C")
    fed_gbps = _most_fed_gbps(deployment, from_donors, useful_gbps[:, None])
    fed_gbps = np.minimum(fed_gbps, most_sent_gbps[:, donors]).sum(1)
    return wired_gbps + np.minimum(fed_gbps, own_gbps.sum(1))

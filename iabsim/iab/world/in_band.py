"""The interference that an in-band backhaul causes at the UEs."""

from typing import Any

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.links import Links
from iabsim.iab.world.relaying import mean_gain


def backhaul_at_ues(
    deployment: Deployment,
    draws: Draws,
    attached: tuple[Any, ...],
    links: Links,
    shares: Floats,
    tree: Any,
) -> Floats:
    """Relative to the noise, for each attached UE; `attached` has their superframes, UEs and cells.

    A link's beam counts by where the UE stands, and the UE's own at its mean gain. The links that
    touch its own cell are silent while it is served.
    """
    superframe, ue, cell = attached
    snr = draws.by_cell(draws.snr, (superframe, ue))
    if draws.mbs_snr is not None:
        snr = np.column_stack([snr, draws.mbs_snr[superframe, ue]])
    senders = np.broadcast_to(links.above[tree], snr.shape)  # by (UE, link)
    apart_m = draws.ue_xy_m[superframe, ue][:, None] - deployment.stations.xy_m[senders]
    toward_rad = np.arctan2(apart_m[..., 1], apart_m[..., 0])
    gains = deployment.relaying.lobe_gains(senders, links.beams_rad[tree], toward_rad)
    is_apart = (senders != cell[:, None]) & (np.arange(snr.shape[1]) != cell[:, None])
    ue_gain = mean_gain(*deployment.ue_antenna)
    return ue_gain * (np.take_along_axis(snr, senders, 1) * gains * shares[tree] * is_apart).sum(1)

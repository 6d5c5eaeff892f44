"""The vector that a policy sees, in both engines and once deployed, and the bounds of its parts."""

import numpy as np

from iabsim.arrays import Floats
from iabsim.iab.schemes.maddqn.agent import Observation, QueueObservation
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import LOS
from iabsim.radio.pathloss import close_in_loss_db
from iabsim.radio.units import from_db, noise_dbm

SHADOWING_SIGMAS = 10  # a normal draw exceeds this with a chance below 1e-23
ROUNDING_DB = 1  # so that a link without shadowing stays inside too
ROUNDING_SHARE = 1e-4  # and links at the cap, whose rates are added up as 32-bit floats


def observation_vector(seen: Observation | QueueObservation) -> Floats:
    """Return the array that `IabEnv` would show to a UE that has been told `seen`."""
    queue = [seen.queue_mb, seen.wait_ms] if isinstance(seen, QueueObservation) else []
    scalars = np.stack([seen.beta, seen.total_gbps, seen.own_gbps, *queue], -1)
    return np.concatenate([seen.link_states, scalars], -1, dtype=np.float32)


def highest_observation(deployment: Deployment, has_queue: bool) -> Floats:
    """An upper bound on each entry of an observation. It holds wherever the nodes stand, so that a
    policy's observation space fits other topologies too."""
    cell_gbps, band_gbps = _most_access_gbps(deployment), _most_backhaul_gbps(deployment)
    if not deployment.is_star:  # a donor's own UEs need no backhaul
        band_gbps = np.inf
    busy_cells = min(deployment.cell_count, deployment.ue_count)
    highest = Observation(
        link_states=[LOS] * deployment.cell_count,
        beta=1,
        total_gbps=min(busy_cells * cell_gbps, band_gbps),
        own_gbps=min(cell_gbps, band_gbps),
        episode=0,
        epsilon=0,
    )
    if not has_queue:
        return observation_vector(highest)
    scenario = deployment.scenario
    episode_ms = scenario.superframes(deployment.stage) * scenario.control.superframe_ms
    return observation_vector(QueueObservation(*highest, scenario.traffic.buffer_mb, episode_ms))


def _most_access_gbps(deployment: Deployment) -> float:
    """The most that one cell can carry: its UE stands at the SBS, and meets no interference."""
    scenario, model = deployment.scenario, deployment.link_model
    access, antennas = scenario.access, scenario.antennas
    stations, cells = deployment.stations, deployment.cells
    sent_dbm = (stations.power_dbm + stations.main_lobe_db)[cells].max() + antennas.ue_main_lobe_db
    loss_db = np.ravel(model.loss_db(np.zeros(1))) - SHADOWING_SIGMAS * np.array(model.shadowing_db)
    return _capacity_gbps(deployment, access.bandwidth_ghz, sent_dbm - loss_db.min())


def _most_backhaul_gbps(deployment: Deployment) -> float:
    """The most that the backhaul can carry. Each SBS is sent full power in its share of the band,
    so the sum is at most the rate of one link with all those powers together."""
    backhaul, antennas = deployment.scenario.backhaul, deployment.scenario.antennas
    sent_dbm = backhaul.mbs_power_dbm + antennas.mbs_main_lobe_db + antennas.sbs_main_lobe_db
    nearest_db = close_in_loss_db(np.zeros(1), backhaul.frequency_ghz, backhaul.exponent)[0]
    loss_db = nearest_db - SHADOWING_SIGMAS * backhaul.shadowing_db
    received_dbm = sent_dbm - loss_db + 10 * np.log10(deployment.sbs_count)
    return _capacity_gbps(deployment, backhaul.bandwidth_ghz, received_dbm)


def _capacity_gbps(deployment: Deployment, band_ghz: float, received_dbm: float) -> float:
    noise = noise_dbm(deployment.scenario.channel.noise_dbm_per_mhz, band_ghz)
    law = deployment.efficiency
    law = law._replace(most=law.most * (1 + ROUNDING_SHARE))
    return float(band_ghz * law.at(from_db(received_dbm + ROUNDING_DB - noise)))

"""No key is without effect. A new key is tried here without being listed."""

from functools import cache
from json import dumps, loads
from typing import Literal, get_args, get_origin

import pytest
from fault_simulation import trial_of
from support import deployment_of, episode_of, sized

import iabsim
from iabsim.iab.scenario.scenario import Scenario

SECTIONS = (
    "access",
    "backhaul",
    "routing",
    "antennas",
    "channel",
    "mobility",
    "activity",
    "control",
    "training",
)
# These change where and how safely the work is done, and must not change its results.
OF_THE_MACHINE = {"training.device", "training.threads", "training.checkpoint_every_s"}
OF_USERS_CODE = {"routing.options"}
OF_FILES = {"mobility.tracks_columns", "mobility.time_unit", "mobility.time_format"}
BASE = sized(6, 3, 130.0) | {
    "backhaul.bandwidth_ghz": 1.0,
    "control.superframe_ms": 100.0,
}
TRAINED = {
    "training.episodes": 4,
    "training.superframes_per_episode": 20,
    "training.engine": "batched",
    "training.dtype": "float32",
    "training.minibatch": 8,
    "training.updates_per_episode": 2,
    "training.target_every_episodes": 1,
    "training.learning_rate_decay_share": 0.8,
}
MOVING = {"mobility.model": "waypoint", "mobility.speed_m_s": 400.0}
TRACKED = {"mobility.model": "tracks", "mobility.tracks": [[[0.0, 9.0, 9.0], [1.0, 90.0, 9.0]]] * 6}
CHAIN = {"backhaul.routing": "fixed", "backhaul.parents": ["mbs", "sbs0", "sbs1"]}
RELAYED = {"backhaul.routing": "best-snr", "backhaul.mbs_power_dbm": 10.0}
OBSTRUCTED = {"backhaul.los_decay_m": 10.0}
PASSING = {"backhaul.blocked_fraction": 0.3, "backhaul.blocked_ms": 300.0}
FAILING = RELAYED | PASSING | {"backhaul.blockage_loss_db": 60.0, "routing.failure_ms": 200.0}
# What else must be set for a key to matter.
CONTEXTS = {
    "access.blocked_fraction": {"topology.buildings": [{"outline": [[9, 9], [19, 9], [9, 19]]}]},
    "backhaul.parents": CHAIN,
    "backhaul.max_hops": RELAYED,
    "backhaul.nlos_exponent": OBSTRUCTED,
    "backhaul.nlos_shadowing_db": OBSTRUCTED,
    "backhaul.blocked_ms": PASSING,
    "backhaul.blockage_loss_db": PASSING,
    "routing.min_snr_db": RELAYED,
    "routing.failure_ms": FAILING,
    "routing.hysteresis_db": RELAYED | {"channel.shadowing": "per-superframe"},
    "routing.refresh_ms": RELAYED | {"routing.refresh_ms": 600.0},
    "routing.donor_snr_db": RELAYED | {"backhaul.routing": "wired-first"},
    "antennas.mbs_side_lobe_db": {"access.mbs_serves": True},
    "antennas.mbs_beamwidth_deg": {"access.mbs_serves": True},
    "channel.blockage_hold_ms": {"channel.blockage": "markov"},
    "mobility.speed_m_s": MOVING,
    "mobility.pause_s": MOVING,
    "mobility.decorrelation_m": {"mobility.model": "waypoint"},
    "mobility.tracks": TRACKED,
    "activity.mean_on_s": {"activity.mean_off_s": 0.3, "activity.mean_on_s": 0.3},
    "control.loss_burst_ms": {"control.loss": 0.3},
    "control.preambles": {"control.access": "random"},
    "control.opportunity_ms": {"control.access": "random"},
    "control.backoff_ms": {"control.access": "random"},
    "control.retries": {"control.loss": 0.3},
    "training.sit_out_penalty": {"schemes": ["maddqn-plus"]},
    "training.network": {"training.block_price": False},
}
# Where halving the number, or another of the choices, will not do.
VALUES = {
    "access.max_ues_per_sbs": [1],
    "backhaul.routing": ["best-snr", "wired-first", "widest-path", "central"],
    "backhaul.parents": [["mbs", "sbs0", "sbs0"]],
    "backhaul.max_hops": [1],
    "backhaul.los_decay_m": [10.0],
    "backhaul.blockages": [[{"between": ["mbs", "sbs0"]}]],
    "routing.min_snr_db": [40.0],
    "routing.donor_snr_db": [40.0],
    "backhaul.max_blocks_per_ue": [7],
    "backhaul.floor_blocks": [40],
    "channel.blockage": ["markov", "static", "off"],
    "channel.max_efficiency": [7.4],
    "mobility.model": ["waypoint"],
    "mobility.decorrelation_m": [5.0],
    "mobility.tracks": [[[[0.0, 9.0, 9.0]]] * 6],
    "activity.mean_off_s": [60.0],
    "control.backoff_ms": [5.0],
    "control.outages": [[{"node": "sbs0"}]],
    "training.lanes": [1],
    "training.hidden": [[5]],
    "training.replay": [30],
    "training.target_every_episodes": [3],
    "training.dtype": ["bfloat16"],
}
KEYS = [
    f"{section}.{name}"
    for section in SECTIONS
    for name in Scenario.model_fields[section].annotation.model_fields
    if f"{section}.{name}" not in OF_THE_MACHINE | OF_USERS_CODE | OF_FILES
]


def other_values(key, keys):
    section_name, name = key.split(".")
    section = getattr(deployment_of(keys).scenario, section_name)
    value, declared = getattr(section, name), type(section).model_fields[name].annotation
    if key in VALUES:
        return VALUES[key]
    if get_origin(declared) is Literal:
        return [choice for choice in get_args(declared) if choice != value]
    if isinstance(value, bool):
        return [not value]
    return [type(value)(value / 2 if value else 0.5) or 2]


@cache
def outcome(keys_json):
    keys = loads(keys_json)
    if "training.episodes" not in keys:
        episodes = [episode_of(scheme, keys, 10) for scheme in ("maddqn", "matched")]
        return [(f.transmissions, f.figures) for episode in episodes for f in episode.superframes]
    scenario = iabsim.load({}, keys).scenario
    trial = trial_of(scenario.schemes[0], scenario)
    for episode in range(scenario.training.episodes):
        trial.train(episode, None)
    return [values.tobytes() for values in trial.state(False).values()]


@pytest.mark.parametrize("key", KEYS)
def test_the_key_has_an_effect(key):
    keys = BASE | (TRAINED if key.startswith("training.") else {}) | CONTEXTS.get(key, {})
    for value in other_values(key, keys):
        assert outcome(dumps(keys | {key: value})) != outcome(dumps(keys)), value

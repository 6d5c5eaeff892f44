"""For each key of the IAB system, the conditions under which it has any effect.

A key that is set but has no effect gets a remark rather than an error, so that one scenario can be
swept over the key that switches it on.
"""

from collections.abc import Sequence
from operator import attrgetter

from iabsim.iab.scenario.recipes import Training
from iabsim.iab.scenario.sections import PASSING_BLOCKAGES, STANDING_ROUTINGS
from iabsim.system.idle import SHARED_NEEDS, Condition, Needs, lists, messages_can_fail, set_in_vain
from iabsim.system.idle import no_effect as no_effect
from iabsim.system.sections import Scenario

WAYPOINT = Condition('mobility.model is "waypoint"', lambda s: s.mobility.model == "waypoint")
DECORRELATING = Condition(
    'mobility.model is not "static"',
    # Under TR 38.901 with changing states, any number also gives LOS and NLOS one shadowing.
    lambda s: (
        s.mobility.model != "static"
        or (s.channel.model != "paper" and s.channel.blockage_in_force not in ("static", "off"))
    ),
)
PER_LINK = Condition('channel.shadowing is "per-link"', lambda s: s.channel.shadowing == "per-link")
SHADOWED = Condition('channel.shadowing is not "off"', lambda s: s.channel.shadowing != "off")
MARKOV = Condition('channel.blockage is "markov"', lambda s: s.channel.blockage == "markov")
BLOCKED = Condition('channel.blockage is not "off"', lambda s: s.channel.blockage != "off")
BUILT_UP = Condition("topology.buildings is set", lambda s: bool(s.topology.buildings))
NOT_BUILT_UP = Condition("there are no topology.buildings", lambda s: not s.topology.buildings)
CAN_BE_NLOS = Condition(
    f"{BLOCKED.wording} (or {BUILT_UP.wording})", lambda s: BLOCKED.holds(s) or BUILT_UP.holds(s)
)
COMES_AND_GOES = Condition(
    'channel.blockage is "independent" or "markov"',
    lambda s: s.channel.blockage_in_force in PASSING_BLOCKAGES,
)
PAPER = Condition('channel.model is "paper"', lambda s: s.channel.model == "paper")
SWITCHING = Condition("activity.mean_off_s is above 0", lambda s: s.activity.mean_off_s > 0)
BATCHED = Condition('training.engine is "batched"', lambda s: s.training.engine == "batched")

RANDOM_TOPOLOGY = Condition(
    "nodes are placed at random, or links keep their shadowing or their states",
    lambda s: (
        isinstance(s.topology.sbs, int)
        or isinstance(s.topology.ues, int)
        or PER_LINK.holds(s)
        or (s.backhaul.los_decay_m is not None and NOT_BUILT_UP.holds(s))
        or (s.channel.blockage_in_force == "static" and (PAPER.holds(s) or NOT_BUILT_UP.holds(s)))
    ),
)

OBSTRUCTED = Condition(
    "backhaul.los_decay_m or topology.buildings is set",
    lambda s: s.backhaul.los_decay_m is not None or BUILT_UP.holds(s),
)
PASSING = Condition(
    "backhaul.blocked_fraction is above 0", lambda s: s.backhaul.blocked_fraction > 0
)
ANY_BLOCKAGE = Condition(
    f"{PASSING.wording}, or backhaul.blockages lists one",
    lambda s: PASSING.holds(s) or bool(s.backhaul.blockages),
)
OWN_BAND = Condition('backhaul.band is "out-of-band"', lambda s: s.backhaul.band == "out-of-band")
FIXED = Condition('backhaul.routing is "fixed"', lambda s: s.backhaul.routing == "fixed")
RELAYED = Condition('backhaul.routing is not "direct"', lambda s: s.backhaul.routing != "direct")
BY_MESSAGES = Condition(
    'backhaul.routing is neither "direct" nor "fixed"',
    lambda s: s.backhaul.routing not in STANDING_ROUTINGS,
)
WIRED_FIRST = Condition(
    'backhaul.routing is "wired-first"',
    lambda s: s.backhaul.routing == "wired-first" or ":" in s.backhaul.routing,
)
MBS_INTERFERES = Condition(
    "the MBS can interfere, as with relays, wired SBSs, an in-band backhaul or access.mbs_serves",
    lambda s: any((RELAYED.holds(s), s.topology.wired, s.access.mbs_serves, not OWN_BAND.holds(s))),
)

QUEUES = Condition('traffic.model is not "full-buffer"', lambda s: s.traffic.has_queues)
FILES = Condition('traffic.model is "files"', lambda s: s.traffic.model == "files")
TRACING = Condition('trace.record is not "off"', lambda s: s.trace.record != "off")

NEEDS: Needs = {
    **SHARED_NEEDS,
    **{f"traffic.{name}": [QUEUES] for name in ("rate_mbps", "buffer_mb", "hop_latency_ms")},
    "traffic.file_mb": [FILES],
    "traffic.slow_file_ms": [FILES, TRACING],
    "mobility.speed_m_s": [WAYPOINT],
    "mobility.pause_s": [WAYPOINT],
    "mobility.decorrelation_m": [DECORRELATING, PER_LINK],
    "activity.mean_on_s": [SWITCHING],
    "channel.blockage_hold_ms": [MARKOV],
    "access.los_exponent": [PAPER],
    "access.nlos_exponent": [PAPER, CAN_BE_NLOS],
    "access.los_shadowing_db": [PAPER, SHADOWED],
    "access.nlos_shadowing_db": [PAPER, SHADOWED, CAN_BE_NLOS],
    "access.los_decay_m": [PAPER, BLOCKED, NOT_BUILT_UP],
    "access.blocked_fraction": [BUILT_UP, COMES_AND_GOES],
    **{f"topology.{role}_height_m": [BUILT_UP] for role in ("mbs", "sbs", "ue")},
    "backhaul.los_decay_m": [NOT_BUILT_UP],
    "access.outage_decay_m": [PAPER, BLOCKED],
    "access.outage_offset": [PAPER, BLOCKED],
    "backhaul.shadowing_db": [SHADOWED],
    "backhaul.nlos_exponent": [OBSTRUCTED],
    "backhaul.nlos_shadowing_db": [OBSTRUCTED, SHADOWED],
    "backhaul.blocked_ms": [PASSING],
    "backhaul.blockage_loss_db": [ANY_BLOCKAGE],
    **{f"backhaul.{name}": [OWN_BAND] for name in ("frequency_ghz", "bandwidth_ghz", "power")},
    "backhaul.parents": [FIXED],
    "backhaul.max_hops": [RELAYED],
    **{
        f"routing.{name}": [BY_MESSAGES]
        for name in ("min_snr_db", "failure_ms", "hysteresis_db", "refresh_ms")
    },
    "routing.donor_snr_db": [WIRED_FIRST],
    "antennas.mbs_side_lobe_db": [MBS_INTERFERES],
    "antennas.mbs_beamwidth_deg": [MBS_INTERFERES],
    "training.lanes": [BATCHED],
    "training.topology": [RANDOM_TOPOLOGY],
}

LEARNER = lists("maddqn", "maddqn-plus")._replace(wording="schemes lists a scheme that learns")
PAPER_LEARNER = lists("maddqn")
LINK_LEARNER = Condition(
    f'{PAPER_LEARNER.wording}, or maddqn-plus has a network other than "auto"',
    lambda s: (
        PAPER_LEARNER.holds(s)
        or any(keys.get("network", "auto") != "auto" for keys in s.scheme.values())
        or (LEARNER.holds(s) and s.training.network != "auto")
    ),
)
MATCHING = lists("matched", "maddqn-plus")
BEYOND_THE_PAPER = lists("matched", "maddqn-plus", "joint", "max-weight")
SMALL_CELLS = Condition(
    "schemes lists more than mbs-only", lambda s: s.used_schemes != {"mbs-only"}
)
COUNTS_BLOCKS = Condition(
    "schemes lists more than sl, da, a3 and mbs-only, which share the band in fractions",
    lambda s: not s.used_schemes <= {"sl", "da", "a3", "mbs-only"},
)
HELD_TO_MAX_BLOCKS = Condition(
    f"{PAPER_LEARNER.wording}, or backhaul.limit_all_schemes holds a listed scheme to it",
    lambda s: (
        PAPER_LEARNER.holds(s)
        or (s.backhaul.limit_all_schemes and BEYOND_THE_PAPER.holds(s))
        or any(options.get("limit_to_l_max") for options in s.scheme.values())
    ),
)
FALLIBLE = messages_can_fail(lambda s: SWITCHING.holds(s) or s.mobility.model == "tracks")

BUILT_IN_NEEDS: Needs = {
    **{f"training.{name}": [LEARNER] for name in Training.model_fields},
    **{
        f"training.{name}": [LINK_LEARNER]
        for name in ("discount", "target_every_episodes", "inputs", "reward_baseline")
    },
    "training.selfishness": [PAPER_LEARNER],
    "training.block_price": [PAPER_LEARNER],
    "training.sit_out_penalty": [lists("maddqn-plus")],
    "trace.every_episodes": [LEARNER],
    "control.link_states": [PAPER_LEARNER],
    "control.measurements": [
        lists("hl", "sl", "matched", "maddqn-plus", "joint", "max-weight", "a3")
    ],
    "control.retries": [FALLIBLE],
    "backhaul.blocks": [COUNTS_BLOCKS],
    "backhaul.floor_blocks": [MATCHING],
    "backhaul.max_blocks_per_ue": [HELD_TO_MAX_BLOCKS],
    "backhaul.limit_all_schemes": [BEYOND_THE_PAPER],
    "access.max_ues_per_sbs": [SMALL_CELLS],
    "access.mbs_serves": [SMALL_CELLS],
    "topology.wired": [SMALL_CELLS],
    "topology.sbs_height_m": [SMALL_CELLS],
    **{
        f"backhaul.{name}": [SMALL_CELLS]
        for name in ("routing", "band", "power", "los_decay_m", "blocked_fraction", "blockages")
    },
    "mobility.handover_interruption_ms": [SMALL_CELLS],
}

# Loading clears each of these once it has applied it to the sites, so one that is left did nothing.
SITE_KEYS = {
    "topology.keep_sbs": "topology.sbs is a file or a list",
    "topology.keep_ues": "topology.ues is a file or a list",
    "topology.mbs_latitude_deg": "a file in degrees is read",
    "topology.mbs_longitude_deg": "a file in degrees is read",
    "topology.mbs_x_m": "a file in metres is read",
    "topology.mbs_y_m": "a file in metres is read",
    "topology.sbs_columns": "topology.sbs is a CSV file",
    "topology.ues_columns": "topology.ues is a CSV file",
    "topology.buildings_columns": "topology.buildings is a file",
    "topology.default_height_m": "a building has no height and no levels",
    "topology.level_height_m": "a building in a file has levels and no height",
    "mobility.tracks_columns": "mobility.tracks is a CSV file",
    "mobility.time_unit": "mobility.tracks is a CSV file",
    "mobility.time_format": "mobility.tracks is a CSV file",
}


def unapplied_site_keys(scenario: Scenario) -> dict[str, str]:
    """The keys about files that loading found no use for, each with the remark that says why."""
    left = (key for key in SITE_KEYS if attrgetter(key)(scenario) is not None)
    return {key: no_effect(key, SITE_KEYS[key]) for key in left}


def remarks_on_inert_keys(stages: Sequence[Scenario]) -> list[str]:
    """Remarks on the keys that have no effect, whichever schemes are listed."""
    return list(set_in_vain(NEEDS, stages).values())

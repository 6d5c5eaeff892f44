"""The scenario keys of the IAB system. The defaults are the paper's Table IV and Section V-A."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from iabsim.iab.scenario.recipes import Training
from iabsim.iab.scenario.traffic import Traffic
from iabsim.places.heights import DEFAULT_HEIGHT_M, LEVEL_HEIGHT_M, MAX_HEIGHT_M
from iabsim.places.projection import Area
from iabsim.places.source import MAX_POSITIONS
from iabsim.radio.mobility import MAX_SPEED_M_S
from iabsim.system import sections
from iabsim.system.sections import MAX_SUPERFRAMES, Decibels, Exponent, Point, Section, key, section
from iabsim.system.slips import AS_SHARE, LOST_MINUS, Slip, in_db, in_dbm, in_ghz, in_metres, unit

MAX_UES = 10_000
MAX_SBS = 5_000
MAX_BLOCKS = 100_000
MAX_LINKS = 10_000_000
MAX_COORDINATE_M = 1e7
MAX_HOPS = 32
STANDING_ROUTINGS = ("direct", "fixed")  # they send no messages
PASSING_BLOCKAGES = ("independent", "markov")  # under which a still link's state comes and goes
STREET_LEG_M = 20.0  # a low guess at how far a walker goes before a building turns it
PAPER_DECORRELATION_M = 10.0  # the paper's UEs stand still, so this is UMi's distance in LOS

Auto = Literal["auto"]
LinkStates = Literal["on-change", "packed", "local"]
FloorBlocks = Annotated[int, Field(ge=0, le=MAX_BLOCKS)] | Auto
Beamwidth = Annotated[float, Field(gt=0, le=360)]
Sigma = Annotated[float, Field(ge=0, le=30)]
Gigahertz = Annotated[float, Field(ge=1e-6, le=1000), in_ghz(1000)]
Power = Annotated[Decibels, in_dbm(90)]  # 90 dBm is a megawatt
Gain = Annotated[Decibels, in_db(80)]  # 80 dB is the gain of a radio telescope
# A receiver at 4 K has -133 dBm/MHz. Below -180, the user means to have no noise at all.
PER_HZ = Slip(-180, -150, "dBm per Hz", lambda dbm_per_hz: dbm_per_hz + 60)
NoiseDensity = Annotated[Decibels, unit("in dBm per MHz", PER_HZ, LOST_MINUS)]
# Exactly 1e-3 is allowed, since it is the way to ask for a state that never occurs.
PER_METRE = Slip(1e-3, 0.999, "the paper's rate per metre", lambda rate: 1 / rate)
Decay = Annotated[float, Field(ge=1e-3), unit("a distance in metres", PER_METRE)]
UeCount = Annotated[int, Field(ge=1, le=MAX_UES)]
SbsCount = Annotated[int, Field(ge=1, le=MAX_SBS)]
Blocks = Annotated[int, Field(ge=1, le=MAX_BLOCKS)]
Waypoint = Annotated[list[float], Field(min_length=3, max_length=3)]
Track = Annotated[list[Waypoint], Field(min_length=1, max_length=MAX_POSITIONS)]
Height = Annotated[float, Field(gt=0, le=MAX_HEIGHT_M)]
Ring = Annotated[list[Point], Field(min_length=3, max_length=MAX_POSITIONS)]
Column = Annotated[str, Field(min_length=1)] | Annotated[int, Field(ge=1)] | None


class Building(Section):
    outline: Ring
    courtyards: list[Ring] = Field([])
    height_m: Height | None = None


def _as_buildings(given: Any) -> Any:
    """Check a list by itself: in a union with a file name, errors would hide the wrong key."""
    return TypeAdapter(list[Building]).validate_python(given) if isinstance(given, list) else given


class SiteColumns(Section):
    """Each column is given by its heading, or by its number, counted from 1."""

    x: Column = None
    y: Column = None
    latitude: Column = None
    longitude: Column = None


class TrackColumns(SiteColumns):
    ue: Column = None
    time: Column = None
    date: Column = None


class BuildingColumns(Section):
    height_m: str | None = None
    height_ft: str | None = None
    levels: str | None = None


class Topology(Section):
    """Where the nodes stand. The MBS is the origin."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = key(
        None,
        "The seed of the nodes' positions, and of the random values that a link keeps for the "
        "whole run, such as its shadowing. By default it is the top-level `seed`.",
    )
    radius_m: Annotated[float, in_metres(1)] = key(
        200.0,
        "The radius of the disc around the MBS in which random nodes are placed uniformly. Sites "
        "in a file that lie outside the disc are left out.",
        ge=1,
        le=1e5,
    )
    sbs: SbsCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_SBS)] | str = key(
        20,
        "The SBSs: a number to place at random, a list of `[x, y]` in metres from the MBS, or the "
        "name of a CSV or GeoJSON file.",
    )
    ues: UeCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_UES)] | str = key(
        30,
        "The UEs: a number to place at random, a list of `[x, y]` in metres from the MBS, or the "
        "name of a CSV or GeoJSON file.",
    )
    wired: Annotated[int, Field(ge=0)] | list[Annotated[int, Field(ge=0)]] = key(
        0,
        "The SBSs that have fibre, and so are donors like the MBS. Give a list of their indices, "
        "or a number of SBSs, which are then chosen to lie far apart.",
    )
    mbs_latitude_deg: float | None = key(
        None, "The MBS's latitude. Files with positions in degrees need it.", ge=-90, le=90
    )
    mbs_longitude_deg: float | None = key(
        None, "The MBS's longitude. Files with positions in degrees need it.", ge=-180, le=180
    )
    mbs_x_m: float | None = key(
        None, "The MBS's x in the coordinates of files in metres. It is 0 if not given."
    )
    mbs_y_m: float | None = key(
        None, "The MBS's y in the coordinates of files in metres. It is 0 if not given."
    )
    keep_sbs: SbsCount | None = key(
        None, "Keep only this many of the SBS sites in a file or a list, chosen to lie far apart."
    )
    keep_ues: UeCount | None = key(
        None, "Keep only this many of the UE sites or tracks in a file or a list, chosen at random."
    )
    sbs_columns: SiteColumns | None = key(
        None,
        "Which columns of the SBSs' CSV file hold `x` and `y`, or `latitude` and `longitude`, as "
        'in `{x = "EAST", y = "NORTH"}`.',
    )
    ues_columns: SiteColumns | None = key(
        None, "Which columns of the UEs' CSV file hold the positions, as for `sbs_columns`."
    )
    buildings: Annotated[list[Building] | str, BeforeValidator(_as_buildings)] = key(
        [],
        "The buildings: the name of a GeoJSON file, or a list of tables that each have an "
        "`outline`, a `height_m` and any `courtyards`.",
    )
    buildings_columns: BuildingColumns | None = key(
        None,
        "Which properties in the buildings' file hold `height_m` or `height_ft`, and the number "
        "of `levels`.",
    )
    default_height_m: Height | None = key(
        None,
        "The height of a building for which neither a height nor levels are known. It is "
        f"{DEFAULT_HEIGHT_M:g} if not given.",
    )
    level_height_m: Height | None = key(
        None,
        "The height of one level, for a building that has levels but no height. It is "
        f"{LEVEL_HEIGHT_M:g} if not given.",
    )
    mbs_height_m: Height = key(
        25.0, "The height of the MBS's antenna above the ground. It counts only with buildings."
    )
    sbs_height_m: Height = key(
        10.0, "The height of each SBS's antenna above the ground. It counts only with buildings."
    )
    ue_height_m: Height = key(
        1.5, "The height of each UE's antenna above the ground. It counts only with buildings."
    )
    buildings_within_m: Annotated[float, Field(gt=0)] | None = key(
        None,
        "iabsim sets this when it leaves out a file's distant buildings: all buildings within "
        "this distance of the MBS were kept.",
    )
    origin_deg: Point | None = key(
        None, "iabsim sets this when it reads a file in degrees: the MBS's longitude and latitude."
    )
    origin_m: Annotated[list[float], Field(min_length=2, max_length=2)] | None = key(
        None,
        "iabsim sets this when it reads a file in metres: the MBS's x and y, if they were given.",
    )

    @model_validator(mode="after")
    def _check_mbs(self) -> Self:
        if (self.mbs_latitude_deg is None) != (self.mbs_longitude_deg is None):
            raise ValueError(
                "topology.mbs_latitude_deg and mbs_longitude_deg go together. Set both."
            )
        return self

    @property
    def typical_leg_m(self) -> float:
        """Roughly the distance between two random waypoints."""
        return min(self.radius_m, STREET_LEG_M) if self.buildings else self.radius_m

    def area(self) -> Area:
        centre_deg = centre_m = None
        if self.mbs_longitude_deg is not None and self.mbs_latitude_deg is not None:
            centre_deg = (self.mbs_longitude_deg, self.mbs_latitude_deg)
        if (self.mbs_x_m, self.mbs_y_m) != (None, None):
            centre_m = (self.mbs_x_m or 0.0, self.mbs_y_m or 0.0)
        return Area(self.radius_m, centre_deg, centre_m)


class Access(Section):
    """The links from SBSs to UEs."""

    max_ues_per_sbs: UeCount = key(
        20, "The most UEs that one SBS can serve at once (the paper's N_s)."
    )
    mbs_serves: bool = key(
        False, "Whether the MBS also serves UEs, as one more cell with its own power and antenna."
    )
    frequency_ghz: Gigahertz = key(28.0, "The carrier frequency of the access links.")
    bandwidth_ghz: Gigahertz = key(1.0, "The bandwidth of the access band (the paper's W_ac).")
    sbs_power_dbm: Power = key(30.0, "The transmit power of each SBS (the paper's P_S).")
    los_exponent: Exponent = key(2.1, "The path-loss exponent of a link with line of sight (LOS).")
    los_shadowing_db: Sigma = key(3.6, "The standard deviation of shadowing in LOS.")
    nlos_exponent: Exponent = key(
        3.4, "The path-loss exponent of a link without line of sight (NLOS)."
    )
    nlos_shadowing_db: Sigma = key(9.7, "The standard deviation of shadowing in NLOS.")
    los_decay_m: Decay = key(
        50.0,
        "A link of d metres that is not in outage is in LOS with the chance exp(-d / "
        "`los_decay_m`). This is 1 / a_los in equation (11).",
    )
    outage_decay_m: Decay = key(
        50.0,
        "A link of d metres is in outage with the chance 1 - exp(`outage_offset` - d / "
        "`outage_decay_m`), or 0 if that is negative. This is 1 / a_out in equation (13).",
    )
    outage_offset: float = key(
        1.8,
        "The offset in the chance of outage: see `outage_decay_m`. This is b_out in equation (13).",
    )
    blocked_fraction: Annotated[float, AS_SHARE] = key(
        0.1,
        "With buildings: the share of the time for which a passing obstacle blocks a link that no "
        "building obstructs.",
        ge=0,
        le=1,
    )


class Blockage(Section):
    between: list[str] = Field(
        description="The link's two stations, such as `mbs` and `sbs3`.", min_length=2, max_length=2
    )
    start_superframe: int = key(
        0, "The superframe in which the blockage begins, counted from 0 in each episode.", ge=0
    )
    superframes: int = key(
        MAX_SUPERFRAMES,
        "For how many superframes the link stays blocked. By default it never clears.",
        ge=1,
    )


class Backhaul(Section):
    """The links that bring data to the SBSs."""

    routing: str = key(
        "direct",
        "How each SBS gets its parent, the station that feeds it: `direct`, `fixed`, `best-snr`, "
        "`wired-first`, `widest-path`, `central`, or a routing of your own as `module:Name`.",
        min_length=1,
    )
    parents: list[str] = key(
        [],
        'Under the `fixed` routing, the name of each SBS\'s parent, as in `["mbs", "sbs0"]`. '
        "The entry of an SBS with fibre is not used.",
    )
    max_hops: int = key(
        4,
        "The most backhaul links between an SBS and its donor, which is a station with fibre.",
        ge=1,
        le=MAX_HOPS,
    )
    band: Literal["out-of-band", "in-band"] = key(
        "out-of-band",
        "Whether the backhaul has a band of its own. An `in-band` backhaul uses the access links' "
        "carrier and bandwidth, and its `power` is always `shared`.",
    )
    power: Literal["per-link", "shared"] = key(
        "per-link",
        "Under `per-link`, each link is sent with its station's whole power, as in equation (18). "
        "Under `shared`, a link's share of the band is also its share of the power.",
    )
    blocks: Blocks = key(
        300, "The number of equal blocks into which the backhaul band is cut (the paper's L)."
    )
    max_blocks_per_ue: Blocks | Auto = key(
        "auto",
        "The most blocks that one UE may ask for (the paper's l_max). `auto` is 1.2 times the "
        "blocks of all donors over the number of UEs, rounded, and kept between 1 and `blocks`.",
    )
    frequency_ghz: Gigahertz = key(73.0, "The carrier frequency of the backhaul links.")
    bandwidth_ghz: Gigahertz = key(6.0, "The bandwidth of the backhaul band (the paper's W_bk).")
    mbs_power_dbm: Power = key(40.0, "The transmit power of the MBS (the paper's P_M).")
    exponent: Exponent = key(2.0, "The path-loss exponent in LOS.")
    shadowing_db: Sigma = key(4.2, "The standard deviation of shadowing in LOS.")
    los_decay_m: Decay | None = key(
        None,
        "A backhaul link of d metres is in LOS with the chance exp(-d / `los_decay_m`). If this "
        "key is not set, every link is in LOS, unless a building obstructs it.",
    )
    nlos_exponent: Exponent = key(3.5, "The path-loss exponent in NLOS.")
    nlos_shadowing_db: Sigma = key(7.9, "The standard deviation of shadowing in NLOS.")
    blocked_fraction: Annotated[float, AS_SHARE] = key(
        0.0,
        "The share of the time for which a passing obstacle blocks each backhaul link.",
        ge=0,
        lt=1,
    )
    blocked_ms: float = key(
        2000.0, "The mean time for which a passing obstacle blocks a link.", gt=0, le=1e12
    )
    blockage_loss_db: float = key(
        30.0, "The extra path loss of a backhaul link while it is blocked.", ge=0, le=200
    )
    blockages: list[Blockage] = key(
        [],
        "Links that are blocked at set times, each in a table `[[backhaul.blockages]]`.",
        max_length=10_000,
    )
    floor_blocks: FloorBlocks = key(
        "auto",
        "`matched` and `maddqn-plus` first grant this many blocks to each UE that can use them, "
        "and then share out the rest. `auto` is 4, or half of `blocks` over the number of UEs if "
        "that is less.",
    )
    limit_all_schemes: bool = key(
        False,
        "Whether `max_blocks_per_ue` also limits `matched`, `maddqn-plus`, `joint` and "
        "`max-weight`.",
    )


class Routing(Section):
    """The scenario's `[routing]` keys, for routings that send messages: `network.routing`."""

    min_snr_db: Decibels = key(
        -6.0,
        "The lowest SNR at which a backhaul link is used. A link in use that falls below it is "
        "failing.",
    )
    failure_ms: float = key(
        100.0,
        "How long a link must stay below `min_snr_db` before the SBS that it feeds drops it.",
        ge=0,
        le=1e9,
    )
    hysteresis_db: float = key(
        3.0,
        "By how much another parent must be better before an SBS moves to it, and by how much a "
        "link's SNR must change before a station reports it.",
        ge=0,
        le=100,
    )
    refresh_ms: float = key(
        5000.0,
        "The time between a station's beacons, or between its load reports, while nothing changes.",
        gt=0,
        le=1e12,
    )
    donor_snr_db: Decibels = key(
        5.0,
        "Under `wired-first`, an SBS prefers a donor as its parent if the link to that donor has "
        "an SNR above this.",
    )
    options: dict[str, Any] = key({}, "The options of a routing of your own, as a table.")


class Antennas(Section):
    """The sector antennas of equation (6)."""

    mbs_main_lobe_db: Gain = key(20.0, "The MBS's antenna gain within its beam.")
    mbs_side_lobe_db: Gain = key(-10.0, "The MBS's antenna gain outside its beam.")
    mbs_beamwidth_deg: Beamwidth = key(30.0, "The width of the MBS's beam.")
    sbs_main_lobe_db: Gain = key(
        10.0, "An SBS's antenna gain within its beam, for access and backhaul."
    )
    sbs_side_lobe_db: Gain = key(0.0, "An SBS's antenna gain outside its beam.")
    sbs_beamwidth_deg: Beamwidth = key(40.0, "The width of an SBS's beam.")
    ue_main_lobe_db: Gain = key(5.0, "A UE's antenna gain within its beam.")
    ue_side_lobe_db: Gain = key(0.0, "A UE's antenna gain outside its beam.")
    ue_beamwidth_deg: Beamwidth = key(50.0, "The width of a UE's beam.")


class Channel(Section):
    """How the mmWave links vary."""

    model: Literal["paper", "umi", "uma"] = key(
        "paper",
        "The model of the access links: the paper's equations (3) and (11) to (13), or the urban "
        "micro (`umi`) or urban macro (`uma`) model of 3GPP TR 38.901.",
    )
    shadowing: Literal["per-link", "per-superframe", "off"] = key(
        "per-link",
        "How shadowing is drawn. Under `per-link` each link keeps its value, which changes only "
        "as the UE moves. Under `per-superframe` it is drawn anew in each superframe.",
    )
    blockage: Literal["auto", "independent", "markov", "static", "off"] = key(
        "auto",
        "How an access link's state (LOS, NLOS or outage) changes. `independent` draws it anew in "
        "each superframe, `markov` holds it for a random time, `static` holds it until the UE "
        "moves, and `off` makes it LOS unless a building obstructs it. `auto` is `independent` "
        "under the paper's model, and `static` under TR 38.901's.",
    )
    blockage_hold_ms: float = key(
        300.0, "Under `markov`, the mean time until a link's state is drawn again.", gt=0
    )
    interference: Literal["all", "busy"] = key(
        "all",
        "Which of the other SBSs interfere with an access link: `all` of them, or only the `busy` "
        "ones, which are serving a UE.",
    )
    noise_dbm_per_mhz: NoiseDensity = key(
        -114.0, "The density of the noise power (the paper's N_0)."
    )
    efficiency_factor: Annotated[float, AS_SHARE] = key(
        1.0,
        "The share of Shannon's capacity that access and backhaul links achieve.",
        ge=0.01,
        le=1,
    )
    max_efficiency: float | None = key(
        None,
        "A cap on the bit/s/Hz of every link, applied after `efficiency_factor`. For 256-QAM, "
        "give 7.4. If this key is not set, there is no cap.",
        ge=0.01,
        le=60,
    )

    @property
    def blockage_in_force(self) -> str:
        """`blockage`, with `auto` worked out here, since a stage may change `model`."""
        if self.blockage != "auto":
            return self.blockage
        return "independent" if self.model == "paper" else "static"


class Mobility(Section):
    """How UEs move."""

    model: Literal["static", "waypoint", "tracks"] = key(
        "static",
        "Whether the UEs stand still, walk from one random waypoint to the next, or follow "
        "recorded `tracks`.",
    )
    speed_m_s: float = key(1.4, "The UEs' speed between random waypoints.", gt=0, le=MAX_SPEED_M_S)
    pause_s: float = key(0.0, "How long a UE waits at each random waypoint.", ge=0, le=1e9)
    tracks: Annotated[list[Track], Field(min_length=1, max_length=MAX_UES)] | str | None = key(
        None,
        "The UEs' paths: the name of a CSV, GPX, SUMO or ns-2 file, or for each UE a list of "
        "`[time_s, x_m, y_m]`. They take the place of `topology.ues`. A UE is switched on from "
        "its first waypoint to its last, or always if it has only one.",
    )
    tracks_columns: TrackColumns | None = key(
        None,
        "Which columns of a CSV file of tracks hold the position (as for `topology.sbs_columns`), "
        "and the `ue`, `time` and `date`.",
    )
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = key(
        None,
        "The unit of the times in a CSV file of tracks, if they are numbers: `s`, `ms`, `us`, "
        "`ns` or `days`.",
    )
    time_format: str | None = key(
        None,
        "The format of the times in a CSV file of tracks, if they are text other than ISO 8601, "
        "such as `%d/%m/%Y %H:%M:%S`.",
    )
    decorrelation_m: Annotated[float, Field(gt=0)] | Auto = key(
        "auto",
        "How far a UE must move for the correlation of its `per-link` shadowing to fall to 1/e. "
        "`auto` is 10 under the paper's model, and TR 38.901's own distances under `umi` and "
        "`uma`.",
    )
    handover_interruption_ms: float = key(
        0.0, "The time for which a UE receives no data when it changes cell.", ge=0
    )

    @model_validator(mode="after")
    def _check_tracks(self) -> Self:
        if self.model == "tracks" and self.tracks is None:
            raise ValueError('mobility.model is "tracks". Set mobility.tracks to a file.')
        if self.tracks is not None and "model" not in self.model_fields_set:
            raise ValueError('mobility.tracks is set. Also set mobility.model = "tracks".')
        if self.time_unit and self.time_format:
            raise ValueError(
                "mobility.time_unit is for times that are numbers, and mobility.time_format for "
                "times that are text. Set only one of the two."
            )
        listed = self.tracks if isinstance(self.tracks, list) else []
        if sum(map(len, listed)) > MAX_POSITIONS:
            raise ValueError(f"mobility.tracks has over {MAX_POSITIONS:,} waypoints. Use fewer.")
        for ue, track in enumerate(listed):
            if track[0][0] < 0 or any(a[0] >= b[0] for a, b in pairwise(track)):
                raise ValueError(
                    f"mobility.tracks: the times of ue{ue} must rise, from 0 or later. Write each "
                    "waypoint as [time_s, x_m, y_m], in order."
                )
            if any(max(abs(x_m), abs(y_m)) > MAX_COORDINATE_M for _, x_m, y_m in track):
                raise ValueError(
                    f"mobility.tracks: ue{ue} goes over {MAX_COORDINATE_M:,.0f} m from the MBS. "
                    "Correct or delete that waypoint."
                )
        return self


class Activity(Section):
    """UEs that switch on and off."""

    mean_on_s: float = key(60.0, "The mean time for which a UE stays switched on.", ge=1e-6, le=1e9)
    mean_off_s: float = key(
        0.0,
        "The mean time for which a UE stays switched off. With 0, all UEs stay on.",
        ge=0,
        le=1e9,
    )


class Control(sections.Control):
    """The sub-6 GHz control channel."""

    link_states: LinkStates = key(
        "on-change",
        "How the UEs of `maddqn` learn the states of their links. Under `on-change` an SBS sends "
        "a message for each change, under `packed` each SBS broadcasts all its states, and under "
        "`local` the UEs measure them.",
    )

    def first_fault(self) -> str | None:
        """The first key here that is set, and that the batched engine would ignore."""
        faults = (name for name in ("loss", "jitter_ms", "outages") if getattr(self, name))
        return next(faults, "access" if self.is_random else None)


class Keys(sections.Scenario):
    """All the sections of an IAB scenario."""

    system: Literal["iab"] = key("iab", "Which system to emulate.")
    schemes: list[str] = key(
        ["maddqn", "hl", "sl", "da", "mbs-only"],
        "The schemes to compare: built-in names, or classes of your own as `module:Name`.",
    )
    control: Control = section(Control)
    training: Training = section(Training)
    topology: Topology = section(Topology)
    access: Access = section(Access)
    backhaul: Backhaul = section(Backhaul)
    routing: Routing = section(Routing)
    antennas: Antennas = section(Antennas)
    channel: Channel = section(Channel)
    mobility: Mobility = section(Mobility)
    activity: Activity = section(Activity)
    traffic: Traffic = section(Traffic)

    @property
    def topology_seed(self) -> int:
        return self.seed if self.topology.seed is None else self.topology.seed

    @property
    def is_star(self) -> bool:
        """Whether the backhaul is the paper's: clear links from the MBS, in a band of their own."""
        backhaul = self.backhaul
        rules = (backhaul.routing, backhaul.band, backhaul.power)
        obstacles = (backhaul.los_decay_m, backhaul.blocked_fraction, backhaul.blockages)
        has_more = any(
            (*obstacles, self.topology.buildings, self.topology.wired, self.access.mbs_serves)
        )
        return rules == ("direct", "out-of-band", "per-link") and not has_more

    @property
    def backhaul_band(self) -> Access | Backhaul:
        """The section that has the backhaul's `frequency_ghz` and `bandwidth_ghz`."""
        return self.access if self.backhaul.band == "in-band" else self.backhaul

    def first_need_of_messages(self) -> str | None:
        """A dotted key that is set, and that an engine without messages would ignore."""
        if fault := self.control.first_fault():
            return f"control.{fault}"
        return None if self.backhaul.routing in STANDING_ROUTINGS else "backhaul.routing"

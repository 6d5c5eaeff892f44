"""The scenario keys of the IAB system. The defaults are Table IV and Section V-A."""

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
Power = Annotated[Decibels, in_dbm(90)]  # a megawatt
Gain = Annotated[Decibels, in_db(80)]  # a radio telescope's
# A receiver at 4 K has -133 dBm/MHz. Below -180, the user means to have no noise at all.
PER_HZ = Slip(-180, -150, "dBm per Hz", lambda dbm_per_hz: dbm_per_hz + 60)
NoiseDensity = Annotated[Decibels, unit("in dBm per MHz", PER_HZ, LOST_MINUS)]
# The lower limit itself is how to ask for a state that never occurs.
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
    """Apart from the union with a file's name, whose branches would hide the key that is wrong."""
    return TypeAdapter(list[Building]).validate_python(given) if isinstance(given, list) else given


class SiteColumns(Section):
    """Each is a heading, or a number that counts from 1."""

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
        None, "Fixes the positions and each link's lasting draws; by default, the top-level `seed`."
    )
    radius_m: Annotated[float, in_metres(1)] = key(
        200.0, "Random nodes are uniform in this disc; files are clipped to it.", ge=1, le=1e5
    )
    sbs: SbsCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_SBS)] | str = key(
        20, "A count, a list of `[x, y]` in metres, or a CSV or GeoJSON file."
    )
    ues: UeCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_UES)] | str = key(
        30, "A count, a list of `[x, y]` in metres, or a CSV or GeoJSON file."
    )
    wired: Annotated[int, Field(ge=0)] | list[Annotated[int, Field(ge=0)]] = key(
        0, "The SBSs that have fibre: a list of indices, or a count, which is spread out."
    )
    mbs_latitude_deg: float | None = key(None, "The MBS, for files in degrees.", ge=-90, le=90)
    mbs_longitude_deg: float | None = key(None, "The MBS, for files in degrees.", ge=-180, le=180)
    mbs_x_m: float | None = key(None, "The MBS, for files in metres; 0 if not given.")
    mbs_y_m: float | None = key(None, "The MBS, for files in metres; 0 if not given.")
    keep_sbs: SbsCount | None = key(None, "Thin the SBS sites to this many, spread out.")
    keep_ues: UeCount | None = key(None, "Thin the UE sites or tracks to this many, at random.")
    sbs_columns: SiteColumns | None = key(
        None, "The columns of a CSV file of SBSs: `x` and `y`, or `latitude` and `longitude`."
    )
    ues_columns: SiteColumns | None = key(None, "The same for a CSV file of UEs.")
    buildings: Annotated[list[Building] | str, BeforeValidator(_as_buildings)] = key(
        [], "A GeoJSON file, or a list of tables with `outline`, `height_m` and any `courtyards`."
    )
    buildings_columns: BuildingColumns | None = key(
        None, "The properties of that file that hold `height_m` or `height_ft`, and `levels`."
    )
    default_height_m: Height | None = key(
        None, f"Of a building with no height and no levels; {DEFAULT_HEIGHT_M:g} if not given."
    )
    level_height_m: Height | None = key(
        None, f"Of each level, for a building with no height; {LEVEL_HEIGHT_M:g} if not given."
    )
    mbs_height_m: Height = key(25.0, "The MBS's antenna above the ground, among buildings.")
    sbs_height_m: Height = key(10.0, "Each SBS's antenna, likewise.")
    ue_height_m: Height = key(1.5, "Each UE's antenna, likewise.")
    buildings_within_m: Annotated[float, Field(gt=0)] | None = key(
        None, "Set by loading, if it clipped the buildings: how far from the MBS it kept them all."
    )
    origin_deg: Point | None = key(
        None, "Set by loading, from a file in degrees: the MBS's longitude and latitude."
    )
    origin_m: Annotated[list[float], Field(min_length=2, max_length=2)] | None = key(
        None, "Set by loading, from a file in metres: the MBS's x and y, if they were given."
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
        """Between two random waypoints, roughly."""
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

    max_ues_per_sbs: UeCount = key(20, "N_s.")
    mbs_serves: bool = key(False, "The MBS is a cell too, with its own power and antenna.")
    frequency_ghz: Gigahertz = key(28.0, "The carrier.")
    bandwidth_ghz: Gigahertz = key(1.0, "W_ac.")
    sbs_power_dbm: Power = key(30.0, "P_S.")
    los_exponent: Exponent = key(2.1, "The path-loss exponent in LOS.")
    los_shadowing_db: Sigma = key(3.6, "The standard deviation of shadowing in LOS.")
    nlos_exponent: Exponent = key(3.4, "The path-loss exponent in NLOS.")
    nlos_shadowing_db: Sigma = key(9.7, "The standard deviation of shadowing in NLOS.")
    los_decay_m: Decay = key(50.0, "1 / a_los in (11).")
    outage_decay_m: Decay = key(50.0, "1 / a_out in (13).")
    outage_offset: float = key(1.8, "b_out in (13).")
    blocked_fraction: Annotated[float, AS_SHARE] = key(
        0.1,
        "Among buildings, the share of the time for which something blocks a clear link.",
        ge=0,
        le=1,
    )


class Blockage(Section):
    between: list[str] = Field(
        description="The link's two stations, such as `mbs` and `sbs3`.", min_length=2, max_length=2
    )
    start_superframe: int = key(0, "The first superframe of each episode that it lasts.", ge=0)
    superframes: int = key(MAX_SUPERFRAMES, "How many it lasts; by default, all the rest.", ge=1)


class Backhaul(Section):
    """The links that feed SBSs."""

    routing: str = key(
        "direct",
        "Who picks each SBS's parent: `direct`, `fixed`, `best-snr`, `wired-first`, "
        "`widest-path`, `central`, or `module:Name`.",
        min_length=1,
    )
    parents: list[str] = key([], "Under `fixed`, each SBS's parent. A wired SBS's is not used.")
    max_hops: int = key(4, "The most links between an SBS and its donor.", ge=1, le=MAX_HOPS)
    band: Literal["out-of-band", "in-band"] = key(
        "out-of-band", "In-band, it takes the access carrier and bandwidth, and `shared` power."
    )
    power: Literal["per-link", "shared"] = key(
        "per-link", "Each link gets its station's whole power, as in (18), or its share of it."
    )
    blocks: Blocks = key(300, "L.")
    max_blocks_per_ue: Blocks | Auto = key(
        "auto", "l_max; `auto` is round(1.2 L / N), times the donors, and from 1 to L."
    )
    frequency_ghz: Gigahertz = key(73.0, "The carrier.")
    bandwidth_ghz: Gigahertz = key(6.0, "W_bk.")
    mbs_power_dbm: Power = key(40.0, "P_M.")
    exponent: Exponent = key(2.0, "The path-loss exponent in LOS.")
    shadowing_db: Sigma = key(4.2, "The standard deviation of shadowing in LOS.")
    los_decay_m: Decay | None = key(
        None, "A link of d metres is LOS with the chance exp(-d / this); unset, every link is."
    )
    nlos_exponent: Exponent = key(3.5, "The path-loss exponent in NLOS.")
    nlos_shadowing_db: Sigma = key(7.9, "The standard deviation of shadowing in NLOS.")
    blocked_fraction: Annotated[float, AS_SHARE] = key(
        0.0, "The share of the time for which something blocks each link.", ge=0, lt=1
    )
    blocked_ms: float = key(2000.0, "The mean length of such a spell.", gt=0, le=1e12)
    blockage_loss_db: float = key(30.0, "What a blocked link loses.", ge=0, le=200)
    blockages: list[Blockage] = key([], "Timed blockages of links.", max_length=10_000)
    floor_blocks: FloorBlocks = key(
        "auto",
        "Blocks that `matched` and `maddqn-plus` grant first to each UE that can use them; "
        "`auto` is 4, or L / 2N if less.",
    )
    limit_all_schemes: bool = key(
        False, "Hold `matched`, `maddqn-plus`, `joint` and `max-weight` to l_max too."
    )


class Routing(Section):
    """How stations that route by messages behave."""

    min_snr_db: Decibels = key(-6.0, "A link below this SNR is not used, and has failed if it was.")
    failure_ms: float = key(
        100.0, "How long a link must stay below that before its child gives it up.", ge=0, le=1e9
    )
    hysteresis_db: float = key(
        3.0, "By how much a parent must be better, or a link change, to be acted on.", ge=0, le=100
    )
    refresh_ms: float = key(
        5000.0, "The time between beacons, or reports of load, when nothing changes.", gt=0, le=1e12
    )
    donor_snr_db: Decibels = key(
        5.0, "Under `wired-first`, the least SNR of a donor that it takes."
    )
    options: dict[str, Any] = key({}, "The options of a routing of your own.")


class Antennas(Section):
    """The sector antennas of (6)."""

    mbs_main_lobe_db: Gain = key(20.0, "The MBS's gain.")
    mbs_side_lobe_db: Gain = key(-10.0, "The MBS's gain outside its beam.")
    mbs_beamwidth_deg: Beamwidth = key(30.0, "The MBS's main lobe.")
    sbs_main_lobe_db: Gain = key(10.0, "An SBS's gain, in access and backhaul.")
    sbs_side_lobe_db: Gain = key(0.0, "An SBS's gain outside its beam.")
    sbs_beamwidth_deg: Beamwidth = key(40.0, "An SBS's main lobe.")
    ue_main_lobe_db: Gain = key(5.0, "A UE's gain.")
    ue_side_lobe_db: Gain = key(0.0, "A UE's gain outside its beam.")
    ue_beamwidth_deg: Beamwidth = key(50.0, "A UE's main lobe.")


class Channel(Section):
    """How the mmWave links vary."""

    model: Literal["paper", "umi", "uma"] = key(
        "paper", "Access links by (3) and (11) to (13), or by 3GPP TR 38.901."
    )
    shadowing: Literal["per-link", "per-superframe", "off"] = key(
        "per-link", "One draw for the whole run, a new one each superframe, or none."
    )
    blockage: Literal["auto", "independent", "markov", "static", "off"] = key(
        "auto",
        "Link states drawn each superframe, held for a while, held until the UE moves, or always "
        "LOS; `auto` is `independent` under the paper's model, and `static` under TR 38.901's.",
    )
    blockage_hold_ms: float = key(
        300.0, "Under `markov`, the mean time until a link's state is drawn again.", gt=0
    )
    interference: Literal["all", "busy"] = key("all", "Which of the other SBSs interfere.")
    noise_dbm_per_mhz: NoiseDensity = key(-114.0, "N_0.")
    efficiency_factor: Annotated[float, AS_SHARE] = key(
        1.0, "The share of Shannon's efficiency that access and backhaul reach.", ge=0.01, le=1
    )
    max_efficiency: float | None = key(
        None, "The most bit/s/Hz on any link, after that factor; 256-QAM gives 7.4.", ge=0.01, le=60
    )

    @property
    def blockage_in_force(self) -> str:
        """`auto` stays in the scenario, so that it follows a model that a stage overrides."""
        if self.blockage != "auto":
            return self.blockage
        return "independent" if self.model == "paper" else "static"


class Mobility(Section):
    """How UEs move."""

    model: Literal["static", "waypoint", "tracks"] = key("static", "`waypoint` is random waypoint.")
    speed_m_s: float = key(1.4, "The speed between random waypoints.", gt=0, le=MAX_SPEED_M_S)
    pause_s: float = key(0.0, "The wait at each random waypoint.", ge=0, le=1e9)
    tracks: Annotated[list[Track], Field(min_length=1, max_length=MAX_UES)] | str | None = key(
        None,
        "A CSV, GPX, SUMO or ns-2 file, or for each UE a list of `[time_s, x_m, y_m]`. It sets the "
        "UEs, and each is on from its first waypoint to its last, or always if it has only one.",
    )
    tracks_columns: TrackColumns | None = key(
        None, "The columns of a CSV file of tracks: those of a site, `ue`, `time` and `date`."
    )
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = key(
        None, "Of the times in that file, if they are numbers: `s`, `ms`, `us`, `ns` or `days`."
    )
    time_format: str | None = key(
        None, "Of those times, if they are text and not ISO 8601, such as `%d/%m/%Y %H:%M:%S`."
    )
    decorrelation_m: Annotated[float, Field(gt=0)] | Auto = key(
        "auto",
        "The distance over which `per-link` shadowing falls to a correlation of 1/e; `auto` is 10 "
        "under the paper's model, and TR 38.901's distances under its models.",
    )
    handover_interruption_ms: float = key(0.0, "Data time that a UE loses on changing cell.", ge=0)

    @model_validator(mode="after")
    def _check_tracks(self) -> Self:
        if self.model == "tracks" and self.tracks is None:
            raise ValueError('mobility.model is "tracks". Set mobility.tracks to a file.')
        if self.tracks is not None and "model" not in self.model_fields_set:
            raise ValueError('mobility.tracks is set. Also set mobility.model = "tracks".')
        if self.time_unit and self.time_format:
            raise ValueError(
                "mobility.time_unit is for numbers, and time_format for text. Set one."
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

    mean_on_s: float = key(60.0, "The mean time that a UE stays on.", ge=1e-6, le=1e9)
    mean_off_s: float = key(
        0.0, "The mean time that it stays off; 0 keeps all UEs on.", ge=0, le=1e9
    )


class Control(sections.Control):
    """The sub-6 GHz control channel."""

    link_states: LinkStates = key(
        "on-change",
        "How `maddqn`'s UEs learn their link states: a message for each change, one broadcast "
        "from each SBS, or by measuring.",
    )

    def first_fault(self) -> str | None:
        """A key that is set, and that an engine without messages would ignore."""
        faults = (name for name in ("loss", "jitter_ms", "outages") if getattr(self, name))
        return next(faults, "access" if self.is_random else None)


class Keys(sections.Scenario):
    """Every section."""

    system: Literal["iab"] = key("iab", "Which system to emulate.")
    schemes: list[str] = key(
        ["maddqn", "hl", "sl", "da", "mbs-only"], "Built-in names, or `module:Name`."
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

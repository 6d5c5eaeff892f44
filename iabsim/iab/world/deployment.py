"""The network that a scenario describes: where its nodes stand, and its fixed properties."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.scenario.buildings import city_in
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.scenario.sections import PAPER_DECORRELATION_M, PASSING_BLOCKAGES
from iabsim.iab.world.efficiency import Efficiency
from iabsim.iab.world.mesh import Mesh
from iabsim.iab.world.relaying import Relaying
from iabsim.iab.world.stations import renumbered, spread_out, stations_of
from iabsim.iab.world.streets import Streets, streets_of
from iabsim.kernel.settings import Group, Role, Roster
from iabsim.kernel.streams import stream
from iabsim.radio.antenna import Sector
from iabsim.radio.geometry import uniform_in_disc
from iabsim.radio.pathloss import LinkModel, ThreeStateModel, close_in_loss_db
from iabsim.radio.tr38901 import STATE_DECORRELATION_M, URBAN, UrbanModel
from iabsim.radio.units import noise_dbm
from iabsim.system.outages import Outages
from iabsim.system.stages import TRAINING

STATION = "station"  # the role of a routing's programs, which run in the SBSs and the MBS


class Deployment:
    """One stage's truth. No program is given it; `nodes/network.py` has what programs may know.

    The stations that serve UEs are the cells. Arrays of links have a column for each cell.
    """

    def __init__(
        self, scenario: Scenario, stage: str, serving_role: str = "sbs", variant: int | None = None
    ) -> None:
        """Each `variant` is another random topology, which no evaluation ever meets."""
        self.scenario = scenario = scenario.in_stage(stage)
        self.stage, self.serving_role, self.variant = stage, serving_role, variant
        self.city = city_in(scenario.topology)
        self.sbs_xy_m, wired = self._sbs_sites()
        self.ue_xy_m = self._positions("ues", scenario.topology.ues)
        self.sbs_count, self.ue_count = len(self.sbs_xy_m), len(self.ue_xy_m)
        self.roster = Roster(
            Role("mbs", numbered=False),
            Role("sbs", self.sbs_count),
            Role("ue", self.ue_count, terminal=True),
        )
        self.ue_addresses = self.roster.addresses["ue"]
        self.outages = Outages(scenario.control.outages, self.roster)
        self.stations = stations_of(scenario, self.sbs_xy_m, wired, self.roster, serving_role)
        self.mbs = self.sbs_count  # its place among the stations
        self.station_at = {at: place for place, at in enumerate(self.stations.addresses.tolist())}
        self.cells = np.flatnonzero(self.stations.is_serving)
        self.column_of = {station: column for column, station in enumerate(self.cells.tolist())}
        self.blockage = scenario.channel.blockage_in_force
        self.is_star = scenario.is_star or serving_role == "mbs"
        # As the programs count them: the SBSs, and after them the MBS, if it serves beside them.
        self.cell_count = len(self.cells) if serving_role == "sbs" else self.sbs_count
        self.cell_xy_m = self.stations.xy_m[: self.cell_count]
        if self.cell_count > self.sbs_count:
            guest = self.roster.add_guest("sbs", self.roster.addresses["mbs"][0])
            self.station_at[guest] = self.mbs
        if not self.is_star:
            self.roster.add_group(STATION, Group(("sbs", "mbs"), link="routing"))

    @cached_property
    def relaying(self) -> Relaying:
        scenario, antennas = self.scenario, self.scenario.antennas
        backhaul, is_in_band = scenario.backhaul, scenario.backhaul.band == "in-band"
        return Relaying(
            stations=self.sbs_count + 1,
            donors=tuple(np.flatnonzero(self.stations.is_wired).tolist()),
            max_hops=backhaul.max_hops,
            bandwidth_ghz=scenario.backhaul_band.bandwidth_ghz,
            mbs_serves=self.cell_count > self.sbs_count,
            is_in_band=is_in_band,
            shares_power=is_in_band or backhaul.power == "shared",
            is_star=self.is_star,
            sbs_antenna=Sector(
                antennas.sbs_main_lobe_db, antennas.sbs_side_lobe_db, antennas.sbs_beamwidth_deg
            ),
            mbs_antenna=Sector(
                antennas.mbs_main_lobe_db, antennas.mbs_side_lobe_db, antennas.mbs_beamwidth_deg
            ),
            mbs_extra_power_db=backhaul.mbs_power_dbm - scenario.access.sbs_power_dbm,
        )

    @cached_property
    def efficiency(self) -> Efficiency:
        channel = self.scenario.channel
        most = channel.max_efficiency or np.inf
        return Efficiency(channel.efficiency_factor, most, self.relaying.shares_power)

    @cached_property
    def ue_antenna(self) -> Sector:
        antennas = self.scenario.antennas
        return Sector(antennas.ue_main_lobe_db, antennas.ue_side_lobe_db, antennas.ue_beamwidth_deg)

    @cached_property
    def mesh(self) -> Mesh:
        """The links between all the stations. The paper's star does not need them."""
        is_clear = self.streets.backhaul_is_clear if self.streets else None
        return Mesh(self.scenario, self.stations, self.lasting_stream, is_clear)

    @cached_property
    def streets(self) -> Streets | None:
        if not self.city:
            return None
        return streets_of(self.city, self.scenario.topology, self.stations.xy_m)

    def clear_links(self, ue_xy_m: Floats, stations: Ints) -> Bools | None:
        """Which links no building obstructs, by (..., UE, station). None if there are no
        buildings."""
        return self.streets.access_is_clear(ue_xy_m, stations) if self.streets else None

    @property
    def max_blocks_per_ue(self) -> int:
        """The most backhaul blocks that one UE may ask for: the paper's l_max."""
        backhaul = self.scenario.backhaul
        if backhaul.max_blocks_per_ue != "auto":
            return backhaul.max_blocks_per_ue
        all_blocks = backhaul.blocks * len(self.relaying.donors)
        return min(max(1, round(1.2 * all_blocks / self.ue_count)), backhaul.blocks)

    @property
    def varies(self) -> bool:
        """Whether each episode has a topology of its own."""
        return self.stage == TRAINING and self.scenario.training.topology == "per-episode"

    def in_episode(self, episode: int) -> Deployment:
        if not self.varies:
            return self
        return Deployment(self.scenario, self.stage, self.serving_role, episode)

    def lasting_stream(self, *purpose: str | int) -> np.random.Generator:
        """A random stream for what belongs to the topology, and so is the same in every episode."""
        variant = () if self.variant is None else ("episode", self.variant)
        return stream(self.scenario.topology_seed, *purpose, *variant)

    def _sbs_sites(self) -> tuple[Floats, list[int]]:
        """The SBSs' places, and the numbers of the wired SBSs. Every variant of the topology keeps
        those numbers, since the nodes are told them only once."""
        given, wired = self.scenario.topology.sbs, self.scenario.topology.wired
        xy_m = self._positions("sbs", given)
        if not isinstance(wired, int):
            return xy_m, wired
        if wired and self.variant is not None and isinstance(given, int):
            _, numbers = Deployment(self.scenario, self.stage)._sbs_sites()
            return renumbered(xy_m, numbers), numbers
        return xy_m, spread_out(xy_m, wired)

    def _positions(self, role: str, given: int | list[list[float]] | str) -> Floats:
        if isinstance(given, int):
            rng = self.lasting_stream("positions", role)
            place = self.city.random_outdoors if self.city else uniform_in_disc
            return place(rng, given, self.scenario.topology.radius_m)
        return np.array(given, float)

    @cached_property
    def link_model(self) -> LinkModel:
        access, model = self.scenario.access, self.scenario.channel.model
        if model != "paper":
            return UrbanModel(URBAN[model], access.frequency_ghz)
        return ThreeStateModel(
            access.frequency_ghz,
            (access.los_exponent, access.nlos_exponent),
            (access.los_shadowing_db, access.nlos_shadowing_db),
            access.los_decay_m,
            access.outage_decay_m,
            access.outage_offset,
        )

    def state_probabilities(
        self, distance_m: Floats, is_clear: Bools | None = None
    ) -> tuple[Floats, Floats]:
        """The probability of LOS, and of LOS or NLOS. `is_clear` is what `clear_links` gives.

        Among buildings, a clear link is LOS unless something passes through it. Any other is NLOS,
        or in outage with the chance that the link model gives its length.
        """
        if self.blockage == "off":
            los, reach = np.ones_like(distance_m), np.ones_like(distance_m)
        else:
            los, reach = self.link_model.probabilities(distance_m)
        if is_clear is None:
            return los, reach
        passes = self.blockage in PASSING_BLOCKAGES
        los = is_clear * (1.0 - passes * self.scenario.access.blocked_fraction)
        return los, los + (1 - los) * reach

    def renewal_probability(self, moved_m: Floats | float) -> Floats:
        """The chance that a link's state is drawn again in a superframe in which its UE moves by
        `moved_m`, in the same shape. The state's correlation over the superframe is 1 minus this.
        """
        if self.blockage == "static":
            return -np.expm1(-np.divide(moved_m, STATE_DECORRELATION_M))
        chance = float(self.blockage == "independent")
        if self.blockage == "markov":
            hold_ms = self.scenario.channel.blockage_hold_ms
            chance = -np.expm1(-self.scenario.control.superframe_ms / hold_ms)
        return chance + np.zeros(np.shape(moved_m))

    @cached_property
    def decorrelation_m(self) -> tuple[float, ...]:
        """For each of a link's shadowing processes: one for all its states, or LOS and NLOS.

        TR 38.901 has two. A scenario that replaces both the standard's distances and its lasting
        states takes only the path loss from it, and has one, as the paper's model does.
        """
        model, given_m = self.scenario.channel.model, self.scenario.mobility.decorrelation_m
        if given_m == "auto":
            return (PAPER_DECORRELATION_M,) if model == "paper" else URBAN[model].decorrelation_m
        return (given_m, given_m) if model != "paper" and self.blockage == "static" else (given_m,)

    @cached_property
    def median_backhaul_snr_db(self) -> Floats:
        """The SNR of each SBS's link from the MBS, by (16) to (18), over the whole band and without
        shadowing."""
        backhaul, antennas = self.scenario.backhaul, self.scenario.antennas
        band = self.scenario.backhaul_band
        loss_db = close_in_loss_db(
            np.hypot(*self.sbs_xy_m.T), band.frequency_ghz, backhaul.exponent
        )
        gain_db = antennas.mbs_main_lobe_db + antennas.sbs_main_lobe_db
        noise = noise_dbm(self.scenario.channel.noise_dbm_per_mhz, band.bandwidth_ghz)
        return backhaul.mbs_power_dbm + gain_db - loss_db - noise

    @cached_property
    def link_shadowing(self) -> Floats:
        """Standard normals by (shadowing process, UE, station's address)."""
        purposes = ("link shadowing", "link shadowing in NLOS")[: len(self.decorrelation_m)]
        normals = np.empty((len(purposes), self.ue_count, self._serving_addresses))
        for by_ue, purpose in zip(normals, purposes, strict=True):
            for row, rng in zip(by_ue, self._streams_by_ue(purpose), strict=True):
                rng.standard_normal(out=row)
        return normals

    @cached_property
    def link_uniforms(self) -> Floats:
        """By (UE, station's address), the draws that set the first `static` states."""
        streams = self._streams_by_ue("link state")
        return np.array([rng.random(self._serving_addresses, np.float32) for rng in streams])

    @property
    def _serving_addresses(self) -> int:
        """How many addresses cover all the cells. The MBS's is the first."""
        return 1 + self.sbs_count * (self.serving_role == "sbs")

    def _streams_by_ue(self, purpose: str) -> Iterator[np.random.Generator]:
        """Each UE has its own stream, so a network keeps its links when nodes are added."""
        return (self.lasting_stream(purpose, ue) for ue in range(self.ue_count))

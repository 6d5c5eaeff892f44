"""The radio channel between every two stations: obstruction, shadowing and passing blockage."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.scenario.scenario import Scenario
from iabsim.iab.scenario.stations import station_numbers
from iabsim.iab.world.relaying import Relaying
from iabsim.iab.world.stations import Stations
from iabsim.iab.world.tree import Trees
from iabsim.radio.pathloss import close_in_loss_db
from iabsim.radio.processes import OnOff
from iabsim.radio.units import from_db, noise_dbm

Streams = Callable[..., "np.random.Generator"]  # from a purpose


class MeshDraws(NamedTuple):
    """The links between the stations in some superframes, by (superframe, receiver, sender)."""

    snr: Floats  # linear, over the whole band, with both beams aligned; 0 if an end is off
    is_blocked: Bools
    # If no link changes: `snr` for one superframe, and the same array in every stretch.
    steady_snr: Floats | None = None

    def snr_in(self, superframes: int | Ints) -> Floats:
        """The SNRs in these superframes. If no link changes, one matrix stands for them all."""
        if self.steady_snr is not None:
            return self.steady_snr
        return self.snr[superframes if np.ndim(superframes) else np.s_[superframes, None]]


class Mesh:
    """The links between the stations, as far as they stay the same for a whole run. Its matrices
    are by (receiver, sender)."""

    def __init__(
        self,
        scenario: Scenario,
        stations: Stations,
        lasting_stream: Streams,
        is_clear: Bools | None = None,
    ) -> None:
        """`is_clear` has the links that no building obstructs, in place of the draw for LOS."""
        backhaul, band, self._scenario = scenario.backhaul, scenario.backhaul_band, scenario
        self._lasting_stream, self._addresses = lasting_stream, stations.addresses
        east_m, north_m = (along_m - along_m[:, None] for along_m in stations.xy_m.T)
        self.bearings_rad, distance_m = np.arctan2(north_m, east_m), np.hypot(east_m, north_m)
        self.is_los = np.ones(distance_m.shape, bool) if is_clear is None else is_clear
        if backhaul.los_decay_m and is_clear is None:
            uniforms = self._by_pair("backhaul obstruction", lambda rng, count: rng.random(count))
            self.is_los = uniforms < np.exp(-distance_m / backhaul.los_decay_m)
        del east_m, north_m  # at 2,500 SBSs, each of these matrices takes 50 MB
        exponent = np.where(self.is_los, backhaul.exponent, backhaul.nlos_exponent)
        loss_db = close_in_loss_db(distance_m, band.frequency_ghz, exponent)
        del distance_m, exponent
        noise = noise_dbm(scenario.channel.noise_dbm_per_mhz, band.bandwidth_ghz)
        snr_db = stations.power_dbm + (stations.main_lobe_db[:, None] + stations.main_lobe_db)
        snr_db -= loss_db
        snr_db -= noise
        del loss_db
        if scenario.channel.shadowing == "per-link":
            normals = self._by_pair("relay links", lambda rng, count: rng.standard_normal(count))
            of_the_star = lasting_stream("backhaul links").standard_normal(len(normals) - 1)
            normals[-1, :-1] = normals[:-1, -1] = of_the_star
            snr_db -= self.sigma_db() * normals
        self.snr = from_db(snr_db)  # while nothing blocks the link
        np.fill_diagonal(self.snr, 0)

    def sigma_db(self) -> Floats:
        """The standard deviation of each link's shadowing."""
        backhaul = self._scenario.backhaul
        return np.where(self.is_los, backhaul.shadowing_db, backhaul.nlos_shadowing_db)

    def _by_pair(self, purpose: str, draw: Callable[..., Floats]) -> Floats:
        """A symmetric matrix of draws. Each station draws for its links to the stations before it,
        so those links stay the same as SBSs are added."""
        values = np.zeros((len(self._addresses),) * 2)
        for address in range(1, len(values)):
            values[address, :address] = draw(self._lasting_stream(purpose, address), address)
        values += values.T
        return values.take(self._addresses, 0).take(self._addresses, 1)

    def configured_parents(self, relaying: Relaying) -> Ints:
        """Each station's parent under `direct` or `fixed`. Any other routing begins with none."""
        backhaul, donors = self._scenario.backhaul, np.array(relaying.donors)
        parents = np.full(relaying.stations, NO_PARENT)
        if backhaul.routing == "direct":
            parents = donors[self.snr[:, donors].argmax(1)]
        elif backhaul.routing == "fixed":
            parents[:-1] = [station_numbers(relaying.mbs)[name] for name in backhaul.parents]
            for sbs in np.flatnonzero(~Trees(relaying, parents[None]).has_path[0]):
                raise UsageError(
                    f"backhaul.parents: those of sbs{sbs} run in a circle, or reach no donor "
                    f"within backhaul.max_hops = {relaying.max_hops}. Change them, or raise that."
                )
        parents[donors] = NO_PARENT
        return parents


class MeshChannel:
    """Draws what changes between the stations in an episode: blockage, and any new shadowing."""

    def __init__(self, mesh: Mesh, scenario: Scenario, stream: Streams) -> None:
        self._mesh, self._scenario, backhaul = mesh, scenario, scenario.backhaul
        self._steady_snr = mesh.snr[None]
        self._fades = (
            bool(backhaul.blocked_fraction) or scenario.channel.shadowing == "per-superframe"
        )
        self._pairs = np.tril_indices(len(mesh.snr) * self._fades, -1)
        self._shadowing_rng, self._spells = stream("relay shadowing"), None
        if share := backhaul.blocked_fraction:
            spell = backhaul.blocked_ms / scenario.control.superframe_ms
            clear = spell * (1 - share) / share
            self._spells = OnOff(stream("backhaul blockage"), len(self._pairs[0]), spell, clear)
        numbers = station_numbers(len(mesh.snr) - 1)
        self._scripted = [
            (one.start_superframe, one.superframes, *(numbers[name] for name in one.between))
            for one in backhaul.blockages
        ]

    def take(self, superframes: Ints, station_is_on: Bools) -> MeshDraws:
        mesh, (rows, columns) = self._mesh, self._pairs
        shape = len(superframes), *mesh.snr.shape
        scripted = [
            (one, other, is_due)
            for start, length, one, other in self._scripted
            if (is_due := (superframes >= start) & (superframes < start + length)).any()
        ]
        if not (self._fades or scripted) and station_is_on.all():
            never = np.broadcast_to(False, shape)
            return MeshDraws(np.broadcast_to(mesh.snr, shape), never, self._steady_snr)
        is_blocked = np.zeros(shape, bool)
        if self._spells:
            is_blocked[:, rows, columns] = self._spells.take(len(superframes))
        for one, other, is_due in scripted:
            is_blocked[:, one, other] |= is_due
        is_blocked |= is_blocked.swapaxes(1, 2)
        snr = np.broadcast_to(mesh.snr, shape).copy()
        snr[is_blocked] *= from_db(-self._scenario.backhaul.blockage_loss_db)
        if self._scenario.channel.shadowing == "per-superframe":
            normals = np.zeros(snr.shape)
            normals[:, rows, columns] = self._shadowing_rng.standard_normal((len(snr), len(rows)))
            snr *= from_db(-mesh.sigma_db() * (normals + normals.swapaxes(1, 2)))
        if not station_is_on.all():
            snr *= station_is_on[:, None] & station_is_on[..., None]
        return MeshDraws(snr, is_blocked)

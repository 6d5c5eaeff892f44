"""Draws the mmWave channel of an episode: equations (2), (3), (10) to (14) and (16) to (18).

Nothing here depends on a scheme or on what nodes do, so every scheme meets the same draws.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from iabsim.arrays import Bools, Floats, Ints
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import Draws
from iabsim.iab.world.mesh import MeshChannel, MeshDraws
from iabsim.iab.world.near_cells import NearCells, slot_count
from iabsim.iab.world.relaying import FIBRE_SNR, NO_SNR
from iabsim.iab.world.streets import walks
from iabsim.kernel.streams import sealed_stream, stream
from iabsim.radio.antenna import stray_gains
from iabsim.radio.geometry import distances_m
from iabsim.radio.mobility import positions_at, random_waypoints, spans_s
from iabsim.radio.processes import GaussMarkov, HeldUniforms, OnOff
from iabsim.radio.units import from_db, noise_dbm

CHUNK_LINKS = 12_000  # links worked on at once: few enough to stay in the cache
STRETCH_LINKS = 150_000  # links that an emulated world holds at once
STRETCH_SUPERFRAMES = 250


class ExplorationStreams(NamedTuple):
    mode: np.random.Generator
    cells: np.random.Generator
    blocks: np.random.Generator


def exploration_streams(seed: int, episode: int) -> ExplorationStreams:
    """The network controller's own random numbers, which are the same in both engines."""
    names = ExplorationStreams._fields
    return ExplorationStreams(*(sealed_stream(seed, purpose, episode) for purpose in names))


class ChannelDraws:
    def __init__(self, deployment: Deployment, episode: int, superframes: int) -> None:
        self._deployment = deployment
        self._scenario = scenario = deployment.scenario
        self._superframes = superframes
        self._next_superframe = 0
        self._step_s = scenario.control.superframe_ms / 1000
        cells = "access" if deployment.serving_role == "sbs" else "direct"

        def rng(*purpose: str | int) -> np.random.Generator:
            return stream(scenario.seed, *purpose, deployment.stage, episode)

        stations, serving = deployment.stations, deployment.cells
        self._cell_xy_m, addresses = stations.xy_m[serving], stations.addresses[serving]
        self._shape = (deployment.ue_count, slots := slot_count(deployment))
        self._near = NearCells(deployment, slots) if slots < len(serving) else None
        antennas = scenario.antennas
        self._mesh = self._of_the_mbs = None
        if not deployment.is_star:
            self._mesh = MeshChannel(deployment.mesh, scenario, rng)
            if deployment.relaying.is_in_band and not scenario.access.mbs_serves:
                alone = Deployment(scenario, deployment.stage, "mbs", deployment.variant)
                self._of_the_mbs = ChannelDraws(alone, episode, superframes)
        noise = noise_dbm(
            scenario.channel.noise_dbm_per_mhz, deployment.scenario.access.bandwidth_ghz
        )
        alike = serving[-slots:]  # SBSs are all alike, and an MBS that serves has the last slot
        self._aligned_gain = from_db(stations.main_lobe_db[alike] + antennas.ue_main_lobe_db)
        self._budget_db = stations.power_dbm[alike] - noise

        self._blockage_rng = rng("blockage", cells)
        self._first_uniforms = None
        if deployment.blockage == "static":
            self._first_uniforms = self._drawn(deployment.link_uniforms, addresses)
        self._held_uniforms = HeldUniforms(
            self._blockage_rng, rng("renewal", cells), self._shape, self._first_uniforms
        )
        self._beam_rng = rng("beams")
        self._shadowing_rng = rng("shadowing", cells)
        self._backhaul_rng = rng("backhaul shadowing")
        self._link_shadowing = self._drawn(deployment.link_shadowing, addresses)
        self._moving_shadowing = GaussMarkov(self._shadowing_rng, self._link_shadowing)
        self._last_xy_m = deployment.ue_xy_m
        self._still_links: tuple[Floats, Floats, Floats, Floats] | None = None

        mobility = scenario.mobility
        self._paths = [np.array(track) for track in mobility.tracks or ()]
        self._spans_s = spans_s(self._paths) if self._paths else None
        if mobility.model == "waypoint":
            walk = (scenario.topology.radius_m, mobility.speed_m_s, mobility.pause_s)
            duration_s, starts_m = superframes * self._step_s, deployment.ue_xy_m
            if deployment.city:
                draw = (scenario.seed, deployment.stage, episode, starts_m.tobytes())
                self._paths = walks(deployment.city, *draw, *walk, duration_s)
            else:
                self._paths = [
                    random_waypoints(rng("waypoints", ue), start, *walk, duration_s)
                    for ue, start in enumerate(starts_m)
                ]
        self._places_ahead: Floats = np.empty((0, deployment.ue_count, 2))
        self._still_clear = None
        if not self._paths:
            self._still_clear = deployment.clear_links(deployment.ue_xy_m, serving)
        self._activity = None
        if scenario.activity.mean_off_s:
            on_s, off_s = scenario.activity.mean_on_s, scenario.activity.mean_off_s
            self._activity = OnOff(
                rng("activity"), deployment.ue_count, on_s / self._step_s, off_s / self._step_s
            )

    def _drawn(self, by_address: Floats, addresses: Ints) -> Floats:
        """Of values by (..., UE, station's address), those of the links that are drawn now."""
        if not self._near:
            return by_address.take(addresses, -1)
        return by_address[..., np.arange(self._shape[0])[:, None], addresses[self._near.columns]]

    def stretches(self) -> Iterator[Draws]:
        """The rest of the episode, a few superframes at a time."""
        links = self._shape[0] * self._shape[1] + bool(self._mesh) * len(self._cell_xy_m) ** 2
        most = min(max(1, STRETCH_LINKS // links), STRETCH_SUPERFRAMES)
        while self._next_superframe < self._superframes:
            yield self.take(min(most, self._superframes - self._next_superframe))

    def places(self) -> Iterator[Floats]:
        """For UEs that move, only the `ue_xy_m` of a whole episode, a few superframes at a time."""
        times_s = np.arange(self._superframes) * self._step_s
        step = max(1, STRETCH_LINKS // (self._shape[0] * len(self._cell_xy_m)))
        yield from np.split(positions_at(self._paths, times_s), range(step, len(times_s), step))

    def take(self, count: int) -> Draws:
        superframes = np.arange(self._next_superframe, self._next_superframe + count)
        self._next_superframe += count
        shape, ue_xy_m = (count, *self._shape), self._deployment.ue_xy_m
        only_busy = self._scenario.channel.interference == "busy"
        is_on = self._who_is_on(superframes)
        station_is_on = is_on[:, self._deployment.stations.addresses]
        mesh = self._mesh.take(superframes, station_is_on) if self._mesh else None
        draws = Draws(
            states=np.empty(shape, np.uint8),
            snr=np.empty(shape, np.float32),
            sinr=np.empty(shape, np.float32),
            stray=np.empty(shape, np.float32) if only_busy else None,
            backhaul_snr=self._from_the_mbs(mesh) if mesh else self._backhaul_snr(count),
            ue_xy_m=self._places_in(superframes)
            if self._paths
            else np.broadcast_to(ue_xy_m, (count, *ue_xy_m.shape)),
            ue_is_on=is_on[:, self._deployment.ue_addresses],
            station_is_on=station_is_on,
            mesh=mesh,
            mbs_snr=self._of_the_mbs.take(count).snr[..., 0] if self._of_the_mbs else None,
            cell_count=len(self._cell_xy_m),
        )
        chunk = max(1, CHUNK_LINKS // (self._shape[0] * self._shape[1]))
        if self._near and self._paths:
            chunk, draws = 1, draws._replace(columns=np.empty(shape, np.intp))
        elif self._near:
            draws = draws._replace(columns=np.broadcast_to(self._near.columns, shape))
        deployment = self._deployment
        moving = deployment.clear_links(draws.ue_xy_m, deployment.cells) if self._paths else None
        moved_m, all_are_on = self._move_to(draws.ue_xy_m), bool(is_on.all())
        for start in range(0, count, chunk):
            span = slice(start, start + chunk)
            is_clear = self._still_clear if moving is None else moving[span]
            self._fill_links(draws, span, moved_m[span], is_clear, all_are_on)
        return draws

    def _places_in(self, superframes: Ints) -> Floats:
        """Each path is followed for many superframes at once, even if a stretch has only one."""
        if len(self._places_ahead) < (count := len(superframes)):
            ahead = superframes[0] + np.arange(max(count, STRETCH_SUPERFRAMES))
            self._places_ahead = positions_at(self._paths, ahead * self._step_s)
        places, self._places_ahead = np.split(self._places_ahead, [count])
        return places

    def _fill_links(
        self, draws: Draws, span: slice, moved_m: Floats, is_clear: Bools | None, all_are_on: bool
    ) -> None:
        ue_xy_m, is_new = draws.ue_xy_m[span], None
        if self._near and self._paths and draws.columns is not None:
            is_new, draws.columns[span] = self._near.follow(ue_xy_m[0]), self._near.columns
        los_chance, reach_chance, in_los, in_nlos = self._links(ue_xy_m, moved_m, is_clear)
        uniforms = self._state_uniforms(moved_m)
        if not all_are_on:
            cell_is_on = draws.station_is_on[span][:, self._deployment.cells]
            by_link = cell_is_on[:, self._near.columns] if self._near else cell_is_on[:, None]
            uniforms = np.where(draws.ue_is_on[span, :, None] & by_link, uniforms, 2)
        # A cell that takes a slot goes on with the slot's random processes, which are like any.
        # It begins in outage, so that nothing measured of the last one carries over.
        if is_new is not None and is_new.any():
            uniforms = np.where(is_new, 2, uniforms)
        is_los, is_reached = uniforms < los_chance, uniforms < reach_chance
        np.add(is_los.view(np.uint8), is_reached.view(np.uint8), out=draws.states[span])

        # In float64, since each cell's own share is subtracted from the total interference.
        power = np.where(is_los, in_los, in_nlos)
        power = power if self._still_links else from_db(power)
        power *= is_reached
        deployment, beams = self._deployment, self._beam_rng.random(power.shape, np.float32)
        stray = stray_gains(beams, deployment.relaying.sbs_antenna, deployment.ue_antenna)
        if deployment.relaying.mbs_serves:
            mbs_antenna = deployment.relaying.mbs_antenna
            stray[..., -1] = stray_gains(beams[..., -1], mbs_antenna, deployment.ue_antenna)
        stray *= power
        power *= self._aligned_gain
        draws.snr[span] = power
        if draws.stray is not None:
            draws.stray[span] = stray
        np.subtract(stray.sum(-1, keepdims=True), stray, out=stray)
        stray += 1
        np.divide(power, stray, out=draws.sinr[span], casting="same_kind")

    def _move_to(self, ue_xy_m: Floats) -> Floats:
        """By (superframe, UE), the distance from the place of the superframe before."""
        if not self._paths:
            return np.zeros(ue_xy_m.shape[:2])
        steps_m = np.diff(ue_xy_m, axis=0, prepend=[self._last_xy_m])
        self._last_xy_m = ue_xy_m[-1]
        return np.sqrt(steps_m[..., 0] ** 2 + steps_m[..., 1] ** 2)

    def _state_uniforms(self, moved_m: Floats) -> Floats:
        """By (superframe, UE, cell). A link is in LOS if its draw is below the chance of LOS."""
        shape = (len(moved_m), *self._shape)
        if self._deployment.blockage in ("independent", "off"):
            return self._blockage_rng.random(shape, np.float32)
        if self._first_uniforms is not None and not self._paths:
            return np.broadcast_to(self._first_uniforms, shape)
        return self._held_uniforms.take(self._deployment.renewal_probability(moved_m)[..., None])

    def _shadowing_normals(self, moved_m: Floats) -> Floats:
        """By (superframe, process, UE, cell), or a shape that broadcasts to that."""
        mode = self._scenario.channel.shadowing
        if mode == "off":
            return np.zeros((1, 1, 1))
        if mode == "per-superframe":  # only one state is met in a superframe
            return self._shadowing_rng.standard_normal((len(moved_m), 1, *self._shape))
        if not self._paths:
            return self._link_shadowing
        decorrelation_m = np.reshape(self._deployment.decorrelation_m, (-1, 1, 1))
        return self._moving_shadowing.take(np.exp(-moved_m[:, None, :, None] / decorrelation_m))

    def _links(
        self, ue_xy_m: Floats, moved_m: Floats, is_clear: Bools | None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The chance of LOS and of any link, and the power in LOS and NLOS before antenna gains.
        That is linear for `_still_links`, and else in dB, so that only one need be converted."""
        if self._still_links:
            return self._still_links
        model, mode = self._deployment.link_model, self._scenario.channel.shadowing
        columns = self._near.columns if self._near else slice(None)
        distance_m = distances_m(ue_xy_m if self._paths else ue_xy_m[0], self._cell_xy_m, columns)
        normals = self._shadowing_normals(moved_m)
        los_db, nlos_db = model.loss_db(distance_m)
        los_sigma_db, nlos_sigma_db = model.shadowing_db
        # The first process is that of LOS and the last that of NLOS; they may be the same one.
        in_los = self._budget_db - los_db - los_sigma_db * normals[..., 0, :, :]
        in_nlos = self._budget_db - nlos_db - nlos_sigma_db * normals[..., -1, :, :]
        chances = self._deployment.state_probabilities(distance_m, is_clear)
        los_chance, reach_chance = (chance.astype(np.float32) for chance in chances)
        if self._paths or mode == "per-superframe":
            return los_chance, reach_chance, in_los, in_nlos
        self._still_links = los_chance, reach_chance, from_db(in_los), from_db(in_nlos)
        return self._still_links

    def _from_the_mbs(self, mesh: MeshDraws) -> Floats:
        snr = np.maximum(mesh.snr[:, : len(self._cell_xy_m), -1], NO_SNR)
        snr[:, self._deployment.mbs :] = FIBRE_SNR
        return snr

    def _backhaul_snr(self, count: int) -> Floats:
        scenario, normals = self._scenario, np.zeros((count, self._deployment.sbs_count))
        if scenario.channel.shadowing == "per-superframe":
            self._backhaul_rng.standard_normal(out=normals)
        elif scenario.channel.shadowing == "per-link":
            rng = self._deployment.lasting_stream("backhaul links")
            normals += rng.standard_normal(normals.shape[1])
        median_db = self._deployment.median_backhaul_snr_db
        return from_db(median_db - scenario.backhaul.shadowing_db * normals)

    def _who_is_on(self, superframes: Ints) -> Bools:
        """By (superframe, address)."""
        is_on, ues = ~self._deployment.outages.are_down(superframes), self._deployment.ue_addresses
        if self._activity:
            is_on[:, ues] &= self._activity.take(len(superframes))
        if self._spans_s is not None:
            times_s, (first_s, last_s) = superframes[:, None] * self._step_s, self._spans_s.T
            is_on[:, ues] &= (first_s <= times_s) & (times_s <= last_s)
        return is_on

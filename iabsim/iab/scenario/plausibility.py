"""Refuses keys that are each within their limits, but together describe an impossible network."""

from typing import Any, NamedTuple

import numpy as np

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.iab.scenario.sections import Keys
from iabsim.radio.pathloss import close_in_loss_db
from iabsim.radio.tr38901 import FREQUENCY_RANGE_GHZ, MAX_DISTANCE_M
from iabsim.radio.units import noise_dbm

MAX_SNR_DB = 200  # far beyond any real link; with shadowing it still fits a 32-bit float


def refuse_impossible(scenario: Keys) -> None:
    """`scenario` is one stage's, with its files read in."""
    _check_bands(scenario)
    _check_lobes(scenario)
    _check_budget(scenario)
    _check_hold_time(scenario)
    _check_spread(scenario)
    if scenario.channel.model != "paper":
        _check_range(scenario)


def _check_bands(scenario: Keys) -> None:
    model, (low_ghz, high_ghz) = scenario.channel.model, FREQUENCY_RANGE_GHZ
    if model != "paper" and not low_ghz <= scenario.access.frequency_ghz <= high_ghz:
        raise UsageError(
            f"access.frequency_ghz is {scenario.access.frequency_ghz:g}, and channel.model "
            f"'{model}' holds from {low_ghz:g} to {high_ghz:g} GHz. Change one of the two."
        )
    for name in ("access", "backhaul"):
        band = getattr(scenario, name)
        if band.bandwidth_ghz > band.frequency_ghz:
            raise UsageError(
                f"{name}.bandwidth_ghz is {band.bandwidth_ghz:g}, which is wider than its carrier, "
                f"{name}.frequency_ghz = {band.frequency_ghz:g}. Both are in GHz: for "
                f"{band.bandwidth_ghz:g} MHz, write {band.bandwidth_ghz / 1000:g}."
            )


def _check_lobes(scenario: Keys) -> None:
    for end in ("sbs", "ue") if scenario.is_star else ("mbs", "sbs", "ue"):
        main_db, side_db = (
            getattr(scenario.antennas, f"{end}_{lobe}_lobe_db") for lobe in ("main", "side")
        )
        if side_db > main_db:
            raise UsageError(
                f"antennas.{end}_side_lobe_db is {side_db:g}, above antennas.{end}_main_lobe_db = "
                f"{main_db:g}. It is a gain, not an attenuation: for a side lobe 20 dB below the "
                f"main one, write {main_db - 20:g}."
            )


def _check_budget(scenario: Keys) -> None:
    access, antennas = scenario.access, scenario.antennas
    sbs_dbm = access.sbs_power_dbm + antennas.sbs_main_lobe_db
    mbs_dbm = scenario.backhaul.mbs_power_dbm + antennas.mbs_main_lobe_db
    loss_db = close_in_loss_db(np.ones(1), access.frequency_ghz, exponent=0)[0]
    noise = noise_dbm(scenario.channel.noise_dbm_per_mhz, access.bandwidth_ghz)
    snr_db = max(sbs_dbm, mbs_dbm) + antennas.ue_main_lobe_db - loss_db - noise
    if snr_db > MAX_SNR_DB:
        raise UsageError(
            f"An access link of 1 m would have an SNR of {snr_db:.0f} dB, and the limit is "
            f"{MAX_SNR_DB}. Lower the powers or the gains in [antennas], or raise "
            "channel.noise_dbm_per_mhz."
        )


def _check_hold_time(scenario: Keys) -> None:
    spell_ms = scenario.backhaul.blocked_ms
    if scenario.backhaul.blocked_fraction and spell_ms < scenario.control.superframe_ms / 5:
        raise UsageError(
            f"backhaul.blocked_ms is {spell_ms:g}, so hardly any blockage would last a superframe "
            f"of {scenario.control.superframe_ms:g} ms. If you meant seconds, write "
            f"{spell_ms * 1000:g}."
        )
    hold_ms, superframe_ms = scenario.channel.blockage_hold_ms, scenario.control.superframe_ms
    if scenario.channel.blockage == "markov" and hold_ms < min(1, superframe_ms / 20):
        raise UsageError(
            f"channel.blockage_hold_ms is {hold_ms:g}, so no link state would outlast a "
            f"superframe of {superframe_ms:g} ms. It looks like seconds. If so, write "
            f"{hold_ms * 1000:g}."
        )


def _check_spread(scenario: Keys) -> None:
    """Two nodes may share a spot. If all of three or more do, the positions are not in metres."""
    topology = scenario.topology
    listed = {name: getattr(topology, name) for name in ("sbs", "ues")}
    listed = {f"topology.{name}": at for name, at in listed.items() if isinstance(at, list)}
    if scenario.mobility.tracks:  # they may well start together
        listed["mobility.tracks"] = [
            waypoint[1:] for track in scenario.mobility.tracks for waypoint in track
        ]
        del listed["topology.ues"]
    xy_m = np.unique([point for points in listed.values() for point in points], axis=0)
    if len(xy_m) >= 3 and (np.abs(xy_m).max() < 1 or np.ptp(xy_m, axis=0).max() < 0.1):
        raise UsageError(
            f"{' and '.join(listed)}: all positions lie within {np.ptp(xy_m, axis=0).max():.2g} m, "
            "so they look like kilometres or degrees. Give metres from the MBS, or a CSV file with "
            "the columns latitude and longitude."
        )


class Whereabouts(NamedTuple):
    """Where a node can be: within `radius_m` of any of these places."""

    label: str
    xy_m: Floats
    radius_m: float = 0.0


def _check_range(scenario: Keys) -> None:
    """Refuse links too long for TR 38.901. The MBS's count too, since `mbs-only` uses them."""
    topology, mobility = scenario.topology, scenario.mobility

    def whereabouts(role: str, key: str, given: Any) -> list[Whereabouts]:
        if isinstance(given, int):
            return [
                Whereabouts("the rim of topology.radius_m", np.zeros((1, 2)), topology.radius_m)
            ]
        return [
            Whereabouts(f"{role}{index} of {key}", np.atleast_2d(places)[:, -2:])
            for index, places in enumerate(given)
        ]

    stations = [Whereabouts("the MBS", np.zeros((1, 2)))]
    stations += whereabouts("sbs", "topology.sbs", topology.sbs)
    key = "mobility.tracks" if mobility.tracks else "topology.ues"
    ues = whereabouts("ue", key, mobility.tracks or topology.ues)
    if mobility.model == "waypoint":
        ues += whereabouts("ue", key, 1)
    owners = np.repeat(np.arange(len(ues)), [len(ue.xy_m) for ue in ues])
    xy_m = np.concatenate([ue.xy_m for ue in ues])
    radii_m = np.array([ue.radius_m for ue in ues])[owners]
    farthest_m = (np.hypot(*xy_m.T) + radii_m).max()
    for station in stations:
        if farthest_m + np.hypot(*station.xy_m[0]) + station.radius_m <= MAX_DISTANCE_M:
            continue  # saves a pass over every waypoint
        apart_m = np.hypot(*(xy_m - station.xy_m).T) + radii_m + station.radius_m
        if apart_m.max() > MAX_DISTANCE_M:
            raise UsageError(
                f"channel.model '{scenario.channel.model}' holds up to {MAX_DISTANCE_M:,.0f} m, "
                f"but a link from {station.label} to {ues[owners[apart_m.argmax()]].label} can be "
                f"{apart_m.max():,.0f} m long. Check that positions are in metres from the MBS, "
                "and bring the two closer."
            )

"""What a UE would measure at each outdoor point, and which SBSs have a clear way to a donor."""

import numpy as np

from iabsim.arrays import Array, Floats, Ints
from iabsim.errors import UsageError
from iabsim.iab.rules import NO_PARENT
from iabsim.iab.world.channel import CHUNK_LINKS
from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.draws import STATE_NAMES
from iabsim.iab.world.relaying import mean_gain
from iabsim.radio.geometry import distances_m
from iabsim.radio.units import from_db, noise_dbm, to_db
from iabsim.system.presentation import Survey
from iabsim.tables import Row

MAX_POINTS = 2_000_000
MAX_POINT_LINKS = 500_000_000
MOST_NAMED = 10


def survey(deployment: Deployment, nodes: list[Row], step_m: float) -> Survey:
    """`nodes` are the rows of nodes.csv."""
    xy_m = _outdoor_grid(deployment, step_m)
    chunks = np.array_split(xy_m, 1 + len(xy_m) * len(deployment.cells) // (5 * CHUNK_LINKS))
    parts = zip(*(_best_links(deployment, chunk) for chunk in chunks), strict=True)
    cell, state, snr, sinr = map(np.concatenate, parts)
    names = np.array(deployment.stations.names, object)[deployment.cells]
    columns: dict[str, Array] = {"x_m": xy_m[:, 0], "y_m": xy_m[:, 1]}
    columns |= {"cell": np.where(state > 0, names[cell], ""), "link": STATE_NAMES[state]}
    for name, ratio in (("snr_db", snr), ("sinr_db", sinr)):
        columns[name] = np.where(state > 0, to_db(ratio).round(4), np.nan)
    outage, nlos, los = np.bincount(state, minlength=3) / len(state)
    findings = [
        f"Of {len(xy_m):,} outdoor points, the best link is LOS at {los:.1%} and NLOS at "
        f"{nlos:.1%}, and {outage:.1%} are in outage."
    ]
    stations, links = [row for row in nodes if row["role"] != "ue"], list[Row]()
    if deployment.streets and deployment.serving_role == "sbs":
        stations, links = _with_clear_paths(deployment, stations)
        findings.append(_finding_on_paths(deployment, stations))
    maps = {"snr_db": "SNR of the best cell (dB)", "sinr_db": "SINR of that cell (dB)"}
    labels = ("in outage", "clear backhaul", "no clear path")
    return Survey(step_m, columns, maps, stations, links, "los_hops", labels, findings)


def _outdoor_grid(deployment: Deployment, step_m: float) -> Floats:
    radius_m = deployment.scenario.topology.radius_m
    most = min(MAX_POINTS, MAX_POINT_LINKS // len(deployment.cells))
    least_m = radius_m * np.sqrt(np.pi / most)
    if not least_m <= step_m <= radius_m:
        raise UsageError(
            f"--step-m is {step_m:g}. A map of these cells may have {most:,} points, so within "
            f"topology.radius_m, give a step from {1.01 * least_m:.3g} to {radius_m:g} m."
        )
    steps = int(radius_m / step_m + 1e-9)
    line_m = (np.arange(-steps, steps + 1) * float(step_m)).round(6)
    xy_m = np.stack(np.meshgrid(line_m, line_m), -1).reshape(-1, 2)
    xy_m = xy_m[np.hypot(*xy_m.T) <= radius_m]
    if deployment.city:
        parts = np.array_split(xy_m, 1 + len(xy_m) // CHUNK_LINKS)
        xy_m = np.concatenate([part[deployment.city.are_outdoors(part)] for part in parts])
    if not len(xy_m):
        raise UsageError("No point of the map is outdoors. Lower --step-m, or raise the radius.")
    return xy_m


def _best_links(deployment: Deployment, xy_m: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """The cell, the state, the SNR and the SINR of each point's strongest link.

    A link has its median state and no shadowing, and a stray beam has its mean gain.
    """
    scenario, stations, cells = deployment.scenario, deployment.stations, deployment.cells
    distance_m = distances_m(xy_m, stations.xy_m[cells])
    is_clear = deployment.clear_links(xy_m, cells)
    if is_clear is None:
        is_los, is_reached = (chance > 0.5 for chance in deployment.state_probabilities(distance_m))
    else:  # nothing passes by
        _, reach = deployment.state_probabilities(distance_m, np.zeros_like(is_clear))
        is_los, is_reached = is_clear, is_clear | (reach > 0.5)
    noise = noise_dbm(scenario.channel.noise_dbm_per_mhz, scenario.access.bandwidth_ghz)
    budget_db = (stations.power_dbm + stations.main_lobe_db)[cells] - noise
    loss_db = np.where(is_los, *deployment.link_model.loss_db(distance_m))
    snr = from_db(budget_db + deployment.ue_antenna.main_lobe_db - loss_db) * is_reached
    best = np.arange(len(snr)), snr.argmax(1)
    stray = snr * deployment.relaying.mean_gains()[cells] * mean_gain(*deployment.ue_antenna)
    stray[best] = 0
    state = is_los[best].astype(int) + is_reached[best]
    return best[1], state, snr[best], snr[best] / (1 + stray.sum(1))


def _with_clear_paths(deployment: Deployment, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Each station's fewest clear hops to a donor, and the shortest link that gives it those."""
    assert deployment.streets
    stations, relaying = deployment.stations, deployment.relaying
    apart_m = distances_m(stations.xy_m, stations.xy_m)
    apart_m[~deployment.streets.backhaul_is_clear] = np.inf
    hops, parents = np.where(relaying.is_donor(), 0, -1), np.full(relaying.stations, NO_PARENT)
    for level in range(relaying.max_hops):
        offers_m = np.where(hops == level, apart_m, np.inf)
        joins = (hops < 0) & np.isfinite(offers_m).any(1)
        hops[joins], parents[joins] = level + 1, offers_m[joins].argmin(1)
    by_name = {
        name: n if n >= 0 else None for name, n in zip(stations.names, hops.tolist(), strict=True)
    }
    links = [
        {"parent": stations.names[parent], "child": child, "link": "los"}
        for child, parent in zip(stations.names, parents.tolist(), strict=True)
        if parent != NO_PARENT
    ]
    return [row | {"los_hops": by_name[row["node"]]} for row in rows], links


def _finding_on_paths(deployment: Deployment, stations: list[Row]) -> str:
    cut_off = [row["node"] for row in stations if row["los_hops"] is None]
    path = f"clear path to a donor within backhaul.max_hops = {deployment.relaying.max_hops}"
    if not cut_off:
        return f"Every SBS has fibre, or a {path}."
    named = ", ".join(cut_off[:MOST_NAMED]) + " and more" * (len(cut_off) > MOST_NAMED)
    return f"SBSs with no {path}: {len(cut_off):,} of {deployment.sbs_count:,} ({named})."

"""Line of sight, against a check that shares neither code nor method with the product's."""

from itertools import pairwise

import numpy as np
import pytest
from support import STEADY, deployment_of, draws_of

from iabsim.iab.world.draws import LOS, NLOS, OUTAGE
from iabsim.radio import sight


def contains(building, x, y):
    """By the number of edges that lie to the east."""
    is_inside = False
    for ring in (building["outline"], *building.get("courtyards", ())):
        for (x0, y0), (x1, y1) in zip(ring, [*ring[1:], ring[0]], strict=True):
            if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
                is_inside = not is_inside
    return is_inside


def passes_through(building, one, other):
    """Cuts the ray wherever it meets an edge's line, and asks if any piece is inside."""
    (ax, ay, az), (bx, by, bz), cuts = one, other, [0.0, 1.0]
    for ring in (building["outline"], *building.get("courtyards", ())):
        for (x0, y0), (x1, y1) in zip(ring, [*ring[1:], ring[0]], strict=True):
            before, after = (
                (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in [(ax, ay), (bx, by)]
            )
            if before * after < 0:
                cuts.append(before / (before - after))
    cuts.sort()
    return any(
        min(az + start * (bz - az), az + end * (bz - az)) < building["height_m"]
        and contains(
            building, ax + (start + end) / 2 * (bx - ax), ay + (start + end) / 2 * (by - ay)
        )
        for start, end in pairwise(cuts)
    )


def is_clear(buildings, one, other):
    return not any(passes_through(building, one, other) for building in buildings)


def random_scene(rng, count):
    """Spiky stars, which may overlap, and half of which have a courtyard. None is at the origin."""
    buildings = []
    while len(buildings) < count:
        centre, size_m, corners = rng.uniform(-110, 110, 2), rng.uniform(8, 35), rng.integers(5, 12)
        angles = (np.arange(corners) + rng.uniform(0, 0.6, corners)) * 2 * np.pi / corners
        ways = np.column_stack([np.cos(angles), np.sin(angles)])[:: rng.choice([1, -1])]
        outline = centre + ways * size_m * rng.uniform(0.45, 1, (corners, 1))
        courtyards = [(centre + ways * size_m * 0.4).tolist()] * int(rng.integers(2))
        building = {"outline": outline.tolist(), "courtyards": courtyards}
        if np.hypot(*centre) > size_m + 1:
            buildings.append(building | {"height_m": rng.uniform(1, 30)})
    return buildings


def mismatches(seed, buildings=12, sbs=6, ues=15):
    """The links that the world draws otherwise than the check says, and the check's answers."""
    rng = np.random.default_rng(seed)
    scene, (mbs_m, sbs_m, ue_m) = random_scene(rng, buildings), rng.uniform([5, 2, 1], [60, 25, 12])
    keys = {"buildings": scene, "sbs": sbs, "ues": ues, "radius_m": 130, "seed": seed}
    keys |= {"mbs_height_m": mbs_m, "sbs_height_m": sbs_m, "ue_height_m": ue_m}
    moving = {"mobility.model": "waypoint", "mobility.speed_m_s": 200, "access.mbs_serves": True}
    deployment = deployment_of(STEADY | moving | {"topology": keys})
    draws = draws_of(deployment, 3)
    stations = [(*at, sbs_m) for at in deployment.sbs_xy_m.tolist()] + [(0, 0, mbs_m)]
    ends = [(*at, ue_m) for at in draws.ue_xy_m.reshape(-1, 2).tolist()] + stations
    expected = np.array([[is_clear(scene, end, station) for station in stations] for end in ends])
    found = np.vstack([draws.states.reshape(-1, sbs + 1) == LOS, deployment.mesh.is_los])
    return int((found != expected).sum()), expected


@pytest.mark.parametrize("seed", range(8))
def test_random_scenes_agree_with_brute_force(seed):
    wrong, expected = mismatches(seed)
    assert wrong == 0
    assert 0.05 < expected.mean() < 0.95


def box(west, south, east, north, height_m):
    corners = [[west, south], [east, south], [east, north], [west, north]]
    return {"outline": corners, "height_m": height_m}


def seen_from(sbs, ues, *buildings, **topology):
    keys = {"sbs": [sbs], "ues": ues, "buildings": list(buildings)} | topology
    deployment = deployment_of(STEADY | {"topology": keys})
    is_los = draws_of(deployment, 1).states[0, :, 0] == LOS
    return is_los.tolist(), deployment.streets.mounts[0], deployment.streets.antennas.height_m[0]


def test_a_low_building_casts_a_shadow_that_ends():
    # From 10 m down to 1.5 m, a ray clears 5 m at 30 m if it is at least 30 * 8.5 / 5 = 51 m long.
    ues = [[19, 50], [31, 50], [50.9, 50], [51.1, 50]]
    assert seen_from([0, 50], ues, box(20, 40, 30, 60, 5))[0] == [True, False, False, True]


def test_no_ray_slips_through_a_corner_or_between_neighbours():
    terrace = box(20, 50, 30, 60, 20), box(20, 40, 30, 50, 20)
    assert seen_from([10, 50], [[40, 50]], *terrace)[0] == [False]
    assert seen_from([10, 40], [[40, 70]], terrace[0])[0] == [False]


@pytest.mark.parametrize("x_m", [20, 20.001, 21.9])
def test_a_site_on_a_wall_sees_its_street_and_not_through_the_building(x_m):
    ues = [[0, 50], [19, 99], [70, 50]]
    assert seen_from([x_m, 50], ues, box(20, 30, 60, 70, 20)) == ([True, True, False], "wall", 10)


def test_a_wall_between_neighbours_is_no_place_for_a_site():
    terrace = box(20, 30, 40, 70, 20), box(40, 30, 60, 70, 24)
    assert seen_from([40.5, 50], [[70, 50]], *terrace) == ([True], "roof", 27)


@pytest.mark.parametrize(("height_m", "raised_m"), [(10, 23), (21, 21)])
def test_a_site_on_a_roof_sees_past_it_but_not_through_another_wing(height_m, raised_m):
    wings = {
        "outline": [
            [20, 30],
            [100, 30],
            [100, 70],
            [90, 70],
            [90, 40],
            [60, 40],
            [60, 70],
            [20, 70],
        ]
    }
    ues = [[15, 50], [40, 75], [70, 50], [105, 50], [45, 50]]
    found = seen_from([40, 50], ues, wings | {"height_m": 20}, sbs_height_m=height_m)
    assert found == ([True, True, True, False, False], "roof", raised_m)


def test_a_ue_on_a_wall_is_outdoors_and_one_below_a_roof_is_not():
    ues = [[20, 50], [20.001, 50], [21, 50], [60, 50]]
    assert seen_from([0, 50], ues, box(20, 30, 60, 70, 2))[0] == [True, True, False, False]
    assert seen_from([0, 50], ues, box(20, 30, 60, 70, 2), ue_height_m=3)[0] == [True] * 4


@pytest.mark.parametrize(
    ("model", "blockage", "passing", "outage"),
    [
        ("paper", "auto", 0.2, 1 - np.exp(1.8 - 150 / 50)),
        ("paper", "markov", 0.2, 1 - np.exp(1.8 - 150 / 50)),
        ("paper", "static", 0, 1 - np.exp(1.8 - 150 / 50)),
        ("paper", "off", 0, 0),
        ("umi", "auto", 0, 0),
        ("uma", "independent", 0.2, 0),
    ],
)
def test_blockage_passes_through_clear_links_and_others_are_never_los(
    model, blockage, passing, outage
):
    topology = {"sbs": [[0, 0]] * 40, "ues": [[-150, 0], [150, 0]] * 20}
    topology["buildings"] = [box(20, -9, 30, 9, 30)]
    channel = {"model": model, "blockage": blockage}
    keys = {"topology": topology, "channel": channel, "access.blocked_fraction": 0.2}
    states = draws_of(deployment_of(keys), 60).states
    clear, obstructed = states[:, ::2], states[:, 1::2]
    assert (clear != LOS).mean() == pytest.approx(passing, rel=0.1)
    assert (clear == OUTAGE).mean() == pytest.approx(passing * outage, rel=0.1)
    assert (obstructed == OUTAGE).mean() == pytest.approx(outage, rel=0.1)
    assert obstructed.max() == NLOS
    assert (clear[1:] != clear[:-1]).any() == bool(passing)


def test_nodes_are_uniform_outdoors_and_stay_as_more_are_added():
    half = {"topology.buildings": [box(1, -300, 300, 300, 20)], "topology.sbs": 1}
    few, many = (deployment_of(half | {"topology.ues": n}).ue_xy_m for n in (10, 4000))
    assert (many[:10] == few).all()
    assert many[:, 0].max() < 1
    assert many[:, 0].mean() == pytest.approx(-4 * 200 / 3 / np.pi, abs=3)  # a half disc's centroid


def test_walkers_keep_their_speed_and_cross_no_wall():
    scene = random_scene(np.random.default_rng(5), 14)
    keys = {"topology": {"buildings": scene, "ues": 8, "sbs": 1, "radius_m": 130}}
    keys |= {"mobility": {"model": "waypoint", "speed_m_s": 1.9}}
    deployment = deployment_of(keys)
    for ue, start in enumerate(deployment.ue_xy_m):
        path = deployment.city.walk(np.random.default_rng(ue), start, 130, 1.9, 0, 900).tolist()
        assert path[-1][0] > 900
        for (then_s, *one), (now_s, *other) in pairwise(path):
            assert is_clear(scene, (*one, 0), (*other, 0))
            assert np.hypot(*np.subtract(other, one)) == pytest.approx(1.9 * (now_s - then_s))
            assert np.hypot(*other) <= 130


def test_a_walker_steps_off_a_wall_and_one_indoors_stands():
    keys = {"topology": {"buildings": [box(20, 30, 60, 70, 9)], "ues": [[20, 50], [40, 50]]}}
    xy_m = draws_of(deployment_of(keys | {"mobility.model": "waypoint"}), 50).ue_xy_m
    assert xy_m[1:, 0, 0].max() < 20 and np.hypot(*(xy_m[-1, 0] - [20, 50])) > 6
    assert (xy_m[:, 1] == [40, 50]).all()


def test_the_shortcuts_change_no_answer_from_roofs_or_over_low_houses(monkeypatch):
    """With one sector no wall fills any, so every wall is tried."""
    rng = np.random.default_rng(1)
    scene, xy_m = random_scene(rng, 25), rng.uniform(-110, 110, (1500, 2))
    city = deployment_of({"topology.buildings": scene}).city
    antennas, mounts = city.mount(xy_m[:30], rng.uniform(2, 35, 30))
    points_m = sight.as_places(xy_m[city.are_outdoors(xy_m)])
    answers = []
    for sectors in (sight.SECTORS, 1):
        monkeypatch.setattr(sight, "SECTORS", sectors)
        lines = sight.Sightlines(city.walls, antennas, 1.5)
        answers.append([*lines.to_points(np.arange(30), points_m), *lines.between_antennas()])
    assert mounts.count("roof") > 5
    np.testing.assert_array_equal(*answers)

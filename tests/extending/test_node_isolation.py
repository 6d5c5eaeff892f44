"""A program can reach only what its node could know."""

import inspect
from contextlib import suppress
from dataclasses import FrozenInstanceError
from itertools import combinations
from numbers import Real
from pathlib import Path

import numpy as np
import pytest

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.iab.system import Iab
from iabsim.iab.world.backhaul import Backhaul
from iabsim.radio.units import to_db
from iabsim.symbiotic.system import Symbiotic
from iabsim.system.agent import Agent, Team
from iabsim.system.node import Node
from iabsim.system.scheme import Scheme

NOW, SUPERFRAMES = 2, 5
# Numbers that turn up nowhere by chance.
SEED, OUTAGE_START, OUTAGE_LENGTH, LEAVING = 987_654_321, 424_242, 535_353, 646_464
PLANS = {SEED, OUTAGE_START, OUTAGE_LENGTH, OUTAGE_START + OUTAGE_LENGTH, LEAVING}
OUTAGE = {"start_superframe": OUTAGE_START, "superframes": OUTAGE_LENGTH}
BRIEF = {"seed": SEED, "evaluation.superframes": SUPERFRAMES}
BRIEF |= {"training.superframes_per_episode": SUPERFRAMES, "training.epsilon_start": 0.5}
IAB = {"topology.ues": 3, "topology.sbs": 2, "topology.radius_m": 60, "training.hidden": [4]}
IAB |= {"mobility.model": "waypoint", "channel.shadowing": "per-superframe"}
IAB |= {"control.outages": [OUTAGE | {"node": "sbs1"}], "training.updates_per_episode": 1}
SYMBIOTIC = {"control.outages": [OUTAGE | {"node": "user1"}], "training.minibatch": 4}
SYMBIOTIC |= {"training.replay": 20}
SYMBIOTIC |= {"training.centralized_hidden": [4], "training.distributed_hidden": [4]}
STEPS = {f"{stage}.devices_on": [[LEAVING, 1]] for stage in ("training", "evaluation")}
CASES = {name: ({}, IAB | {"schemes": [name]}) for name in Iab.schemes} | {
    name: ("symbiotic", SYMBIOTIC | {"schemes": [name]} | ({} if name == "centralized" else STEPS))
    for name in Symbiotic.schemes
}
CASES["on devices"] = ("symbiotic", CASES["distributed"][1] | {"control.units": "devices"})
EXAMPLE = Path(__file__).parents[2] / "examples" / "own_learner.toml"
CASES["own learner"] = (EXAMPLE, IAB | {"schemes": ["bandit"]})
TREES = IAB | {"topology.sbs": 4, "topology.wired": [3], "access.mbs_serves": True}
TREES |= {"backhaul.blockages": [OUTAGE | {"between": ["mbs", "sbs0"]}]}
TREES |= {"backhaul.band": "in-band", "backhaul.parents": ["mbs", "sbs0", "sbs3", "mbs"]}
CASES |= {
    f"{scheme} over {routing}": ({}, TREES | {"schemes": [scheme], "backhaul.routing": routing})
    for scheme, routing in [("joint", "fixed"), ("maddqn", "widest-path"), ("matched", "central")]
}


def needs_no_argument(method):
    with suppress(TypeError):
        return inspect.signature(method).bind() is not None
    return False


def parts_of(thing):
    """What is one step away, each with how a program would write that step."""
    if isinstance(thing, np.ndarray):
        yield ".base", thing.base
        yield ".flat", set(np.unique(thing[thing == thing]).tolist())
    elif isinstance(thing, np.random.Generator):
        yield ".bit_generator.seed_seq", thing.bit_generator.seed_seq
    elif isinstance(thing, memoryview):
        yield ".obj", thing.obj
    elif isinstance(thing, dict):
        yield from (("[...]", item) for item in thing.items())
    elif isinstance(thing, set | frozenset):
        yield from (("[...]", item) for item in thing)
    elif isinstance(thing, list | tuple):
        yield from ((f"[{place}]", item) for place, item in enumerate(thing))
    elif inspect.isroutine(thing):
        if (thing.__module__ or "").startswith("iabsim.") and needs_no_argument(thing):
            with suppress(iabsim.UsageError):
                yield "()", thing()
    elif not isinstance(thing, Real | np.generic | str | bytes | bytearray | type | None):
        if type(thing).__module__.startswith("torch"):
            if hasattr(thing, "numpy"):
                yield ".flatten()", set(thing.detach().flatten().tolist())
            return
        for name in dir(thing):
            if not name.startswith(("_", "model_")):  # the latter are pydantic's own
                with suppress(AttributeError):
                    yield f".{name}", getattr(thing, name)


def reachable(**given):
    """By identity, all that public names lead to, and the way there."""
    found, waiting = {}, list(given.items())
    for way, thing in waiting:
        if id(thing) not in found:
            assert len(found) < 20_000, f"The walk never ends: {way}"
            found[id(thing)] = way, thing
            waiting += [(way + step, part) for step, part in parts_of(thing)]
    return found


def numbers(*arrays):
    """Zeros and ones say nothing about where they came from."""
    return {value for array in arrays for value in np.ravel(array).tolist() if value % 1}


def iab_secrets(world, node):
    draws, index = world.measured.draws, node.index
    heard = [np.where(levels > 0, levels, 1) for levels in (draws.snr, draws.sinr)]
    by_ue = [draws.ue_xy_m, *heard, *map(to_db, heard)]
    every = numbers(*by_ue, draws.backhaul_snr, world.deployment.sbs_xy_m, world.throughput_gbps)
    by_station = tree_measurements(world) if draws.mesh else []
    every |= numbers(*by_station)
    if node.role == "ue":
        return every - numbers(*(a[: NOW + 1, index] for a in by_ue), world.throughput_gbps[index])
    so_far = draws.backhaul_snr[: NOW + 1]
    station = world.deployment.station_at[node.address]
    every -= numbers(*(a[: NOW + 1, station] for a in by_station))
    return every - numbers(so_far if node.role == "mbs" else so_far[:, index])


def tree_measurements(world):
    """Each by (superframe, the station that can make it)."""
    snr, carried = world.measured.draws.mesh.snr, world.backhaul.carried
    levels = [np.where(levels > 0, levels, 1) for levels in (snr, carried.sinr)]
    bearings_rad = world.deployment.mesh.bearings_rad[None]
    bearings = bearings_rad, np.degrees(bearings_rad)
    return [*levels, *map(to_db, levels), *bearings, carried.capacity_gbps]


def symbiotic_secrets(world, node):
    deployment = world.deployment
    snr = np.array(list(deployment.snr_draws(0)))
    every = numbers(snr, deployment.mean_snr(), deployment.user_xy_m, deployment.device_xy_m)
    decoded = world.decoded.get(node.index, ()) if node.role == "user" else ()
    return every - numbers([snr[NOW, link.device, node.index] for link in decoded])


class Inspected(Exception):
    """Ends the episode, which calling every method has disturbed."""


def leaks(case, stage, monkeypatch):
    """Each way from what a program is given to something that it should not have."""
    (trial,) = Plan(iabsim.load(CASES[case][0], BRIEF | CASES[case][1])).trials.values()
    given, found = [], []
    secrets_of = symbiotic_secrets if CASES[case][0] == "symbiotic" else iab_secrets
    programs = [(part.types[stage], role) for part in trial.parts for role in part.roles]
    for scheme_type, role in programs:

        def start(scheme, node, program=getattr(scheme_type, role)):  # noqa: B008
            given.append((scheme, node))
            return program(scheme, node)

        monkeypatch.setattr(scheme_type, role, start)

    def look_around(superframe, _log, _figures, world):
        if superframe < NOW:
            return
        held = [*getattr(world, "measured", world).__dict__.values()]
        held += getattr(getattr(world, "measured", None), "draws", ())
        if backhaul := getattr(world, "backhaul", None):
            held += [*world.measured.draws.mesh, *backhaul.carried]
            held += [*vars(world.deployment.mesh).values(), *world.deployment.relaying._columns]
        held = [array for array in held if isinstance(array, np.ndarray)]
        views = {node: reachable(self=scheme, node=node) for scheme, node in given}
        for node, view in views.items():
            secrets = secrets_of(world, node) | PLANS
            for way, thing in view.values():
                is_array = isinstance(thing, np.ndarray)
                if (
                    (isinstance(thing, Real) and thing in secrets)
                    or (is_array and any(np.may_share_memory(thing, array) for array in held))
                    or isinstance(thing, Team | Backhaul | type(world) | type(world.deployment))
                ):
                    found.append(f"{node.name}: {way}")
        private = Scheme | Node | Agent | np.ndarray | np.random.Generator | bytearray | memoryview
        for (one, view), (other, others_view) in combinations(views.items(), 2):
            for way, thing in map(view.get, view.keys() & others_view.keys()):
                if isinstance(thing, private):
                    found.append(f"{one.name} shares with {other.name}: {way}")
        raise Inspected

    with pytest.raises(Inspected):
        trial.emulate(stage, 0, look_around)
    assert {node.name for _, node in given} == set(trial.roster.names)
    assert len(given) == sum(len(trial.roster.members[role]) for _, role in programs)
    assert len({id(scheme) for scheme, _ in given}) == len(given)
    return found


@pytest.mark.parametrize("stage", ["training", "evaluation"])
@pytest.mark.parametrize("case", [case for case in CASES if case != "optimal"])
def test_no_public_name_leads_to_what_a_node_could_not_know(case, stage, monkeypatch):
    assert leaks(case, stage, monkeypatch) == []


@pytest.mark.parametrize("stage", ["training", "evaluation"])
def test_the_base_station_of_optimal_is_told_the_present_gains_and_no_more(stage, monkeypatch):
    assert (leaks("optimal", stage, monkeypatch)) == ["bs: node.true_snr().flat[...]"] * 3 * 3


def test_a_program_cannot_change_the_routes_or_the_backhauls_rules():
    """The world judges grants by the same objects."""
    (trial,) = Plan(iabsim.load({}, BRIEF | CASES["joint over fixed"][1])).trials.values()
    routes = trial.world("evaluation", 0).read_routes()
    for thing in (routes, trial.network("evaluation").relaying):
        for name in (name for name in vars(thing) if not name.startswith("_")):
            hash(getattr(thing, name))  # refuses a list or an array
            with pytest.raises(FrozenInstanceError):
                setattr(thing, name, None)

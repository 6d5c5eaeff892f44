import fault_simulation
import pytest
from fault_simulation import VARIANTS, run_case
from faults import multi_hop
from support import episode_of, sized, throughputs_gbps

from iabsim.iab.nodes.roles import Sbs
from iabsim.iab.routing.beacons import SbsChooses
from iabsim.iab.routing.neighbours import HeardTree
from iabsim.iab.world.backhaul import Backhaul
from iabsim.iab.world.links import Links
from iabsim.iab.world.reasons import Inquiry
from iabsim.iab.world.tree import Trees
from iabsim.iab.world.world import World
from iabsim.kernel.log import DELIVERED, LATE, SuperframeLog
from iabsim.kernel.port import Port

every_variant = pytest.mark.parametrize(("scheme", "stage"), VARIANTS)


def transmissions(episode):
    return [sent for frame in episode.setup + episode.superframes for sent in frame.transmissions]


@every_variant
def test_random_faults_break_no_invariant(scheme, stage):
    for number in range(VARIANTS.index((scheme, stage)), 240, len(VARIANTS)):
        try:
            run_case(number)
        except Exception as error:
            error.add_note(f"python tools/fault_simulation.py --cases 1 --first {number}")
            raise


@pytest.mark.parametrize(
    ("owner", "name", "broken", "complaint"),
    [
        (Port, "unconfirmed", lambda *_: (), "belief"),
        (World, "notes", lambda world, notes=World.notes: notes(world)[:-1], "one reason for each"),
        (Inquiry, "_is_down", lambda *_: True, "wrong reason"),
        (SuperframeLog, "failures", lambda *_: [], "wrong reason"),
        (
            Sbs,
            "admit",
            lambda sbs, shares, admit=Sbs.admit: admit(sbs, dict.fromkeys(shares, 1.0)),
            "overdrew|grant",
        ),
    ],
)
def test_the_checkers_notice_a_broken_part(monkeypatch, owner, name, broken, complaint):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=complaint):
        for number in range(0, 1000, len(VARIANTS)):
            run_case(number)


@every_variant
def test_random_faults_in_a_backhaul_with_relays_break_no_invariant(scheme, stage):
    """Each variant meets each routing at least twice."""
    for number in range(VARIANTS.index((scheme, stage)), 220, len(VARIANTS)):
        try:
            multi_hop.run_case(number)
        except Exception as error:
            error.add_note(
                f"python tools/fault_simulation.py --multi-hop --cases 1 --first {number}"
            )
            raise


@pytest.mark.parametrize(
    ("owner", "name", "broken", "complaint"),
    [
        (Links, "_schedule", lambda _, sinr, behind, needs: 0.9 * (behind > 0), "shares exceed 1"),
        (Trees, "least_on_path", lambda _, values: values, "over capacity|no path|no share"),
        (Backhaul, "why_no_path", lambda *_: ("sbs0 has found no parent", [0]), "wrong link"),
        (SbsChooses, "_may_wait", lambda *_: True, "could have a path"),
        (SbsChooses, "_release", lambda *_: None, "wrong children"),
        (HeardTree, "note", lambda *_: None, "wrong parent"),
    ],
)
def test_the_checkers_of_relays_notice_a_broken_part(monkeypatch, owner, name, broken, complaint):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=complaint):
        for number in range(VARIANTS.index(("sl", "evaluation")), 2000, len(VARIANTS)):
            multi_hop.run_case(number)


def test_an_sbs_that_returns_while_the_ues_explore_is_used_again():
    run_case(258)


def test_the_tool_names_a_failing_case_and_exits_with_1(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["fault_simulation.py", "--cases", "3", "--first", "7"])
    monkeypatch.setattr(fault_simulation, "run_case", lambda number: 1 / (number - 8))
    assert fault_simulation.main() == 1
    printed = capsys.readouterr().out
    assert "Case 8 failed" in printed
    assert "3 cases from 7: 1 failed." in printed


@every_variant
@pytest.mark.parametrize("ack", ["ideal", "explicit"])
def test_total_loss_ends_normally_with_nothing_carried(scheme, stage, ack):
    episode = episode_of(scheme, sized(5, 3) | {"control.loss": 1.0, "control.ack": ack}, 4, stage)
    assert throughputs_gbps(episode) == [0.0] * 4
    fates = {sent.fate for sent in transmissions(episode)}
    assert fates
    assert DELIVERED not in fates


@every_variant
@pytest.mark.parametrize("ack", ["ideal", "explicit"])
def test_overhead_and_timing_are_continuous_at_zero_loss(scheme, stage, ack):
    lossless, nearly = (
        episode_of(scheme, sized(6, 3) | {"control.loss": loss, "control.ack": ack}, 4, stage)
        for loss in (0.0, 1e-12)
    )
    one, other = (
        [(sent.kind, sent.src, sent.dst, sent.size_bytes) for sent in transmissions(episode)]
        for episode in (lossless, nearly)
    )
    assert sorted(one) == sorted(other)
    assert ("ack" in {kind for kind, *_ in one}) == (ack == "explicit")
    assert throughputs_gbps(lossless) == throughputs_gbps(nearly)
    assert nearly.timetable.setup_ns == pytest.approx(lossless.timetable.setup_ns, rel=1e-4)


@every_variant
def test_nothing_is_late_without_loss(scheme, stage):
    """With no retries and no latency, a window is no longer than the airtime of its load."""
    shapes = [
        (30, 20, 200, 20),
        (30, 20, 200, 2),
        (40, 3, 40, 20),
        (9, 30, 60, 1),
        (140, 4, 150, 9),
    ]
    for seed, (ues, sbs, radius_m, places) in enumerate(shapes * 2):
        keys = sized(ues, sbs, float(radius_m), seed) | {
            "access.max_ues_per_sbs": places,
            "control.retries": 0,
            "control.latency_ms": 0.0,
            "control.ack": ["ideal", "explicit"][seed % 2],
            "control.link_states": ["on-change", "packed"][seed % 3 == 2],
            "mobility.model": ["static", "waypoint"][seed % 4 == 3],
            "training.epsilon_start": 0.5,
        }
        episode = episode_of(scheme, keys, 4, stage)
        assert not [sent.kind for sent in transmissions(episode) if sent.fate == LATE], keys


EDGES = {
    "one UE": sized(1, 3),
    "one SBS": sized(5, 1),
    "more UEs than places": sized(7, 2) | {"access.max_ues_per_sbs": 2},
    "more UEs than blocks": sized(7, 3) | {"backhaul.blocks": 2},
    "a UE out of reach": {"topology.ues": [[9e4, 0.0], [5.0, 5.0]], "topology.sbs": 2},
    "every UE out of reach": {"topology.ues": [[9e4, 0.0]], "topology.sbs": 2},
    "all in one spot": {"topology.ues": [[0.0, 0.0]] * 2, "topology.sbs": [[0.0, 0.0]] * 2},
}


@every_variant
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("edge", EDGES)
def test_edge_sizes_give_the_right_rates_and_the_exact_count(scheme, stage, edge):
    episode = episode_of(scheme, EDGES[edge] | {"training.epsilon_start": 0.5}, 4, stage)
    assert len(episode.superframes) == 4
    fault_simulation.check_capacity(episode, episode.draws())
    fault_simulation.check_throughput(episode, episode.draws())


def test_nothing_is_late_when_every_sbs_returns_at_once():
    outages = [{"node": f"sbs{sbs}", "start_superframe": 1, "superframes": 1} for sbs in range(40)]
    keys = {"control.outages": outages, "control.retries": 0, "control.latency_ms": 0.0}
    episode = episode_of("maddqn", sized(60, 40, 200.0) | keys, 3)
    assert LATE not in {sent.fate for sent in episode.superframes[2].transmissions}

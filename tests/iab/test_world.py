"""What the world carries for given commitments, and how the tables add it up.

A user's scheme commits to whatever a script says. Every link is in LOS with no shadowing, and every
beam covers the whole circle, so each rate follows from the distances alone.
"""

from math import dist, log2, log10
from statistics import fmean, quantiles

import pytest
import references

import iabsim
from iabsim.iab.world.reasons import REASONS

SBS_XY_M = [[-100.0, 0.0], [150.0, 0.0]]
UE_XY_M = [[-110.0, 0.0], [-100.0, 30.25], [150.0, -20.0], [100.0, 0.0]]
UES = range(len(UE_XY_M))
KEYS = {
    "topology.sbs": SBS_XY_M,
    "topology.ues": UE_XY_M,
    "channel.blockage": "off",
    "channel.shadowing": "off",
    "antennas.sbs_beamwidth_deg": 360.0,
    "antennas.ue_beamwidth_deg": 360.0,
}
SOURCE = """
from iabsim.iab import DATA, START, Message, Phase, Scheme

FILLER = Message("filler", "ue", "mbs", "Takes up time.")
LINKS = Message("links", "ue", "mbs", "", sbs=list[int], snr_db=list[float], sinr_db=list[float])


class Scripted(Scheme):
    serving_role = "mbs" if {direct} else "sbs"

    def phases(self):
        reports = LINKS.load(4, [1] * 2, [1.0] * 2, [1.0] * 2)
        return [Phase("before", reports), Phase(DATA), Phase("after", FILLER.load(90))]

    def follow(self, node, part, commit):
        script = {script}
        while True:
            yield node.until(START)
            step = script[node.superframe % len(script)][part]
            if part == "attach":
                node.send(0, LINKS, *node.links())
            if node.index in step:
                commit(step[node.index])

    def ue(self, ue):
        first_cell = self.network.mbs_cell if self.serving_role == "mbs" else 0
        return self.follow(ue, "attach", lambda cell: ue.attach(first_cell + cell))

    def sbs(self, sbs):
        serves = self.serving_role == "sbs"
        return self.follow(sbs, "admit", sbs.admit if serves else lambda _: None)

    def mbs(self, mbs):
        def commit(shares):
            mbs.grant(shares)
            if self.serving_role == "mbs":
                mbs.admit({script}[mbs.superframe % len({script})]["admit"][0])

        return self.follow(mbs, "grant", commit)
"""


@pytest.fixture
def play(tmp_path):
    def run(script, keys=None, direct=False):
        """The script has a `step` for each superframe, and starts again when it runs out."""
        (tmp_path / "scripted.py").write_text(SOURCE.format(script=script, direct=direct))
        (tmp_path / "scenario.toml").write_text('schemes = ["scripted:Scripted"]')
        keys = KEYS | {"evaluation.superframes": len(script)} | (keys or {})
        return iabsim.run(tmp_path / "scenario.toml", keys, out=tmp_path / "run")

    return run


def notes_of(run, part="text"):
    """For each superframe, the trace's note on each node that has one."""
    superframes = run.open_trace().superframes(None, (), ())
    return [{note["node"]: note[part] for note in each.notes} for each in superframes]


def step(admit, attach=None, grant=None):
    """`admit` is by cell and UE. Unless told otherwise, the UEs and the MBS agree with it."""
    if attach is None:
        attach = {ue: cell for cell, shares in admit.items() for ue in shares}
    if grant is None:
        grant = {cell: sum(shares.values()) for cell, shares in admit.items()}
    return {"admit": admit, "attach": attach, "grant": {0: grant}}


def down(node, start=0, superframes=1):
    return {"node": node, "start_superframe": start, "superframes": superframes}


def column(run, table, name):
    return [row[name] for row in run.table(table)]


def ue_gbps(run):
    """By superframe and UE."""
    rates_gbps = column(run, "associations", "throughput_gbps")
    return [rates_gbps[start : start + len(UES)] for start in range(0, len(rates_gbps), len(UES))]


def expected_rates_gbps(served, interferers=(0, 1), access_ghz=1.0):
    """(access, backhaul) for each UE in `served`, which is by cell and UE."""
    rates_gbps = {}
    for cell, shares in served.items():
        backhaul_snr = references.backhaul_snr(dist((0, 0), SBS_XY_M[cell]))
        band = sum(shares.values())
        for ue, share in shares.items():
            snr = [references.access_snr(dist(UE_XY_M[ue], xy), access_ghz) for xy in SBS_XY_M]
            sinr = snr[cell] / (1 + sum(snr[other] for other in interferers if other != cell))
            backhaul_gbps = 6 * share * log2(1 + backhaul_snr / band) if share else 0.0
            rates_gbps[ue] = (access_ghz * log2(1 + sinr) / len(shares), backhaul_gbps)
    return rates_gbps


def expected_gbps(served, **conditions):
    rates_gbps = expected_rates_gbps(served, **conditions)
    return [min(rates_gbps.get(ue, [0.0])) for ue in UES]


def close_to(expected):
    return pytest.approx(expected, rel=1e-5)


# The backhaul limits ue0 and ue3, and the access link limits ue1 and ue2.
WEST, EAST = {0: {0: 0.02, 1: 0.3}}, {1: {2: 0.4, 3: 0.01}}
BOTH = WEST | EAST


@pytest.mark.parametrize("access_ghz", [1.0, 0.4])
def test_each_ue_gets_the_lesser_of_its_access_and_backhaul_rates(play, access_ghz):
    run = play([step(BOTH)], {"access.bandwidth_ghz": access_ghz})
    expected = expected_rates_gbps(BOTH, access_ghz=access_ghz)
    for ue, row in enumerate(run.table("associations")):
        assert (row["access_gbps"], row["backhaul_gbps"]) == close_to(expected[ue])
        assert row["throughput_gbps"] == close_to(min(expected[ue]))
    (row,) = run.table("superframes")
    assert row["throughput_gbps"] == close_to(sum(map(min, expected.values())))
    assert (row["served_ues"], row["effective_fraction"]) == (4, 1)
    assert notes_of(run) == [{}]


@pytest.mark.parametrize("west_grant", [{}, {0: 0.0}, {0: 0.319}])
def test_a_cell_carries_nothing_unless_the_mbs_granted_all_that_it_claims(play, west_grant):
    run = play([step(BOTH), step(BOTH, grant=west_grant | {1: 0.41})])
    assert ue_gbps(run) == [close_to(expected_gbps(BOTH)), close_to(expected_gbps(EAST))]
    assert column(run, "superframes", "served_ues") == [4, 2]
    assert [list(notes) for notes in notes_of(run)] == [[], ["ue0", "ue1"]]


def test_a_larger_grant_carries_no_more_than_the_cell_hands_out(play):
    assert ue_gbps(play([step(BOTH, grant={0: 0.5, 1: 0.5})])) == [close_to(expected_gbps(BOTH))]


def test_grants_of_more_than_the_band_are_all_void(play):
    too_much = {0: 0.5, 1: 0.501}
    run = play([step(BOTH, grant=too_much), step(BOTH), step({}, grant=too_much)])
    assert ue_gbps(run) == [[0] * 4, close_to(expected_gbps(BOTH)), [0] * 4]
    assert column(run, "superframes", "effective_fraction") == [0, 1, 0]
    assert run.results()[0]["effective_fraction"] == close_to(1 / 3)


def test_a_cell_with_more_than_n_s_ues_carries_nothing(play):
    crowded, lone = {0: {0: 0.1, 1: 0.1, 3: 0.1}}, {1: {2: 0.4}}
    run = play([step(crowded | lone), step(BOTH)], {"access.max_ues_per_sbs": 2})
    assert ue_gbps(run) == [close_to(expected_gbps(lone)), close_to(expected_gbps(BOTH))]
    assert column(run, "superframes", "effective_fraction") == [0, 1]


def test_a_ue_gets_data_only_from_the_cell_that_it_and_the_cell_agree_on(play):
    run = play([step(WEST | {1: {2: 0.4}}, attach={0: 0, 2: 0})])
    assert ue_gbps(run) == [close_to(expected_gbps({0: {0: 0.02}}))]
    assert notes_of(run) == [
        {
            "ue1": "never learned that sbs0 took it",
            "ue2": "believes it is attached to sbs0, which does not serve it",
            "ue3": "attached to no cell: the scheme left it out",
        }
    ]
    assert notes_of(run, "reason") == [
        {"ue1": "not-attached", "ue2": "not-admitted", "ue3": "left-out"}
    ]


def test_a_node_that_is_down_takes_down_what_depends_on_it_and_no_more(play):
    outages = [down("sbs0", 0), down("sbs1", 1), down("ue1", 2), down("mbs", 3)]
    run = play([step(BOTH)] * 5, {"control.outages": outages})
    assert ue_gbps(run) == [
        close_to(expected_gbps(EAST, interferers=[1])),
        close_to(expected_gbps(WEST, interferers=[0])),
        close_to(expected_gbps({0: {0: 0.02}} | EAST)),
        [0] * 4,
        close_to(expected_gbps(BOTH)),
    ]
    west_down, east_down, ue_off, mbs_down, none_down = notes_of(run)
    assert west_down == {"sbs0": "down"} | dict.fromkeys(["ue0", "ue1"], "its cell, sbs0, is down")
    assert east_down == {"sbs1": "down"} | dict.fromkeys(["ue2", "ue3"], "its cell, sbs1, is down")
    assert (ue_off, mbs_down["mbs"], none_down) == ({"ue1": "switched off"}, "down", {})
    assert (mbs_down["ue0"], notes_of(run, "reason")[3]["ue0"]) == ("mbs is down", "mbs-down")
    assert column(run, "associations", "cell")[4:8] == ["sbs0", "sbs0", None, None]
    assert column(run, "associations", "on") == [1] * 9 + [0] + [1] * 10


def test_an_idle_cell_does_not_interfere_if_only_busy_ones_do(play):
    one_each = {0: {1: 0.3}, 1: {2: 0.4}}
    run = play([step(WEST), step(one_each), step(EAST)], {"channel.interference": "busy"})
    assert ue_gbps(run) == [
        close_to(expected_gbps(WEST, interferers=[0])),
        close_to(expected_gbps(one_each)),
        close_to(expected_gbps(EAST, interferers=[1])),
    ]


def test_a_handover_is_a_change_from_the_last_cell_and_costs_the_interruption(play):
    homes = [0, 1, 1, None, 1, None, 0]
    served = [{} if cell is None else {cell: {3: 0.5}} for cell in homes]
    keys = {"mobility.handover_interruption_ms": 10.0, "control.superframe_ms": 40.0}
    run = play([step(each) for each in served], keys)
    handovers = [0, 1, 0, 0, 0, 0, 1]
    assert column(run, "superframes", "handovers") == handovers
    assert column(run, "superframes", "throughput_gbps") == close_to(
        [expected_gbps(each)[3] * (1 - n / 4) for each, n in zip(served, handovers, strict=True)]
    )
    assert column(run, "ues", "handovers") == close_to([0, 0, 0, 2 / 7])


@pytest.mark.parametrize(("superframe_ms", "latency_ms"), [(100.0, 0.5), (20.0, 4.0)])
def test_goodput_leaves_out_the_time_before_data(play, superframe_ms, latency_ms):
    keys = {"control.superframe_ms": superframe_ms, "control.latency_ms": latency_ms}
    run = play([step(BOTH), step(WEST)], keys | {"control.retries": 0})
    rows = run.table("superframes")
    for row, served in zip(rows, (BOTH, WEST), strict=True):
        assert latency_ms < row["setup_ms"] < latency_ms + 0.5  # one hop, and a little airtime
        data_share = 1 - row["setup_ms"] / superframe_ms
        assert row["goodput_gbps"] == close_to(sum(expected_gbps(served)) * data_share)
    assert run.results()[0]["goodput_gbps"] == close_to(fmean(row["goodput_gbps"] for row in rows))


def test_the_mbs_serves_directly_in_shares_of_the_access_band_with_no_limit_of_n_s(play):
    shares = {0: 0.5, 1: 0.3, 2: 0.2}
    keys = {"access.bandwidth_ghz": 0.4, "access.max_ues_per_sbs": 1}
    keys |= {"control.outages": [down("sbs0", 0), down("mbs", 1)]}
    run = play([step({0: shares})] * 2 + [step({0: shares}, attach={0: 0, 3: 0})], keys, True)
    # The MBS has 10 dB more power than an SBS, and 10 dB more gain.
    snr = [100 * references.access_snr(dist((0, 0), xy), 0.4) for xy in UE_XY_M]
    rates_gbps = [0.4 * share * log2(1 + snr[ue] / share) for ue, share in shares.items()]
    assert ue_gbps(run) == [close_to([*rates_gbps, 0]), [0] * 4, close_to([rates_gbps[0], 0, 0, 0])]
    assert column(run, "cells", "cell") == ["mbs"]
    assert column(run, "associations", "cell")[:4] == ["mbs", "mbs", "mbs", None]
    _, mbs_down, disagreeing = notes_of(run)
    assert (mbs_down["ue0"], notes_of(run, "reason")[1]["ue0"]) == ("mbs is down", "mbs-down")
    assert disagreeing["ue1"] == "never learned that mbs took it"
    assert disagreeing["ue3"] == "believes it is attached to mbs, which does not serve it"


@pytest.mark.parametrize("superframes", [3, 603])
def test_the_tables_and_the_fairness_figures_are_of_means_over_all_superframes(play, superframes):
    cycle = [BOTH, {0: {0: 0.1, 1: 0.0}}, {0: {3: 0.2}, 1: {2: 0.05}}]
    keys = {"evaluation.superframes": superframes, "evaluation.detailed_superframes": 2}
    run = play([step(served) for served in cycle], keys)
    by_ue_gbps = list(zip(*map(expected_gbps, cycle), strict=True))
    means_gbps = list(map(fmean, by_ue_gbps))

    assert column(run, "ues", "ue") == ["ue0", "ue1", "ue2", "ue3"]
    assert column(run, "ues", "throughput_gbps") == close_to(means_gbps)
    assert column(run, "ues", "served_fraction") == close_to([2 / 3, 1 / 3, 2 / 3, 2 / 3])
    (figures,) = run.results()
    assert figures["throughput_gbps"] == close_to(sum(means_gbps))
    squares = sum(mean_gbps**2 for mean_gbps in means_gbps)
    assert figures["jain_index"] == close_to(sum(means_gbps) ** 2 / (4 * squares))
    assert figures["p5_ue_gbps"] == close_to(quantiles(means_gbps, n=20, method="inclusive")[0])

    assert column(run, "cells", "cell") == ["sbs0", "sbs1"]
    assert column(run, "cells", "ues") == close_to([5 / 3, 3 / 3])
    assert column(run, "cells", "share") == close_to([0.62 / 3, 0.46 / 3])
    for cell, row in enumerate(run.table("cells")):
        own = [{cell: served[cell]} for served in cycle if cell in served]
        pairs = [pair for served in own for pair in expected_rates_gbps(served).values()]
        assert row["access_gbps"] == close_to(sum(access for access, _ in pairs) / 3)
        assert row["backhaul_gbps"] == close_to(sum(backhaul for _, backhaul in pairs) / 3)
        assert row["throughput_gbps"] == close_to(sum(map(min, pairs)) / 3)
    assert column(run, "associations", "superframe") == [0] * 4 + [1] * 4


def test_with_nobody_served_every_figure_is_zero(play):
    (figures,) = play([step({})]).results()
    names = ("throughput_gbps", "goodput_gbps", "served_ues", "jain_index", "p5_ue_gbps")
    assert [figures[name] for name in names] == [0] * 5


def test_an_association_row_says_where_the_ue_is_and_what_serves_it(play):
    rows = play([step({0: {1: 0.3}, 1: {2: 0.4}})]).table("associations")
    names = ("ue", "x_m", "y_m", "cell", "link", "share")
    assert [tuple(row[name] for name in names) for row in rows] == [
        ("ue0", -110, 0, None, None, 0),
        ("ue1", -100, 30.25, "sbs0", "los", 0.3),
        ("ue2", 150, -20, "sbs1", "los", 0.4),
        ("ue3", 100, 0, None, None, 0),
    ]
    rates = ["access_gbps", "backhaul_gbps", "throughput_gbps"]
    assert set(rows[0]) == {
        "scheme",
        "superframe",
        "on",
        *names,
        *rates,
        "snr_db",
        "sinr_db",
        "hops",
        "reason",
    }
    assert [row["hops"] for row in rows] == [None, 1, 1, None]
    assert [rows[0][name] for name in rates] == [0] * 3


def test_a_ue_is_served_unless_its_link_is_in_outage_and_faster_in_los(play):
    keys = {"channel.blockage": "independent", "channel.interference": "busy"}
    keys |= {"evaluation.superframes": 60}
    run = play([step({1: {3: 1.0}})], keys | {"access.outage_offset": 0.5})
    nlos_snr = references.access_snr(50, exponent=3.4)
    expected = {"los": log2(1 + references.access_snr(50)), "nlos": log2(1 + nlos_snr), "outage": 0}
    rows = run.table("associations")[3::4]
    assert {row["link"] for row in rows} == set(expected)
    for row, notes in zip(rows, notes_of(run), strict=True):
        assert row["throughput_gbps"] == close_to(expected[row["link"]])
        is_noted = notes.get("ue3") == "its link to sbs1 is in outage, and it hears no cell"
        assert is_noted == (row["link"] == "outage")


def test_a_note_on_an_outage_says_whether_another_cell_was_in_reach(tmp_path):
    keys = {"schemes": ["da", "sl"], "topology.sbs": 4, "evaluation.superframes": 5}
    run = iabsim.run("dense", keys, out=tmp_path)
    unreached = {(n["superframe"], n["node"]) for n in run.unserved("sl")}  # sl takes any cell
    alone = {
        (note["superframe"], note["node"]): "hears no cell" in note["text"]
        for note in run.unserved("da")
    }
    assert {key for key in alone if alone[key]} == unreached < set(alone)


def test_each_superframes_goodput_follows_its_own_setup(tmp_path):
    """An episode opens with a report of every link, so its first set-up is the longest."""
    source = "from iabsim.iab import PaperProtocol\nclass First(PaperProtocol):\n"
    (tmp_path / "first.py").write_text(source + "    def choose(self, ue, seen): return 0, 1\n")
    (tmp_path / "scenario.toml").write_text('schemes = ["first:First"]')
    keys = {"channel.blockage": "off", "topology.ues": 20, "evaluation.superframes": 2}
    first, second = iabsim.run(tmp_path / "scenario.toml", keys, out=tmp_path / "run").table(
        "superframes"
    )
    assert first["setup_ms"] > second["setup_ms"] + 1
    for row in (first, second):
        assert row["throughput_gbps"] > 0
        assert row["goodput_gbps"] == close_to(row["throughput_gbps"] * (1 - row["setup_ms"] / 100))


def test_a_ue_measures_its_links_strongest_first(play):
    reports = list(play([step({})]).trace(kinds="links"))
    for report, ue_xy_m, order in zip(reports, UE_XY_M, [[0, 1]] * 2 + [[1, 0]] * 2, strict=True):
        strong, weak = (references.access_snr(dist(ue_xy_m, SBS_XY_M[sbs])) for sbs in order)
        fields = report["fields"]
        assert fields["sbs"] == order
        assert fields["snr_db"] == close_to([10 * log10(strong), 10 * log10(weak)])
        sinrs = strong / (1 + weak), weak / (1 + strong)
        assert fields["sinr_db"] == close_to([10 * log10(sinr) for sinr in sinrs])


HANDOVER = {"mobility.handover_interruption_ms": 100.0}
NEVER_HEARD = {"channel.blockage": "independent", "access.outage_offset": -50.0}
RELAYED = {"backhaul.routing": "fixed", "backhaul.parents": ["sbs1", "mbs"]}
JAMMED = {"control.access": "random", "control.preambles": 1, "control.retries": 0}
ALONE = {0: {0: 0.5}}
# By word: a script, and keys, under which ue0 deserves it in the last superframe.
DESERVING = {
    "off": ([step(ALONE)], {"control.outages": [down("ue0")]}),
    "mbs-down": ([step(ALONE)], {"control.outages": [down("mbs")]}),
    "cell-down": ([step(ALONE)], {"control.outages": [down("sbs0")]}),
    "out-of-reach": ([step({})], NEVER_HEARD),
    "uplink-lost": ([step({})], {"control.loss": 1.0}),
    "collided": ([step({})], JAMMED),
    "left-out": ([step(EAST)], {}),
    "no-data": ([step(ALONE)], {"traffic.model": "files", "traffic.rate_mbps": 0}),
    "not-attached": ([step(ALONE, attach={})], {}),
    "not-admitted": ([step({}, attach={0: 0})], {}),
    "link-outage": ([step(ALONE)], NEVER_HEARD),
    "no-path": ([step(ALONE)], RELAYED | {"control.outages": [down("sbs1")]}),
    "no-backhaul": ([step({0: {0: 0.0}})], {}),
    "over-capacity": ([step(WEST)], {"access.max_ues_per_sbs": 1}),
    "over-grant": ([step(ALONE, grant={0: 0.4})], {}),
    "over-band": ([step(ALONE, grant={0: 0.5, 1: 0.6})], {}),
    "no-time": ([step({1: {0: 0.5}}), step(ALONE)], HANDOVER),
}
# These need a protocol that answers, so test_reasons.py has them.
NEED_ANSWERS = {"downlink-lost", "cell-message-lost", "overloaded", "overdrawn"}


@pytest.mark.parametrize("word", [word for word in REASONS if word not in NEED_ANSWERS])
def test_each_reason_is_given_where_it_is_deserved(play, word):
    row = play(*DESERVING[word]).table("associations")[-len(UES)]
    assert (row["ue"], row["throughput_gbps"], row["reason"]) == ("ue0", 0, word)


@pytest.mark.parametrize(
    ("interference", "served", "interferers"),
    [("all", WEST, [0, 1]), ("all", BOTH, [0, 1]), ("busy", WEST, [0]), ("busy", BOTH, [0, 1])],
)
def test_an_association_row_has_the_snr_and_sinr_of_its_link(
    play, interference, served, interferers
):
    rows = play([step(served)], {"channel.interference": interference}).table("associations")
    expected = [(None, None)] * len(UES)
    for cell, shares in served.items():
        for ue in shares:
            snr = [references.access_snr(dist(UE_XY_M[ue], xy)) for xy in SBS_XY_M]
            sinr = snr[cell] / (1 + sum(snr[other] for other in interferers if other != cell))
            expected[ue] = pytest.approx((10 * log10(snr[cell]), 10 * log10(sinr)), abs=1e-3)
    assert [(row["snr_db"], row["sinr_db"]) for row in rows] == expected


def test_a_link_in_outage_has_no_snr(play):
    row, *_ = play([step(ALONE)], NEVER_HEARD).table("associations")
    assert (row["cell"], row["snr_db"], row["sinr_db"]) == ("sbs0", None, None)


def test_under_mbs_only_both_levels_are_the_snr_over_the_whole_band(tmp_path):
    keys = KEYS | {"schemes": ["mbs-only"], "evaluation.superframes": 1}
    rows = iabsim.run({}, keys, out=tmp_path / "run").table("associations")
    # The MBS has 10 dB more power than an SBS, and 10 dB more gain.
    levels_db = [20 + 10 * log10(references.access_snr(dist((0, 0), xy))) for xy in UE_XY_M]
    for name in ("snr_db", "sinr_db"):
        assert [row[name] for row in rows] == pytest.approx(levels_db, abs=1e-3)

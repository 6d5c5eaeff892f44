"""Schemes are compared on what they must send, and no rule of the emulator favours one."""

import re
from statistics import mean

import pytest
from support import STEADY, episode_of, sized, throughputs_gbps

import iabsim
from iabsim.experiment.plan import Plan
from iabsim.iab.schemes.sl import Sl
from iabsim.iab.system import Iab
from iabsim.kernel.log import LATE


def setups_ms(keys):
    plan = Plan(iabsim.load("dense", keys | {"schemes": list(Iab.schemes)}))
    return {name: plan.timetables[name, "evaluation"].setup_ns / 1e6 for name in Iab.schemes}


@pytest.mark.parametrize(
    "keys",
    [
        {"control.loss": 1e-6},
        {"mobility.model": "waypoint", "mobility.speed_m_s": 0.001},
        {"control.outages": [{"node": "sbs3", "start_superframe": 900}]},
    ],
    ids=["loss", "speed", "outage"],
)
def test_what_hardly_matters_hardly_moves_the_setup_time(keys):
    plain_ms = setups_ms({})
    assert setups_ms(keys) == pytest.approx(plain_ms, abs=0.2)
    assert plain_ms["maddqn"] <= 7


def test_links_that_last_take_time_only_in_the_first_superframe():
    keys = {"backhaul.max_blocks_per_ue": 10, "access.max_ues_per_sbs": 30}
    episode = episode_of("maddqn", STEADY | keys, 3)
    first, second, _ = episode.superframes
    assert LATE not in {sent.fate for sent in first.transmissions}
    shares = [f.figures["goodput_gbps"] / f.figures["throughput_gbps"] for f in (first, second)]
    # 600 reports of 15 bytes, at 20 Mbit/s, in a superframe of 100 ms
    assert shares[1] - shares[0] == pytest.approx(600 * 15 * 8 / 20e6 / 0.1)


def test_the_timeline_gives_data_the_share_that_goodput_counts(cli, tmp_path):
    keys = {"control.latency_ms": 2.7, "evaluation.superframes": 5, "training.episodes": 1}
    keys |= {"training.superframes_per_episode": 5}
    printed = cli("check", "tiny", *(f"--set={key}={value}" for key, value in keys.items())).stdout
    timeline = printed.partition("Timeline of maddqn in evaluation")[2]
    start_ms, end_ms = map(float, re.search(r"data +([\d.]+) +([\d.]+)", timeline).groups())
    figures = iabsim.run("tiny", keys, out=tmp_path / "run").summary["schemes"]["maddqn"]
    share = figures["goodput_gbps"] / figures["throughput_gbps"]
    assert (end_ms, (end_ms - start_ms) / 100) == (100, pytest.approx(share, abs=1e-5))


@pytest.mark.parametrize("ack", ["ideal", "explicit"])
@pytest.mark.parametrize("scheme", Iab.schemes)
def test_every_scheme_keeps_98_percent_of_its_throughput_at_5_percent_loss(scheme, ack):
    clean_gbps, lossy_gbps = (
        mean(
            throughputs_gbps(
                episode_of(scheme, sized(12, 8) | {"backhaul.max_blocks_per_ue": 25} | keys, 40)
            )
        )
        for keys in ({}, {"control.loss": 0.05, "control.ack": ack})
    )
    assert lossy_gbps >= 0.98 * clean_gbps > 0


@pytest.mark.parametrize("scheme", ["matched", "joint"])
@pytest.mark.parametrize("power_dbm", [40.0, 0.0])
def test_finer_blocks_never_lower_throughput(scheme, power_dbm):
    keys = sized(6, 3, 80.0) | {"backhaul.mbs_power_dbm": power_dbm, "backhaul.floor_blocks": 0}
    means_gbps = [
        mean(throughputs_gbps(episode_of(scheme, keys | {"backhaul.blocks": blocks}, 5)))
        for blocks in (30, 300, 3000, 30_000)
    ]
    assert means_gbps == pytest.approx(sorted(means_gbps), rel=1e-4)


def test_with_blocks_to_spare_matched_carries_every_access_rate():
    keys = sized(6, 3, 80.0) | {"backhaul.blocks": 30_000}
    ample = keys | {"backhaul.bandwidth_ghz": 60.0}
    assert throughputs_gbps(episode_of("matched", keys, 5)) == pytest.approx(
        throughputs_gbps(episode_of("sl", ample, 5)), rel=1e-6
    )


def test_a_program_that_scribbles_on_what_it_holds_changes_nothing_else():
    class Scribbler(Sl):
        def preferences(self, ue):
            for measured in (ue.sinr(), ue.link_states(), ue.position_m(), *ue.links()):
                measured[:] = [0] * len(measured)
            return super().preferences(ue)

        def obtain_backhaul(self, sbs, admitted):
            admit, kept = sbs.admit, []
            sbs.admit = lambda shares: (admit(shares), kept.append(shares))
            yield from super().obtain_backhaul(sbs, admitted)
            sbs.admit = admit
            kept[0].clear()

    keys = sized(6, 3) | {"mobility.model": "waypoint"}
    assert throughputs_gbps(episode_of(Scribbler, keys, 3)) == throughputs_gbps(
        episode_of("sl", keys, 3)
    )


RULE_BREAKER = """
from iabsim.iab import DATA, START, Phase, Scheme

class Fixed(Scheme):
    def phases(self):
        return [Phase(DATA)]

    def ue(self, ue):
        while True:
            yield ue.until(START)
            ue.attach(ue.index // 2)

    def sbs(self, sbs):
        while True:
            yield sbs.until(START)
            sbs.admit({claims}[sbs.index])

    def mbs(self, mbs):
        while True:
            yield mbs.until(START)
            mbs.grant({grants})
"""


@pytest.mark.parametrize(
    ("claim", "grant", "places", "rule", "served"),
    [
        (0.25, 0.5, 2, None, 3),
        (0.2525, 0.5, 2, "claimed 0.505 of the band, more than its grant of 0.5", 1),
        (0.25, 0.5, 1, "admitted 2 UEs, more than N_s = 1", 1),
        (0.25, 0.6, 2, "the grants add up to 1.1 of the band", 0),
    ],
)
def test_a_broken_rule_is_not_effective_and_is_named(
    cli, tmp_path, claim, grant, places, rule, served
):
    claims, grants = [{0: claim, 1: claim}, {2: 0.5}], {0: grant, 1: 0.5}
    (tmp_path / "fixed.py").write_text(RULE_BREAKER.format(claims=claims, grants=grants))
    keys = STEADY | sized(3, 2) | {"access.max_ues_per_sbs": places, "evaluation.superframes": 2}
    run = iabsim.run({"schemes": ["fixed:Fixed"]}, keys, out=tmp_path / "run")
    (figures,) = run.results()
    assert (figures["effective_fraction"], figures["served_ues"]) == (rule is None, served)
    notes = cli("trace", run.path, "--superframe", 1, "--node", "ue0").stdout
    assert rule in notes if rule else "no data" not in notes


def test_a_ue_that_never_appears_does_not_count_against_fairness(tmp_path):
    tracks = [[[0, 10, 0]], [[50, 20, 0], [60, 30, 0]]]
    keys = {"mobility.model": "tracks", "mobility.tracks": tracks, "evaluation.superframes": 2}
    (figures,) = iabsim.run({"schemes": ["sl"]}, STEADY | keys, out=tmp_path / "run").results()
    assert figures["jain_index"] == pytest.approx(1)
    assert figures["p5_ue_gbps"] == pytest.approx(figures["throughput_gbps"])

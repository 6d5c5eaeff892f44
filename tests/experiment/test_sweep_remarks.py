"""Keys that have no effect, in sweeps and in runs, and points whose signaling does not fit."""

import json

import pytest
from experiment.comparing import UNTRAINED, as_options, untimed
from experiment.own_scheme import write_scenario

import iabsim
from iabsim.report.page import read_page

STILL = 'mobility.speed_m_s has no effect unless mobility.model is "waypoint".'


def sweep_hl(cli, *options):
    return cli("sweep", "tiny", "--jobs=1", "--out=out", *as_options(UNTRAINED), *options)


def test_each_remark_comes_once_before_the_runs_and_is_kept(cli, tmp_path):
    (tmp_path / "sites.csv").write_text("x,y\n10,0\n0,60\n0,900")
    files = ("--set=topology.sbs=sites.csv", "--set=mobility.speed_m_s=3")
    done = sweep_hl(cli, *files, "--vary=topology.radius_m=50,80", "--seeds=2")
    stored = json.loads((tmp_path / "out/sweep.json").read_text())["remarks"]
    before_the_runs = done.stderr.partition("Runs: ")[0].splitlines()
    assert before_the_runs == stored == list(read_page(tmp_path / "out").remarks)
    assert done.stderr.count(STILL) == stored.count(STILL) == 1
    for point, radius_m, clipped in ((0, 50, 2), (1, 80, 1)):
        for remark in iabsim.Sweep("out").runs(point)[0].summary["remarks"]:
            is_own = f"{clipped} clipped" in remark
            assert f"At topology.radius_m={radius_m}: " * is_own + remark in stored
    assert sum("clipped" in remark for remark in stored) == 2


@pytest.mark.parametrize(
    "scenario, schemes, varied, reason",
    [
        ("tiny", "hl", "mobility.speed_m_s=1,9", 'mobility.model is "waypoint"'),
        ("tiny", "hl", "mobility={pause_s=1},{pause_s=2}", 'mobility.model is "waypoint"'),
        ("tiny", "hl", "training.episodes=1,2", "lists a scheme that learns"),
        ("tiny", "hl", "control.link_states=packed,local", "lists maddqn"),
        ("tiny", "joint", "backhaul.floor_blocks=0,1", "lists matched or maddqn-plus"),
        ("tiny", "maddqn", "training.sit_out_penalty=0,1", "lists maddqn-plus"),
        ("tiny", "sl", "control.retries=0,2", "messages can go missing"),
        ("tiny", "sl", "evaluation.control.loss_burst_ms=0,2", "control.loss is above 0"),
        ("tiny", "sl", "topology.keep_ues=1,2", "a file or a list"),
        ("tiny", "sl", "control.loss=0,0.0", "the same scenario"),
        ("symbiotic", "random", "training.minibatch=1,2", "lists centralized or distributed"),
        ("symbiotic", "centralized", "control.units=bs,devices", "lists distributed"),
        ("symbiotic", "random", "control.loss_burst_ms=1,2", "control.loss is above 0"),
    ],
)
def test_a_sweep_over_a_key_with_no_effect_is_refused(scenario, schemes, varied, reason, cli):
    refused = cli("sweep", scenario, f"--set=schemes=[{schemes}]", "--vary", varied, "--out=out")
    assert refused.returncode == 2
    assert f"--vary {varied.partition('=')[0]} would change nothing" in refused.stderr
    assert reason in refused.stderr


def test_varying_the_switch_as_well_is_allowed(cli):
    done = sweep_hl(cli, "--vary=mobility.model=static,waypoint", "--vary=mobility.speed_m_s=9,90")
    still, also_still, slow, fast = (r["throughput_gbps"] for r in iabsim.Sweep("out").results())
    assert len({still, slow, fast}) == 3
    assert still == also_still
    assert "At 2 of 4 points, such as mobility.model=static" in done.stderr


def test_a_users_scheme_may_read_what_no_built_in_one_does(tmp_path):
    mischief = "reports = reports[: self.network.training.episodes]"
    scenario = write_scenario(tmp_path, mischief)
    sweep = iabsim.sweep(scenario, {"training.episodes": [1, 3]}, jobs=1, out=tmp_path / "out")
    one, three = (row["served_ues"] for row in sweep.results())
    assert one <= 1 < three
    assert sweep.remarks == []


TRAINED = {"training.episodes": 2, "training.superframes_per_episode": 10, "training.minibatch": 4}
UNREAD_BY_IAB = {"control.retries": 0, "control.loss_burst_ms": 9}
UNREAD_BY_BASELINES = UNREAD_BY_IAB | {
    "control.link_states": "local",
    "training.selfishness": 1,
    "backhaul.max_blocks_per_ue": 1,
}


@pytest.mark.parametrize(
    "scenario, keys, unread",
    [
        ("tiny", {"schemes": ["hl", "joint"]}, UNREAD_BY_BASELINES | {"backhaul.floor_blocks": 9}),
        (
            "tiny",
            {"schemes": ["sl", "da"], "access.max_ues_per_sbs": 2},
            UNREAD_BY_BASELINES | {"backhaul.blocks": 9000, "backhaul.limit_all_schemes": True},
        ),
        (
            "tiny",
            {"schemes": ["mbs-only"]},
            {"access.max_ues_per_sbs": 1, "mobility.handover_interruption_ms": 50},
        ),
        (
            "tiny",
            TRAINED | {"schemes": ["matched", "maddqn-plus"]},
            UNREAD_BY_BASELINES
            | {"training.block_price": True, "training.discount": 0.5, "training.inputs": "paper"}
            | {"training.reward_baseline": False, "training.target_every_episodes": 7},
        ),
        (
            "tiny",
            TRAINED | {"schemes": ["maddqn"], "channel.model": "uma"},
            UNREAD_BY_IAB | {"training.sit_out_penalty": 9, "mobility.decorrelation_m": 1},
        ),
        (
            "symbiotic",
            TRAINED | {"schemes": ["centralized", "optimal", "random"]},
            UNREAD_BY_IAB
            | {"control.units": "devices", "control.leave_after_superframes": 1}
            | {"training.load_input": False, "training.distributed_hidden": [2]},
        ),
    ],
)
def test_keys_that_a_run_calls_idle_change_none_of_its_figures(scenario, keys, unread, tmp_path):
    keys = keys | {"evaluation.superframes": 8}
    plain = iabsim.run(scenario, keys, out=tmp_path / "plain")
    changed = iabsim.run(scenario, keys | unread, out=tmp_path / "changed")
    assert list(map(untimed, changed.results())) == list(map(untimed, plain.results()))
    remarked = [remark.partition(" has no effect")[0] for remark in changed.summary["remarks"]]
    assert [remarked.count(key) for key in unread] == [1] * len(unread)


def test_a_varied_loss_is_not_hidden_by_the_scenarios_evaluation(cli):
    keys = ("--set=schemes=[hl]", "--set=evaluation.superframes=10", "--jobs=1", "--out=out")
    assert cli("sweep", "lossy", *keys, "--vary=control.loss=0,0.5,0.9").returncode == 0
    clean, half, most = (row["throughput_gbps"] for row in iabsim.Sweep("out").results())
    assert clean > half > most


def test_a_point_whose_signaling_does_not_fit_is_marked_and_the_rest_run(cli, tmp_path):
    done = sweep_hl(cli, "--vary=control.rate_mbps=20,0.001,10", "--seeds=2")
    sweep = iabsim.Sweep("out")
    assert (done.returncode, sweep.failures, sweep.summary["finished"]) == (0, [], True)
    assert [row["control.rate_mbps"] for row in sweep.results()] == [20, 20, 10, 10]
    (unfit,) = sweep.summary["unfit"]
    assert (unfit["point"], unfit["seeds"]) == ({"control.rate_mbps": 0.001}, [1, 2])
    assert "control.superframe_ms" in unfit["reason"]
    assert unfit["reason"] in done.stderr
    assert "- 0.001 2 does not fit" in " ".join(done.stdout.split())
    tables = [table for part in read_page(sweep.path).parts for table in part.tables]
    assert tables[0].rows == [["control.rate_mbps = 0.001", "1, 2", unfit["reason"]]]


def test_a_sweep_that_fits_nowhere_is_refused(cli, tmp_path):
    refused = sweep_hl(cli, "--vary=control.rate_mbps=0.001,0.002")
    assert refused.returncode == 2
    assert "fits at no point" in refused.stderr
    assert not list(tmp_path.iterdir())

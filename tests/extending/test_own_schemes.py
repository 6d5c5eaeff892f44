import shutil
from pathlib import Path

import pandas as pd
import pytest

import iabsim

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {
    "topology.ues": 6,
    "topology.sbs": 3,
    "topology.radius_m": 80,
    "evaluation.superframes": 10,
}


@pytest.fixture(scope="module")
def load_aware(tmp_path_factory):
    """A run of the example, from a copy that is gone afterwards."""
    folder = tmp_path_factory.mktemp("own")
    copy = shutil.copytree(EXAMPLES, folder / "examples")
    run = iabsim.run(copy / "load_aware.toml", SMALL, out=folder / "run")
    shutil.rmtree(copy)
    return run


def test_the_policy_example_asks_for_its_share(tmp_path):
    run = iabsim.run(EXAMPLES / "fair_share.toml", SMALL, out=tmp_path / "run")
    requests = list(run.trace(kinds="access-request"))
    assert [request["fields"] for request in requests] == [{"blocks": 300 // 6}] * 60
    figures = run.results()[0]
    assert figures["effective_fraction"] == 1 and figures["throughput_gbps"] > 0


def test_the_new_message_is_traced_and_counted(load_aware):
    notices = list(load_aware.trace(kinds="load-notice"))
    assert len(notices) == 3 * 10
    admitted = len(list(load_aware.trace(superframes=0, kinds="access-accept")))
    assert sum(n["fields"]["mean_ues"] for n in notices[3:6]) == pytest.approx(0.1 * admitted)
    (row,) = (row for row in load_aware.overhead() if row["kind"] == "load-notice")
    assert row["bytes_mean"] == 3 * (12 + 1 + 1 + 5)  # header, array, code, 32-bit float
    assert load_aware.results()[0]["served_ues"] == 6


def test_the_new_message_is_in_the_dissector(load_aware, cli):
    assert cli("trace", load_aware.path, "--format", "pcapng", "--out", "a.pcapng").returncode == 0
    dissector = Path("a.lua").read_text()
    assert "load-notice" in dissector and "mean_ues" in dissector


def test_the_run_folder_keeps_the_scheme(load_aware, tmp_path):
    again = iabsim.evaluate(load_aware, out=tmp_path / "again")
    assert again.table("superframes") == load_aware.table("superframes")
    lossy = iabsim.evaluate(again, {"control.loss": 0.5}, out=tmp_path / "lossy")
    assert 0 < lossy.results()[0]["served_ues"] < 6


@pytest.mark.parametrize(
    ("example", "right", "wrong", "message"),
    [
        ("fair_share", "class FairShare", "class Fairshare", "Did you mean 'Fairshare'"),
        ("fair_share", "FairShare(PaperProtocol)", "FairShare", "must derive from"),
        ("fair_share", "import LinkState", "import LinkStates", "cannot import name 'LinkStates'"),
        ("fair_share", "def choose", "def pick", "must define choose"),
        ("fair_share", "return sbs,", "return 99,", "returned (99, "),
        ("fair_share", "return sbs,", "_ = sbs,", "policy"),
        ("load_aware", "def mbs", "def macro", "must also define: mbs"),
        ("load_aware", "mean_ues=float", "mean_ues=dict", "field 'mean_ues'"),
        ("load_aware", '"sbs", "ue"', '"cell", "ue"', "The roles are"),
        ("load_aware", ", LOAD_NOTICE.load(cells, 1.0)", "", "in none of the scheme's phases"),
        ("load_aware", 'until("notice")', 'until("notise")', "Did you mean 'notice'"),
        ("load_aware", "(LOAD_NOTICE, mean_ues)", "(LOAD_NOTICE)", "one value for each"),
        ("load_aware", "(LOAD_NOTICE, mean_ues)", "(LOAD_NOTICE, {1})", "{1} in 'mean_ues'"),
        ("load_aware", "ue.send(sbs,", "ue.send(99,", "has no receiver 99"),
        ("load_aware", "Phase(DATA),", "", "Include Phase(DATA)"),
        ("load_aware", "admitted, share)", "admitted, -1)", "the share -1"),
        ("load_aware", 'yield mbs.until("demand")', "return", "yield"),
        ("load_aware", 'yield mbs.until("demand")', 'yield "demand"', "yield node.until(phase)"),
        ("load_aware", 'yield mbs.until("demand")', "yield self.ue(mbs)", "Write `yield from`"),
        ("load_aware", 'sbs.until("grant")', "sbs.until(DATA)", "after the data phase"),
        ("load_aware", "LOAD_NOTICE.load(cells, 1.0)", "LOAD_NOTICE", "not a load"),
        ("load_aware", "load(cells, 1.0)", "load(cells)", "one value for each of ['mean_ues']"),
        ("load_aware", "dict.fromkeys(admitted, share)", "admitted", "Give a dictionary"),
        ("load_aware", "if admitted:", "if sbs.hears(6):", "from 0 to 5"),
        ("load_aware", "if admitted:", "if sbs.unconfirmed(Broadcast(*'xyzw')):", "in none of"),
    ],
)
def test_mistakes_are_explained(cli, example, right, wrong, message):
    source = (EXAMPLES / f"{example}.py").read_text()
    assert right in source
    Path(f"{example}.py").write_text(source.replace(right, wrong))
    scenario = shutil.copy(EXAMPLES / f"{example}.toml", ".")
    result = cli("run", scenario, *(f"--set={key}={value}" for key, value in SMALL.items()))
    assert result.returncode == 2
    assert message in result.stderr


def test_records_go_straight_into_pandas(load_aware):
    results = pd.DataFrame(load_aware.results()).set_index("scheme")
    superframes = pd.DataFrame(load_aware.table("superframes"))
    means = superframes.groupby("scheme")["throughput_gbps"].mean()
    assert means.to_dict() == pytest.approx(results["throughput_gbps"].to_dict())

    trace = pd.DataFrame(load_aware.trace("sl"))
    overhead = pd.DataFrame(load_aware.overhead("sl")).set_index("kind")["bytes_total"]
    assert set(trace.groupby("kind")["bytes"].sum().items()) <= set(overhead.items())
    assert trace["bytes"].sum() == pytest.approx(10 * results.loc["sl", "control_bytes"])


def test_a_loaded_scenario_takes_further_overrides():
    loaded = iabsim.load({"topology": {"ues": 4, "sbs": 2}}, {"seed": 5})
    changed = iabsim.load(loaded, {"topology.ues": 9}).scenario
    assert (changed.seed, changed.topology.ues, changed.topology.sbs) == (5, 9, 2)
    assert loaded.scenario.topology.ues == 4

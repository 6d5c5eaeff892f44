"""A scheme's options, and one scheme under several names."""

import json

import pytest
from experiment.comparing import as_options, contents, untimed

import iabsim

SOURCE = """
from typing import Literal

from iabsim.iab import PaperProtocol, key

class Asker(PaperProtocol):
    class Options(PaperProtocol.Options):
        blocks: int = key(2, "The blocks that each UE asks for.", ge=1, le=5)
        cell: Literal["first", "last"] = key("first", "The SBS that it asks.")

    def __init__(self, network, episode=0):
        super().__init__(network, episode)
        self.cell = 0 if self.options.cell == "first" else network.sbs_count - 1

    def choose(self, ue, seen):
        return self.cell, self.options.blocks

class Demanding(Asker):
    class Options(Asker.Options):
        margin_db: float

class Careless(Asker):
    class Options:
        blocks: int = 3
"""
SMALL = {"topology.ues": 4, "topology.sbs": 2, "topology.radius_m": 60}
SMALL |= {"backhaul.blocks": 20, "backhaul.bandwidth_ghz": 0.5, "evaluation.superframes": 3}
TRAINED = {"training.episodes": 2, "training.superframes_per_episode": 6, "training.minibatch": 4}
TRAINED |= {"evaluation.superframes": 3}
IAB = SMALL | TRAINED | {"training.hidden": [4], "training.updates_per_episode": 1}
SYMBIOTIC = TRAINED | {"system": "symbiotic", "training.distributed_hidden": [4]}
# By system: keys, a scheme that learns, an option, its shared key, a value, and the kind of
# message that only that value brings.
SYSTEMS = {
    "iab": (IAB, "maddqn", "link_states", "control.link_states", "packed", "link-states"),
    "symbiotic": (SYMBIOTIC, "distributed", "units", "control.units", "devices", "weights"),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def scenario(**tables):
    return {"schemes": list(tables), "scheme": tables}


def requests(run, scheme):
    return {
        (line["dst"], line["fields"]["blocks"])
        for line in run.trace(scheme, kinds="access-request")
    }


def test_programs_read_the_options_of_their_own_table(folder):
    tables = {"mine:Asker": {"blocks": 3}, "plain": {"use": "mine:Asker"}}
    tables["far end+"] = {"use": "mine:Asker", "blocks": 5, "cell": "last"}
    run = iabsim.run(scenario(**tables), SMALL)
    assert [requests(run, name) for name in tables] == [{("sbs0", 3)}, {("sbs0", 2)}, {("sbs1", 5)}]
    shared = {"link_states": "on-change", "selfishness": 0.2, "buffer_reports": False}
    assert run.summary["options"]["far end+"] == shared | {"blocks": 5, "cell": "last"}
    assert run.summary["remarks"] == []


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        (
            {"a": {"use": "mine:Asker", "blocs": 3}},
            "scheme.a.blocs: unknown key. Did you mean 'scheme.a.blocks'?",
        ),
        (
            {"a": {"use": "mine:Asker", "blocks": 6}},
            "scheme.a.blocks: 6 is not allowed. It should be at most 5.",
        ),
        ({"a": {"use": "mine:Asker", "blocks": "3"}}, "a whole number, without quotes"),
        ({"a": {"use": "mine:Asker", "blocks": 2.5}}, "scheme.a.blocks: 2.5 is not allowed"),
        ({"a": {"use": "mine:Asker", "cell": "mid"}}, "It should be 'first' or 'last'."),
        ({"a": {"use": "mine:Demanding"}}, "scheme.a.margin_db is missing"),
        ({"a": {"use": "mine:Careless"}}, "Careless.Options must derive from"),
        ({"maddqn": {"selfishness": 20}}, "looks like a percentage. If so, write 0.2"),
        ({"matched": {"floor_blocks": 21}}, "floor_blocks is 21. Lower it"),
        ({"sl": {"floor_blocks": 2}}, "scheme.sl.floor_blocks: this scheme has no options."),
        ({"a": {"use": "mached"}}, "Did you mean 'matched'?"),
        ({"a": {"use": 3}}, "`use` must name a scheme in quotes"),
        ({"a": {"floor_blocks": 2}}, 'add use = "..."'),
        ({"a": {"use": "sl"}, "b": {"use": "a"}}, "there is no scheme 'a'"),
        ({"hl": {"use": "sl"}}, "would give the name of a built-in scheme to another"),
        ({"a": {"use": "sl"}, "A": {"use": "hl"}}, "too alike"),
        *(
            ({name: {"use": "sl"}}, "must begin with a letter")
            for name in ["", "7", "nan", "=1+1", "a/b", "a.b", "a,b", "a ", "a\n", "a" * 65]
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_table_is_refused_before_anything_is_written(tables, complaint, folder):
    with pytest.raises(iabsim.UsageError) as refusal:
        iabsim.run(scenario(**tables), SMALL, out="out")
    assert complaint in str(refusal.value)
    assert not (folder / "out").exists()


def test_a_misspelt_table_is_refused_and_an_unlisted_one_is_remarked_on(cli):
    keys = SMALL | {"schemes": ["matched"]}
    misspelt = cli("check", "tiny", *as_options(keys | {"scheme.mached.floor_blocks": 1}))
    assert misspelt.returncode == 2
    assert "scheme.mached: there is no such scheme. Did you mean 'matched'?" in misspelt.stderr
    run = iabsim.run({}, keys | {"scheme.joint.limit_to_l_max": True, "scheme.spare.use": "sl"})
    assert list(run.summary["schemes"]) == ["matched"]
    assert run.summary["remarks"] == [
        f"scheme.{name} has no effect unless schemes lists {name}." for name in ("joint", "spare")
    ]


def test_a_shared_key_is_the_default_of_each_table_that_leaves_its_option_out(folder):
    def grants(run, scheme):
        return [line["fields"] for line in run.trace(scheme, kinds="backhaul-grant")]

    shared = SMALL | {"backhaul.floor_blocks": 5}
    both = iabsim.run(scenario(matched={}, greedy={"use": "matched", "floor_blocks": 0}), shared)
    apart = scenario(matched={}, fair={"use": "matched", "floor_blocks": 5})
    swapped = iabsim.run(apart, SMALL | {"backhaul.floor_blocks": 0})
    assert grants(both, "matched") == grants(swapped, "fair") != grants(both, "greedy")
    assert grants(both, "greedy") == grants(swapped, "matched")
    assert both.summary["remarks"] == []


@pytest.mark.parametrize(
    ("scheme", "option", "key", "value"),
    [
        ("matched", "floor_blocks", "backhaul.floor_blocks", 3),
        ("joint", "limit_to_l_max", "backhaul.limit_all_schemes", True),
        ("maddqn", "link_states", "control.link_states", "packed"),
        ("maddqn", "selfishness", "training.selfishness", 0.7),
        ("maddqn-plus", "sit_out_penalty", "training.sit_out_penalty", 7.0),
        ("distributed", "units", "control.units", "devices"),
        ("random", "leave_after_superframes", "control.leave_after_superframes", 7),
    ],
)
def test_a_shared_key_is_remarked_on_only_if_no_scheme_takes_it(scheme, option, key, value, cli):
    def remarks(table):
        base = "symbiotic" if scheme in ("distributed", "random") else "tiny"
        keys = {"schemes": ["own"], "scheme.own.use": scheme, key: value, "control.loss": 0.01}
        done = cli("check", base, *as_options(keys | table))
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    assert f"{key} has no effect" not in remarks({})
    assert f"{key} has no effect unless scheme.own.{option} is left out." in remarks(
        {f"scheme.own.{option}": value}
    )


def test_an_option_is_swept_and_changes_only_its_own_scheme(cli, folder):
    (folder / "two.toml").write_text(
        'schemes = ["a", "b"]\nscheme.a.use = "mine:Asker"\nscheme.b.use = "mine:Asker"\n'
    )
    command = ["sweep", "two.toml", *as_options(SMALL), "--jobs", 1]
    assert cli(*command, "--vary", "scheme.a.blocks=1,4", "--out", "s").returncode == 0
    sweep = iabsim.Sweep(folder / "s")
    rows = [(row["scheme.a.blocks"], row["scheme"]) for row in sweep.results()]
    assert rows == [(1, "a"), (1, "b"), (4, "a"), (4, "b")]
    asked = [requests(run, name) for point in (0, 1) for run in sweep.runs(point) for name in "ab"]
    assert asked == [{("sbs0", blocks)} for blocks in (1, 2, 4, 2)]
    for varied, complaint in [
        ("scheme.a.blocs=1,4", "Did you mean 'scheme.a.blocks'?"),
        ("scheme.a.blocks=1,9", "at most 5"),
        ("scheme.matched.floor_blocks=1,2", "would change nothing"),
    ]:
        refused = cli(*command, "--vary", varied, "--out", "refused")
        assert (refused.returncode, complaint in refused.stderr) == (2, True), refused.stderr
        assert not (folder / "refused").exists()


@pytest.fixture(scope="module", params=SYSTEMS)
def named(request, tmp_path_factory):
    """The system, the keys and the run of one scheme as `usual`, and with an option as `other`."""
    keys, scheme, option, shared_key, value, _ = system = SYSTEMS[request.param]
    folder = tmp_path_factory.mktemp("named")
    alone = {
        name: iabsim.run({}, keys | {"schemes": [scheme]} | changes, out=folder / name)
        for name, changes in (("usual", {}), ("other", {shared_key: value}))
    }
    keys = keys | {"schemes": list(alone), "training.checkpoint_every_s": 0}
    keys |= {f"scheme.{name}.use": scheme for name in alone} | {f"scheme.other.{option}": value}
    return system, keys, iabsim.run({}, keys, out=folder / "both"), alone


def test_each_name_has_the_results_that_its_scheme_has_alone(named, cli):
    (_, scheme, *_, kind), _, run, alone = named
    assert list(run.summary["schemes"]) == ["usual", "other"]
    assert {"superframes", "learning", "associations"} < set(run.tables())
    for table in set(run.tables()) - {"nodes"}:
        expected = [row | {"scheme": name} for name in alone for row in alone[name].table(table)]
        assert run.table(table) == expected
    for name, lone in alone.items():
        assert untimed(run.summary["schemes"][name]) == untimed(lone.summary["schemes"][scheme])
        assert run.overhead(name) == lone.overhead()
        shown = cli("trace", run.path, "--scheme", name, "--format", "jsonl").stdout.splitlines()
        assert [json.loads(line)["kind"] for line in shown] == [t["kind"] for t in lone.trace()]
        assert (kind in cli("overhead", run.path, "--scheme", name).stdout) == (name == "other")


def test_each_name_is_evaluated_with_its_own_agents_and_may_change_an_option(named, tmp_path):
    (_, _, option, _, value, kind), _, run, _ = named
    again = iabsim.evaluate(run, {f"scheme.usual.{option}": value}, out=tmp_path / "again")
    assert list(again.trace("other")) == list(run.trace("other"))
    assert kind in {line["kind"] for line in again.trace("usual")}
    assert again.summary["options"]["usual"][option] == value


def test_a_run_with_names_resumes_but_not_with_another_option(named, tmp_path):
    (_, _, option, _, value, _), keys, run, _ = named

    def stop(task, *_):
        if task == "Training other":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        iabsim.run({}, keys, out=tmp_path, progress=stop)
    with pytest.raises(iabsim.UsageError, match=f"scheme.usual.{option} was None, not {value}"):
        iabsim.run({}, keys | {f"scheme.usual.{option}": value}, out=tmp_path, resume=True)
    iabsim.run({}, keys, out=tmp_path, resume=True)
    assert contents(tmp_path) == contents(run.path)


def test_a_swept_option_gives_the_results_of_a_lone_run(named, tmp_path):
    (_, _, option, _, value, _), keys, run, _ = named
    values = [run.summary["options"]["usual"][option], value]
    vary = {f"scheme.usual.{option}": values}
    sweep = iabsim.sweep({}, vary, keys | {"schemes": ["usual"]}, jobs=1, out=tmp_path / "s")
    for row, expected in zip(sweep.results(), run.results(), strict=True):
        assert row.items() >= (untimed(expected) | {"scheme": "usual"}).items()


@pytest.fixture(scope="module")
def selfish(tmp_path_factory):
    tables = scenario(own={"use": "maddqn", "selfishness": 0.9}, maddqn={})
    return iabsim.run(tables, IAB, out=tmp_path_factory.mktemp("selfish") / "run")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scheme.own.selfishness", 0.1),
        ("scheme.maddqn.selfishness", 0.1),
        ("scheme.own.use", "maddqn-plus"),
    ],
)
def test_evaluate_refuses_to_change_what_only_training_reads(key, value, selfish, tmp_path):
    with pytest.raises(iabsim.UsageError, match=r"scheme\.\w+\.(selfishness|use)"):
        iabsim.evaluate(selfish, {key: value}, out=tmp_path / "again")
    assert not (tmp_path / "again").exists()


def test_a_sweep_trains_again_for_each_value_of_an_option_of_training(selfish, tmp_path):
    vary = {"scheme.own.selfishness": [0.9, 0.2]}
    sweep = iabsim.sweep(scenario(own={"use": "maddqn"}), vary, IAB, jobs=1, out=tmp_path / "s")
    errors = [row["td_error"] for n in (0, 1) for row in sweep.runs(n)[0].table("learning")]
    assert errors == [row["td_error"] for row in selfish.table("learning")]
    assert errors[:2] != errors[2:]


def test_a_name_may_stand_in_quotes_in_an_override():
    loaded = iabsim.load("tiny", {'scheme."my.own:Scheme".margin_db': 3})
    assert loaded.scenario.scheme == {"my.own:Scheme": {"margin_db": 3}}

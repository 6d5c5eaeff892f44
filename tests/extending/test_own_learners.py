"""Agents that users write: trained through the messages, saved, resumed, evaluated and swept."""

import multiprocessing
import random
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from experiment.comparing import contents, untimed
from experiment.crashing import run_until_killed

import iabsim
from iabsim.system.individuals.packing import pack, unpack

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "own-learners.md").read_text(encoding="utf-8")
MANUAL = "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
SOURCE = """
import random

from iabsim import symbiotic
from iabsim.iab import key
from iabsim.iab.schemes.maddqn.ddqn import Maddqn


class Tally(Agent):
    "Counts what it is given, and reports the counts."

    def __init__(self):
        self.counts = dict.fromkeys(["steps", "assigned", "lessons", "reward"], 0)

    def choose(self, seen):
        return 0, 1

    def remember(self, step):
        self.counts["steps"] += 1
        self.counts["assigned"] += step.explored
        self.counts["reward"] += step.reward

    def learn(self):
        self.counts["lessons"] += 1
        return self.counts | {"index": self.index, "epsilon": self.epsilon}

    def state(self):
        return self.counts

    def restore(self, state):
        self.counts = state


class Alone(Tally):
    explores_alone = True


class Local(Alone):
    def reward(self, ue, outcome):
        return 1.0 if outcome.total_gbps is None and outcome.beta is None else 0.0


class Restating(Alone):
    def reward(self, ue, outcome):
        assert outcome[:4] == (0, 1, True, None) and abs(outcome.beta - 6 / 30) < 1e-6
        reward = 0.2 * outcome.own_gbps + 0.8 * outcome.total_gbps / 6
        assert abs(reward - outcome.paper_reward_gbps) < 1e-12
        return reward


class Eager(Alone):
    def remember(self, step):
        super().remember(step)
        self.learn()


class Careless(TorchAgent):
    "Draws from every global generator, and keeps a random projection out of its state."

    explores_alone = True

    def __init__(self):
        super().__init__()
        self.projection = torch.rand(self.network.sbs_count) + np.random.rand() + self.rng.random()

    def choose(self, links):
        noise = torch.randn(len(links)) * random.random() + torch.tensor(np.random.randn(3))
        return super().choose(self.projection * links + 5 * noise.float())


class Projected(Tally):
    def __init__(self):
        super().__init__()
        self.cell = self.rng.integers(3)

    def choose(self, seen):
        return self.cell, 1


class Fixed(Agent):
    def choose(self, seen):
        return self.index % 3, 1


def hosting(agent):
    return type(f"With{agent.__name__}", (PaperProtocol,), {"agents": {"ue": agent}})


WithTally, WithAlone, WithLocal, WithRestating = map(hosting, (Tally, Alone, Local, Restating))
WithEager, WithCareless, WithProjected = map(hosting, (Eager, Careless, Projected))
WithFixed = hosting(Fixed)


def remembering(node, program, reward):
    "Gives the node's agent one step in each superframe, in either stage."
    last = None
    for event in program:
        yield event
        if node.superframe != last:
            last = node.superframe
            node.agent.remember(Transition(None, node.agent.choose(None), reward, False, None))


class InStations:
    def sbs(self, sbs):
        return remembering(sbs, super().sbs(sbs), 10)

    def mbs(self, mbs):
        return remembering(mbs, super().mbs(mbs), 100)


class Everywhere(InStations, PaperProtocol):
    agents = {"ue": Alone, "sbs": Tally, "mbs": Tally}


class BesideDdqns(InStations, Maddqn):
    agents = Maddqn.agents | {"sbs": Tally, "mbs": Tally}


class Curious(Tally):
    def choose(self, seen):
        return (int(self.epsilon == 0.25),)


class CuriousBs(symbiotic.BsChooses):
    agents = {"bs": Curious}

    def decide(self, bs, devices):
        bs.agent.remember(symbiotic.Transition(None, 0, 1, False, None))
        return [bs.agent.choose(None)[0]] * len(devices)


class Symbiotic(symbiotic.BsChooses):
    agents = dict.fromkeys(["bs", "user", "device"], Tally)

    def decide(self, bs, devices):
        return [bs.agent.choose(None)[0]] * len(devices)

    def hear(self, bs, users, feedback):
        bs.agent.remember(symbiotic.Transition(None, users, 1, False, None))

    def user(self, user):
        return remembering(user, super().user(user), 10)

    def device(self, device):
        return remembering(device, super().device(device), 100)
"""
EPISODES, LENGTH = 3, 10
SMALL = {"topology.ues": 6, "topology.sbs": 3, "topology.radius_m": 80, "backhaul.blocks": 30}
BRIEF = {"training.episodes": EPISODES, "training.superframes_per_episode": LENGTH}
BRIEF |= {"evaluation.superframes": 10}


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "mine.py").write_text(MANUAL + SOURCE)
    (tmp_path / "mine.toml").touch()
    return tmp_path / "mine.toml"


@pytest.fixture
def run(scenario, tmp_path_factory):
    def running(*schemes, **keys):
        listed = {"schemes": [name if name.islower() else f"mine:{name}" for name in schemes]}
        size = {} if "system" in keys else SMALL
        out = tmp_path_factory.mktemp("run")
        return iabsim.run(scenario, size | BRIEF | listed | keys, out=out)

    return running


def column(run, name):
    return [row[f"training_{name}"] for row in run.table("learning")]


def figures(run):
    return untimed(run.summary["schemes"])


def cells(run):
    return {(row["ue"], row["cell"]) for row in run.table("associations") if row["cell"]}


def throughput_gbps(run):
    return next(iter(figures(run).values()))["throughput_gbps"]


def test_the_example_beats_its_untrained_self_and_evaluates_the_same(tmp_path):
    keys = {"schemes": ["bandit"], "seed": 77, "topology.ues": 8, "topology.sbs": 6}
    keys |= {"topology.radius_m": 100, "training.episodes": 5, "evaluation.superframes": 50}
    keys |= {"training.superframes_per_episode": 40}
    trained, untrained = (
        iabsim.run(ROOT / "examples" / "own_learner.toml", keys | more, out=tmp_path / name)
        for name, more in (("trained", {}), ("untrained", {"training.episodes": 0}))
    )
    assert trained.scenario["control"]["loss"] == 0.1
    assert throughput_gbps(trained) > 1.5 * throughput_gbps(untrained)
    for name, first in (("again", trained), ("untrained-again", untrained)):
        assert figures(iabsim.evaluate(first, out=tmp_path / name)) == figures(first)


def test_every_step_is_remembered_and_each_episode_ends_with_a_lesson(run):
    done = run("WithTally", **{"training.epsilon_end": 0.0, "training.epsilon_decay_share": 2 / 3})
    assert column(done, "ue_steps") == [10, 20, 30]
    assert column(done, "ue_remembered_steps") == [10, 10, 10]
    assert column(done, "ue_lessons") == [1, 2, 3]
    assert column(done, "ue_index") == [2.5] * 3
    assert column(done, "ue_epsilon") == [1, 0.5, 0]
    first, second, third = column(done, "ue_assigned")
    assert first == 10 < second == third < 20


def test_an_agent_can_learn_after_each_step_and_is_not_asked_once_more(run):
    assert column(run("WithEager"), "ue_lessons") == [5.5, 15.5, 25.5]  # the means of 1 to 10, ...


def test_exploring_alone_does_away_with_the_controller_and_its_messages(run):
    done = run("WithAlone", **{"trace.record": "all", "training.episodes": 1})
    controlled = run("WithTally", **{"trace.record": "all", "training.episodes": 1})
    assert column(done, "ue_assigned") == [0]
    for each, is_there in ((done, False), (controlled, True)):
        texts = [path.read_text() for path in each.path.glob("schemes/*/training-*.json")]
        assert any('"mode"' in text for text in texts) == is_there


def test_an_own_reward_is_told_what_the_papers_is_made_from(run):
    own, papers = (column(run(name), "ue_reward") for name in ("WithRestating", "WithAlone"))
    assert own == pytest.approx(papers)
    assert own[0] > 0


def test_a_local_reward_is_learned_from_when_all_the_feedback_is_lost(run):
    lost = {"control.outages": [{"node": "mbs"}]}
    assert column(run("WithLocal", **lost), "ue_reward") == [10, 20, 30]
    assert column(run("WithLocal"), "ue_reward") == [0, 0, 0]
    starved = run("WithAlone", **lost)
    assert column(starved, "ue_remembered_steps") == [0, 0, 0]
    assert any("WithAlone learned nothing" in remark for remark in starved.summary["remarks"])
    assert not any("learned nothing" in remark for remark in run("WithAlone").summary["remarks"])


def test_a_symbiotic_agent_is_given_the_evaluations_epsilon(run):
    done = run("CuriousBs", **{"system": "symbiotic", "evaluation.epsilon": 0.25})
    assert {cell for _, cell in cells(done)} == {"user1"}


def test_a_ue_that_is_off_remembers_nothing(run):
    off = {"control.outages": [{"node": "ue0", "start_superframe": 4}]}
    assert column(run("WithLocal", **off), "ue_remembered_steps") == [(5 * 10 + 4) / 6] * 3


@pytest.mark.parametrize(
    ("scheme", "keys", "roles"),
    [
        ("Everywhere", {}, ("sbs", "mbs")),
        ("BesideDdqns", {"training.updates_per_episode": 1}, ("sbs", "mbs")),
        ("Symbiotic", {"system": "symbiotic"}, ("user", "device")),
    ],
)
def test_each_role_keeps_its_own_agents(scheme, keys, roles, run, tmp_path):
    done = run(scheme, **keys)
    assert column(done, f"{roles[0]}_reward") == [100, 200, 300]
    assert column(done, f"{roles[1]}_reward") == [1000, 2000, 3000]
    assert column(done, f"{roles[1]}_lessons") == [1, 2, 3]
    assert figures(iabsim.evaluate(done, out=tmp_path / "again")) == figures(done)


def test_the_manuals_agent_in_an_sbs_learns_to_serve(run):
    trained, untrained = (run("ChoosyCells", **{"training.episodes": n}) for n in (3, 0))
    assert throughput_gbps(trained) > 5
    assert throughput_gbps(untrained) == 0


def test_an_agent_that_only_chooses_is_not_trained(run):
    done = run("WithFixed")
    assert "learning" not in done.tables()
    assert cells(done) == {(f"ue{n}", f"sbs{n % 3}") for n in range(6)}


def test_what_an_agent_drew_when_it_was_made_survives_another_seed(run, tmp_path):
    done = run("WithProjected")
    assert cells(iabsim.evaluate(done, {"seed": 5}, out=tmp_path / "again")) == cells(done)
    assert cells(run("WithProjected", seed=5)) != cells(done)


def global_draws():
    return random.random(), np.random.rand(), torch.rand(1).item()


def seed_globals(seed):
    random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)


def test_global_generators_are_seeded_for_the_agents_and_then_put_back(run, tmp_path):
    seed_globals(1)
    expected = global_draws()
    seed_globals(1)
    done = run("WithCareless")
    assert global_draws() == expected
    assert figures(iabsim.evaluate(done, out=tmp_path / "again")) == figures(done)
    assert contents(run("WithCareless").path) == contents(done.path)


def test_a_run_that_was_killed_equals_one_never_stopped(scenario, tmp_path):
    (tmp_path / "own_learner.py").write_text((ROOT / "examples" / "own_learner.py").read_text())
    keys = SMALL | BRIEF | {"schemes": ["mine:WithCareless", "own_learner:Bandits"]}
    keys |= {"training.episodes": 6, "training.checkpoint_every_s": 0, "control.loss": 0.1}
    processes, folder = multiprocessing.get_context("forkserver"), tmp_path / "killed"
    processes.set_forkserver_preload(["iabsim.api", "torch._dynamo"])  # as torch.optim does
    for reports in (3, 8):  # the second kill falls within the second scheme's training
        arguments = (keys, folder, reports, 0.5, scenario)
        child = processes.Process(target=run_until_killed, args=arguments)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL

    iabsim.run(scenario, keys, out=folder, resume=True)
    assert (folder / "run.log").read_text().count('"resumed"') == 2
    assert contents(folder) == contents(iabsim.run(scenario, keys, out=tmp_path / "whole").path)


def test_a_sweep_over_an_agents_option_gives_what_single_runs_do(tmp_path):
    example, option = ROOT / "examples" / "own_learner.toml", "scheme.bandit.step_size"
    keys = SMALL | BRIEF | {"schemes": ["bandit"]}
    sweep = iabsim.sweep(example, {option: [0.1, 0.9]}, keys, jobs=2, out=tmp_path / "sweep")
    slow, fast = (column(sweep.runs(point)[0], "ue_loss") for point in (0, 1))
    assert fast == column(iabsim.run(example, keys | {option: 0.9}, out=tmp_path / "1"), "ue_loss")
    assert slow != fast


def test_the_report_draws_an_agents_curves_beside_maddqn(run):
    from iabsim.report.performance import learning
    from iabsim.report.source import Source

    done = run("InTorch", "maddqn", **{"training.updates_per_episode": 1})
    rows = done.table("learning")
    throughput, loss, _ = learning(Source(done))
    drawn = [y for line in throughput.figure.axes[0].lines for y in line.get_ydata()]
    assert drawn == [row["throughput_gbps"] for row in rows]
    (line,) = loss.figure.axes[0].lines
    assert list(line.get_ydata()) == [row["training_ue_loss"] for row in rows[:EPISODES]]
    assert loss.title == "Learning: ue_loss"


def test_a_state_comes_back_with_its_types_and_as_a_copy():
    table = {(1, np.int64(2)): 0.1, 3: None, "3": [True, "text", (2**100, float("inf"))]}
    state = {"table": table, "a.b": np.eye(2), "a": {"b": np.arange(3)}, "n": np.float32(0.1)}
    state["half"] = torch.tensor([0.1], dtype=torch.bfloat16, requires_grad=True)
    packed = pack(state, "Mine")
    state["a.b"] += 1
    unpack(packed)["a.b"] += 1
    back = unpack(packed)
    assert back["table"] == table
    assert (back["a.b"].tolist(), back["a"]["b"].tolist()) == ([[1, 0], [0, 1]], [0, 1, 2])
    assert repr(back["n"]) == repr(state["n"])
    assert back["half"].dtype == torch.bfloat16 and back["half"] == state["half"]

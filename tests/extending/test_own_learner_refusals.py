"""A learner that would be skipped, forgotten or loaded into the wrong place is refused."""

import numpy as np
import pytest
from experiment.comparing import events

import iabsim
from iabsim.experiment.plan import Plan

SOURCE = """
from collections import deque

import numpy as np

from iabsim.iab import *
from iabsim.iab.schemes.maddqn.ddqn import Maddqn
from iabsim.iab.schemes.sl import Sl

COMMON = np.zeros(3)

class Sound(Agent):
    explores_alone = True

    def __init__(self):
        self.weights = np.zeros(self.network.sbs_count)

    def choose(self, seen):
        return 0, 1

    def remember(self, step):
        self.weights += 1

    def state(self):
        return {"weights": self.weights}

    def restore(self, state):
        self.weights = state["weights"]

class Mine(Sound):
    AGENT

class Own(BASE):
    class Options(BASE.Options):
        size: int = key(1, "")

    agents = {"ue": Mine}
    SCHEME
"""
KEYS = {"schemes": ["mine:Own"], "topology.ues": 3, "topology.sbs": 2, "evaluation.superframes": 5}
KEYS |= {"training.episodes": 3, "training.superframes_per_episode": 5}
IDLE = "def ue(self, ue): yield from ()"


@pytest.fixture
def write(tmp_path):
    def writing(agent="", scheme="", base="PaperProtocol"):
        source = SOURCE.replace("AGENT", agent.replace("\n", "\n    ") or "pass")
        source = source.replace("SCHEME", scheme.replace("\n", "\n    ")).replace("BASE", base)
        (tmp_path / "mine.py").write_text(source)
        (tmp_path / "mine.toml").touch()
        return tmp_path / "mine.toml"

    return writing


def making(statement):
    return f"def __init__(self): super().__init__(); {statement}\n"


BEFORE_RUNNING = {
    "Mine learns, but has no state and no restore": ["state, restore = Agent.state, Agent.restore"],
    "Mine learns, but has no restore,": ["restore = Agent.restore"],
    "Mine must also define: choose": ["choose = Agent.choose"],
    "Mine.__init__ must need no arguments": ["def __init__(self, network): pass"],
    "Mine.state returned array": ["def state(self): return self.weights"],
    r"state\(\)\['a'\]\[0\] is of type deque": ["def state(self): return {'a': [deque()]}"],
    "is of type array of object": ["def state(self): return {'a': np.array([None])}"],
    "is of type Transition": ["def state(self): return {'a': Transition(*range(5))}"],
    "Mine.dice comes out differently": [making("self.dice = np.random.default_rng()")],
    "Mine.weights does not come back": ["def restore(self, state): self.weights += 1"],
    "Mine.scratch should list names": ["scratch = 'last'"],
    "Mine has a reward, but": ["remember = Agent.remember\ndef reward(self, ue, outcome): pass"],
    "there is no role 'ues'. Did you mean 'ue'": ["", "agents = {'ues': Mine}"],
    "Own.agents should give a class for each role": ["", "agents = Mine"],
    "should be a class that derives from Agent": ["", "agents = {'ue': dict}"],
    "Own.choose would never be called": ["", "def choose(self, ue, seen): pass"],
    "asks its PaperDdqn": ["", "agents = Maddqn.agents\ndef choose(self): pass", "Maddqn"],
    "cannot host Mine. Derive from PaperProtocol": ["", "", "Maddqn"],
    "Own.learn would never be trained": ["", "agents = {}\ndef learn(self): pass"],
    "Own.agent would never be trained": ["", "agents = {}\nagent = Mine"],
    "Own.held would never be trained": [
        "def __init__(self): pass",
        "agents = {}\ndef __init__(self, *given): super().__init__(*given); self.held = Mine()",
    ],
}


@pytest.mark.parametrize("complaint", BEFORE_RUNNING)
def test_refused_before_anything_runs(complaint, write):
    with pytest.raises(iabsim.UsageError, match=complaint):
        Plan(iabsim.load(write(*BEFORE_RUNNING[complaint]), KEYS))


def test_check_refuses_the_batched_engine(write, cli):
    write().write_text('schemes = ["mine:Own"]\ntraining.engine = "batched"')
    result = cli("check", "mine.toml")
    assert result.returncode == 2
    assert 'Set training.engine = "emulator"' in result.stderr


ONLY_CHOOSING = "def preferences(self, ue): return [(ue.agent.choose(None)[0], 1.0)]"
NOTING = "def choose(self, seen): self._last = seen; return 0, 1\n"
IN_THE_FIRST_EPISODE = {
    "gives each ue a Mine, but no ue called it in training": ["", IDLE],
    "no sbs called it": [
        "",
        "agents = {'sbs': Mine}\ndef sbs(self, s): s.agent; yield from ()",
        "Sl",
    ],
    "a PaperDdqn, but no ue called it": ["", f"agents = Maddqn.agents\n{IDLE}", "Maddqn"],
    "No ue called Mine.remember": ["", ONLY_CHOOSING, "Sl"],
    "Mine.weights does not come back": ["def restore(self, state): pass"],
    r'Mine._last does not come back.*scratch = \("_last",\)': [NOTING],
    "Mine.memory does not come back": [
        making("self.memory = deque()") + "def remember(self, step): self.memory.append(step)"
    ],
    "Mine.dice does not come back": [
        making("self.dice = np.random.default_rng(1)") + "def learn(self): self.dice.random()"
    ],
    "Mine.table changed in training, but": ["table = {}\ndef learn(self): self.table[1] = 1"],
    "Mine.total changed in training, but": ["total = 0\ndef learn(self): Mine.total += 1"],
    "Mine.q changed in training, but": [making("self.q = COMMON") + "def learn(self): self.q += 1"],
    "changed 'weights' of its state in evaluation": [
        "def choose(self, seen): self.weights += 1; return 0, 1"
    ],
    "Mine.learn returned nan as its loss": ["def learn(self): return np.float32('nan')"],
    r"Mine.learn returned array.*Return a number": ["def learn(self): return np.ones(2)"],
    "Mine.learn returned '=a' as a name": ["def learn(self): return {'=a': 1}"],
    "Mine.reward returned 'much'": ["def reward(self, ue, outcome): return 'much'"],
    r"returned \(2, 1\). Return \(sbs, blocks\)": ["def choose(self, seen): return 2, 1"],
}


@pytest.mark.parametrize("complaint", IN_THE_FIRST_EPISODE)
def test_refused_within_the_first_episode(complaint, write, tmp_path):
    with pytest.raises(iabsim.UsageError, match=complaint):
        iabsim.run(write(*IN_THE_FIRST_EPISODE[complaint]), KEYS, out=tmp_path / "run")
    assert events(tmp_path / "run", "episode") == []


def test_an_optimiser_that_is_left_out_of_the_state_is_named(write, tmp_path):
    agent = """import torch
def __init__(self):
    self.q = self.torch.nn.Linear(1, 1)
    self.adam = self.torch.optim.Adam(self.q.parameters())
def remember(self, step): self.q.bias.sum().backward(); self.adam.step()
def state(self): return self.q.state_dict()
def restore(self, state): self.q.load_state_dict(state)"""
    with pytest.raises(iabsim.UsageError, match=r"Mine\.adam does not come back"):
        iabsim.run(write(agent), KEYS, out=tmp_path / "run")


def test_what_is_first_forgotten_in_a_later_episode_is_refused_then(write, tmp_path):
    agent = making("self.rate = 1") + "def learn(self): self.rate /= 1 + (self.episode == 2)"
    with pytest.raises(iabsim.UsageError, match=r"Mine\.rate does not come back"):
        iabsim.run(write(agent), KEYS, out=tmp_path / "run")
    assert len(events(tmp_path / "run", "episode")) == 2


def test_an_agent_that_is_not_asked_in_evaluation_is_refused(write, tmp_path):
    scheme = "def ue(self, ue):\n    if self.network.is_training: yield from super().ue(ue)"
    with pytest.raises(iabsim.UsageError, match="no ue called it in evaluation"):
        iabsim.run(write("", scheme), KEYS, out=tmp_path / "run")


def test_scratch_and_an_agents_own_use_of_given_names_are_accepted(write, tmp_path):
    agent = making("self.network = [self.epsilon]") + NOTING + "scratch = ('_last',)\n"
    agent += "epsilon = 0.25\ndef learn(self): return self.network[0]"
    done = iabsim.run(write(agent), KEYS, out=tmp_path / "run")
    assert [row["training_ue_loss"] for row in done.table("learning")] == [0.25] * 3


def test_a_checkpoint_is_evaluated_only_where_it_fits(write, tmp_path):
    done = iabsim.run(write(), KEYS, out=tmp_path / "run")
    for key, complaint in {
        "topology.ues": "the number of ue agents is 4 here and was 3",
        "topology.sbs": r"the shape of 'weights' in a new ue agent is \[4\] here and was \[2\]",
        "scheme.mine:Own.size": "scheme.mine:Own.size is 4 here and was 1",
    }.items():
        with pytest.raises(iabsim.UsageError, match=complaint):
            iabsim.evaluate(done, {key: 4}, out=tmp_path / "refused")
    iabsim.evaluate(done, {"scheme.mine:Own.link_states": "local"}, out=tmp_path / "local")

    (path,) = done.path.glob("schemes/*/checkpoint.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    assert arrays.pop("trial/agents/ue/2/weights").tolist() == [15, 15]
    np.savez(path, **arrays)
    with pytest.raises(iabsim.UsageError, match="lacks part of the state of the ue agents"):
        iabsim.evaluate(done, out=tmp_path / "damaged")


def test_an_option_can_be_left_free_for_evaluation(write, tmp_path):
    agent = "evaluation_options = ('size',)\ndef choose(self, seen): return 0, self.options.size"
    done = iabsim.run(write(agent), KEYS, out=tmp_path / "run")
    again = iabsim.evaluate(done, {"scheme.mine:Own.size": 4}, out=tmp_path / "again")
    assert max(row["share"] or 0 for row in again.table("associations")) == 4 / 300

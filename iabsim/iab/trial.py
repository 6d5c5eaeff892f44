"""One IAB scheme on one network: its training and its evaluation."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from iabsim.arrays import Arrays, Floats
from iabsim.errors import UsageError
from iabsim.iab import footprint
from iabsim.iab.agents.ddqn import Agents, Policy
from iabsim.iab.agents.lanes import play_episode
from iabsim.iab.nodes.roles import Mbs, Sbs, Ue
from iabsim.iab.nodes.scheme import Scheme
from iabsim.iab.world.deployment import Network
from iabsim.iab.world.draws import ChannelDraws
from iabsim.iab.world.ledger import Ledger
from iabsim.iab.world.world import World
from iabsim.kernel.emulator import Observer
from iabsim.kernel.timetable import Timetable
from iabsim.system.contract import EVALUATION, TRAINING, Evaluated, Trial, lay_out, new_emulator
from iabsim.system.footprint import emulation_bytes
from iabsim.tables import Row

if TYPE_CHECKING:
    from iabsim.iab.agents.trainer import Trainer


def emulate(
    scheme: Scheme,
    timetable: Timetable,
    superframes: int,
    observe: Observer,
    learned: tuple[Policy, int, Floats] | None = None,
) -> Ledger:
    """Run one episode of a scheme. `learned` is its UEs' policy, levels and fingerprints."""
    network, episode = scheme.network, scheme.episode
    emulator = new_emulator(timetable, network.scenario.seed, network.stage, episode)
    draws = ChannelDraws(network, episode, superframes, scheme.direct)
    world = World(network, draws.blocks(), timetable, scheme.direct)
    if learned and scheme.game:
        scheme.agents = Agents(network, emulator, scheme.game(network).options, *learned)
    programs = [
        scheme.mbs(Mbs(emulator, "mbs", 0, world)),
        *(scheme.sbs(Sbs(emulator, "sbs", sbs, world)) for sbs in range(network.sbs_count)),
        *(scheme.ue(Ue(emulator, "ue", ue, world)) for ue in range(network.ue_count)),
    ]
    emulator.run(programs, world, range(-scheme.setup_superframes, superframes), observe)
    return world.ledger


class IabTrial(Trial):
    def __init__(self, scheme_type: type[Scheme], networks: dict[str, Network]) -> None:
        self._scheme_type = scheme_type
        self._networks = networks
        self._training = networks[TRAINING].scenario.training
        self._timetables: dict[str, Timetable] = {}
        self._game = scheme_type.game(networks[TRAINING]) if scheme_type.game else None
        self._tested = scheme_type(networks[EVALUATION])
        self.learns = self._game is not None
        self.emulates_training = self._training.engine == "emulator"
        self.setup_superframes = self._tested.setup_superframes
        if self.learns and not self.emulates_training:
            self._refuse_what_batching_ignores()

    def _refuse_what_batching_ignores(self) -> None:
        if fault := self._networks[TRAINING].scenario.control.first_fault():
            raise UsageError(
                f"The batched engine sends no messages, so it would ignore control.{fault}. Set "
                f'training.engine = "emulator", or move {fault} to [evaluation.control].'
            )
        if self._networks[TRAINING].scenario.trace.record == "all":
            raise UsageError(
                "The batched engine sends no messages, so training cannot be traced. Set "
                'training.engine = "emulator", or trace.record = "evaluation".'
            )
        if not self._scheme_type.__module__.startswith("iabsim.iab.schemes."):
            raise UsageError(
                f"The batched engine would ignore the programs of {self._scheme_type.__name__}. "
                'Set training.engine = "emulator".'
            )

    @cached_property
    def trainer(self) -> "Trainer":
        from iabsim.iab.agents.trainer import Trainer  # imports torch

        assert self._game
        return Trainer(self._game)

    def timetable(self, stage: str) -> Timetable:
        if stage not in self._timetables:
            network = self._networks[stage]
            scheme = self._tested if stage == EVALUATION else self._scheme_type(network)
            self._timetables[stage] = lay_out(scheme.phases(), network.roster, network.scenario)
        return self._timetables[stage]

    def _learned(self) -> tuple[Policy, int, Floats] | None:
        if self._game is None:
            return None
        return self.trainer.policy, self._game.levels, self.trainer.fingerprints

    def train(self, episode: int, observe: Observer | None) -> Row:
        network, trainer = self._networks[TRAINING], self.trainer
        length = self._training.superframes_per_episode
        if observe:
            scheme = self._scheme_type(network, episode)
            ledger = emulate(scheme, self.timetable(TRAINING), length, observe, self._learned())
            experience = scheme.agents.experience()
            sums = (ledger.total_gbps, ledger.effective_gbps, ledger.effective_superframes)
        else:
            draws = ChannelDraws(network, episode, length).take(length)
            experience, gbps, is_effective = play_episode(
                trainer.game, draws, trainer.policy, episode, trainer.fingerprints
            )
            sums = (gbps.sum(), gbps[is_effective].sum(), is_effective.sum())
        names = ("throughput_gbps", "effective_throughput_gbps", "effective_fraction")
        means = {name: float(total) / length for name, total in zip(names, sums, strict=True)}
        return means | {"td_error": trainer.learn(experience, episode)}

    def evaluate(self, observe: Observer) -> Evaluated:
        superframes = self._tested.network.scenario.evaluation.superframes
        timetable = self.timetable(EVALUATION)
        return emulate(self._tested, timetable, superframes, observe, self._learned()).evaluated()

    def memory_bytes(self) -> int:
        stages = [TRAINING] * self.learns + [EVALUATION]
        total = max(footprint.world_bytes(self._networks[stage]) for stage in stages)
        total += emulation_bytes(self, self._networks[TRAINING].scenario)
        return total + (footprint.training_bytes(self._game) if self._game else 0)

    def checkpoint_bytes(self) -> int:
        return footprint.learner_bytes(self._game) if self._game else 0

    def shape(self) -> dict[str, Any]:
        network = self._networks[TRAINING]
        shape: dict[str, Any] = {
            "topology.ues": network.ue_count,
            "topology.sbs": network.sbs_count,
        }
        if self._game and self._game.levels > 1:
            shape["backhaul.max_blocks_per_ue"] = network.max_blocks_per_ue
        names = ("inputs", "network", "hidden")
        return shape | {f"training.{name}": getattr(self._training, name) for name in names}

    def state(self, to_resume: bool) -> Arrays:
        return self.trainer.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self.trainer.restore(state)

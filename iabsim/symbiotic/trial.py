"""One symbiotic scheme on one network: its training and its evaluation."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from iabsim.arrays import Arrays
from iabsim.kernel.emulator import Observer
from iabsim.kernel.log import SuperframeLog
from iabsim.kernel.timetable import Timetable
from iabsim.learning.footprint import STATE_BYTES_PER_WEIGHT, update_bytes
from iabsim.symbiotic.agent import ROWS_PER_TRANSITION, Agent
from iabsim.symbiotic.ledger import Ledger
from iabsim.symbiotic.network import BLOCK_LINKS, Network
from iabsim.symbiotic.roles import Bs, Device, User
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.world import World
from iabsim.system.contract import EVALUATION, TRAINING, Evaluated, Trial, lay_out, new_emulator
from iabsim.system.footprint import detail_bytes, emulation_bytes
from iabsim.tables import Row

INPUT_KEYS = ("input_offset", "input_scale", "age_input", "fade_to_mean", "load_input")


class SymbioticTrial(Trial):
    def __init__(self, scheme_type: type[Scheme], networks: dict[str, Network]) -> None:
        self._scheme_type = scheme_type
        self._networks = networks
        self._scenario = networks[TRAINING].scenario
        self._design = self._scheme(EVALUATION).design()
        self.learns = self._design is not None
        self._schemes = {s: self._scheme(s) for s in [TRAINING] * self.learns + [EVALUATION]}

    def _scheme(self, stage: str, episode: int = 0) -> Scheme:
        network = self._networks[stage]
        return self._scheme_type.variant(network)(network, episode)

    @cached_property
    def agent(self) -> Agent:
        assert self._design
        return Agent(self._design, self._scenario)

    def timetable(self, stage: str) -> Timetable:
        network = self._networks[stage]
        return lay_out(self._schemes[stage].phases(), network.roster, network.scenario)

    def _emulate(
        self,
        stage: str,
        episode: int,
        observe: Observer | None,
        enter: Callable[[int, World], None],
    ) -> None:
        network, scheme = self._networks[stage], self._scheme(stage, episode)
        emulator = new_emulator(self.timetable(stage), network.scenario.seed, stage, episode)
        world = World(network, episode)
        if self.learns:
            scheme.agent = self.agent
            scheme.agent.begin_episode(network, episode)
        scheme.prepare(emulator)
        programs = [
            scheme.bs(Bs(emulator, "bs", 0, world)),
            *(scheme.user(User(emulator, "user", m, world)) for m in range(network.users)),
            *(scheme.device(Device(emulator, "device", n, world)) for n in range(network.devices)),
        ]

        def observe_and_enter(superframe: int, log: SuperframeLog, _: object) -> None:
            enter(superframe, world)
            if observe:
                observe(superframe, log, world)

        emulator.run(programs, world, range(network.superframes), observe_and_enter)

    def train(self, episode: int, observe: Observer | None) -> Row:
        rates: list[float] = []
        self._emulate(
            TRAINING,
            episode,
            observe,
            lambda _, world: rates.append(world.figures()["sum_rate_bps_hz"]),
        )
        return {"sum_rate_bps_hz": sum(rates) / len(rates), "td_error": self.agent.td_error}

    def evaluate(self, observe: Observer) -> Evaluated:
        ledger = Ledger(self._networks[EVALUATION])
        self._emulate(EVALUATION, 0, observe, ledger.enter)
        return ledger.evaluated()

    def memory_bytes(self) -> int:
        network, scenario = self._networks[EVALUATION], self._scenario
        total = 200 * max(network.users * network.devices, BLOCK_LINKS)
        total += detail_bytes(scenario, network.devices) + emulation_bytes(self, scenario)
        total += max(scheme.memory_bytes() for scheme in self._schemes.values())
        if design := self._design:
            sizes = [design.features, *design.hidden, design.actions]
            samples = max(scenario.training.minibatch, network.devices)
            total += 2 * self.checkpoint_bytes() + update_bytes(1, sizes, samples)
        return total

    def checkpoint_bytes(self) -> int:
        if self._design is None:
            return 0
        rows = ROWS_PER_TRANSITION * self._scenario.training.replay
        return (
            4 * rows * (self._design.features + 2) + STATE_BYTES_PER_WEIGHT * self._design.weights
        )

    def shape(self) -> dict[str, Any]:
        assert self._design
        shape: dict[str, Any] = {"topology.users": self._networks[TRAINING].users}
        if self._schemes[EVALUATION].depends_on_devices:
            shape["topology.devices"] = self._networks[TRAINING].devices
        shape["the size of the hidden layers"] = self._design.hidden
        return shape | {f"training.{k}": getattr(self._scenario.training, k) for k in INPUT_KEYS}

    def state(self, to_resume: bool) -> Arrays:
        return self.agent.state(to_resume)

    def restore(self, state: Arrays) -> None:
        self.agent.restore(state)

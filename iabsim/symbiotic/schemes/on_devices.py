"""`distributed` with a computing unit on each device, to which the weights are broadcast."""

from typing import ClassVar

from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.symbiotic import messages as m
from iabsim.symbiotic.history import MEAN_READINGS
from iabsim.symbiotic.rates import Link
from iabsim.symbiotic.roles import BS, Bs, Device, User
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.schemes.feedback import collect_reports, report_load, send_report
from iabsim.symbiotic.schemes.shared_network import SharedDqn
from iabsim.symbiotic.schemes.units import WIRE_TYPE, Unit, pack_weights


class OnDevices(Scheme):
    """A device sends `join` until it has weights. If it misses newer ones, it keeps the old."""

    agents: ClassVar = {"bs": SharedDqn, "device": Unit}

    def phases(self) -> list[Phase]:
        users, devices = self.network.users, self.network.devices
        weights = m.WEIGHTS.load(
            1, 1.0, bytes(WIRE_TYPE.itemsize * SharedDqn.design(self.network).weights)
        )
        histories = m.HISTORY.load(devices, [1.0] * users, [1.0] * users, [MEAN_READINGS] * users)
        link_reports = m.LINK_REPORT.load(devices, 1.0, 1.0, 1.0, 1.0)
        return [
            Phase("join", m.JOIN.load(devices)),
            Phase("weights", weights, histories),
            Phase("decision", m.ATTACH.load(devices)),
            Phase(DATA),
            Phase("feedback", report_load(self.network), link_reports),
            Phase("loads", *[m.LOADS.load(1, [1.0] * users)] * self.network.training.load_input),
        ]

    def bs(self, bs: Bs) -> Program:
        agent, period = bs.agent, self.network.training.weights_every_superframes
        while True:
            yield bs.until("join")
            joiners = bs.collect(m.JOIN)
            if joiners or (self.network.is_training and bs.superframe % period == 0):
                bs.broadcast(
                    m.WEIGHTS, self.network.epsilon, pack_weights(agent.learner.read_weights())
                )
            for (device,) in joiners:
                bs.send(
                    device, m.HISTORY, *(rows[device] for rows in agent.history.state().values())
                )
            yield bs.until("feedback")
            agent.hear(collect_reports(bs))
            if self.network.training.load_input:
                bs.broadcast(m.LOADS, agent.load_snr)

    def user(self, user: User) -> Program:
        while True:
            yield user.until("decision")
            user.listen([device for (device,) in user.collect(m.ATTACH)])
            yield user.until(DATA)
            send_report(user)
            for device, *measurements in user.decoded():
                user.send(device, m.LINK_REPORT, *measurements)

    def device(self, device: Device) -> Program:
        network, unit, index, rng = self.network, device.agent, device.index, device.rng
        epsilon: float | None = None  # it comes with the weights
        load_snr = [0.0] * network.users
        while True:
            yield device.until(START)
            if not device.is_on:
                epsilon = None
            elif epsilon is None:
                device.send(BS, m.JOIN)

            yield device.until("weights")
            for _, *row in device.collect(m.HISTORY):
                unit.load_history(row)
            for _, announced_epsilon, weights in device.collect(m.WEIGHTS):
                epsilon = announced_epsilon
                unit.load_weights(weights)
            if epsilon is not None:
                yield device.pause()
                explores = rng.random() < epsilon
                user = int(rng.integers(network.users)) if explores else unit.choose()
                device.send(user, m.ATTACH)
                device.reflect(user)

            yield device.until("loads")
            if self.network.training.load_input and (loads := device.collect(m.LOADS)):
                _, load_snr = loads[-1]
            heard = {}
            for sender, *measurements in device.collect(m.LINK_REPORT):
                heard[index] = (sender, Link(index, *measurements))
            unit.hear(heard, load_snr)

"""The template in which the base station decides, and the users report what came of it."""

from abc import abstractmethod
from collections.abc import Sized

from pydantic import PositiveInt

from iabsim.errors import UsageError
from iabsim.kernel.emulator import Program
from iabsim.kernel.timetable import DATA, START, Phase
from iabsim.symbiotic import messages as m
from iabsim.symbiotic.rates import NO_USER
from iabsim.symbiotic.roles import BS, Bs, Device, User
from iabsim.symbiotic.scheme import Scheme
from iabsim.symbiotic.schemes.feedback import Feedback, collect_reports, report_load, send_report
from iabsim.system.scheme import shared


class BsChooses(Scheme):
    """A scheme in which the base station picks each device's user.

    You define `decide`, and to learn from the results, `hear`. The base station knows which devices
    are on as an episode starts. A device that switches on later sends it `join`.
    """

    class Options(Scheme.Options):
        leave_after_superframes: PositiveInt = shared("control.leave_after_superframes")

    @abstractmethod
    def decide(self, bs: Bs, devices: list[int]) -> list[int]:
        """Return the index of a user for each of `devices`, in the same order.

        `devices` are the indices of the devices that the base station, `bs`, believes to be on.
        """

    def hear(self, bs: Bs, users: list[int], feedback: Feedback) -> None:
        """Called at the end of each superframe. Define it to learn from the users' reports.

        `bs` is the base station. `users` is the decision that it announced, with a user's index or
        NO_USER for every device. `feedback` has the reports that came back.
        """

    def phases(self) -> list[Phase]:
        network = self.network
        return [
            Phase("join", m.JOIN.load(network.devices)),
            Phase("decision", m.ASSOCIATION.load(1, [network.users] * network.devices)),
            Phase(DATA),
            Phase("feedback", report_load(network)),
        ]

    def bs(self, bs: Bs) -> Program:
        patience = self.options.leave_after_superframes
        # By device, the number of reports in a row that have lacked it.
        absences = dict.fromkeys(range(self.network.registered_devices), 0)
        while True:
            yield bs.until("join")
            for (device,) in bs.collect(m.JOIN):
                absences[device] = 0
            devices, users = sorted(absences), [NO_USER] * self.network.devices
            chosen = self.decide(bs, devices)
            if not isinstance(chosen, Sized) or len(chosen) != len(devices):
                raise UsageError(f"`decide` must return a user for each of the devices {devices}.")
            for device, user in zip(devices, chosen, strict=True):
                users[device] = user
            bs.broadcast(m.ASSOCIATION, users)

            yield bs.until("feedback")
            feedback = collect_reports(bs)
            for device in devices:
                if users[device] in feedback.load_snr:  # a lost report says nothing of a device
                    absences[device] = 0 if device in feedback.heard else absences[device] + 1
                    if absences[device] == patience:
                        del absences[device]
            self.hear(bs, users, feedback)

    def user(self, user: User) -> Program:
        while True:
            yield user.until("decision")
            for _, users in user.collect(m.ASSOCIATION):
                user.listen([n for n, chosen in enumerate(users) if chosen == user.index])
                yield user.until(DATA)
                send_report(user)

    def device(self, device: Device) -> Program:
        is_registered = device.index < self.network.registered_devices
        while True:
            if not is_registered:
                yield device.until(START)
                device.send(BS, m.JOIN)
            yield device.until("decision")
            is_registered = is_registered and device.is_on
            for _, users in device.collect(m.ASSOCIATION):
                if is_registered := users[device.index] != NO_USER:
                    device.reflect(users[device.index])

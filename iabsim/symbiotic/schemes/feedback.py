"""The users' reports to the base station: sending them, and collecting them."""

from typing import NamedTuple

from iabsim.kernel.messages import Load
from iabsim.symbiotic import messages as m
from iabsim.symbiotic.history import Heard
from iabsim.symbiotic.network import Network
from iabsim.symbiotic.rates import Link
from iabsim.symbiotic.roles import BS, Bs, User

CROWDING = 4  # the window leaves room for reports this many times the mean length


class Feedback(NamedTuple):
    """The reports that reached the base station in one superframe."""

    # For each user whose report arrived, the total linear SNR of the devices that it decoded.
    load_snr: dict[int, float]
    heard: Heard  # for each device in those reports, its user's index and its `Link`


def report_load(network: Network) -> Load:
    entries = min(network.devices, CROWDING * -(-network.devices // network.users))
    measurements = [[1.0] * entries] * (len(Link._fields) - 1)
    return m.REPORT.load(network.users, [network.devices] * entries, *measurements)


def send_report(user: User) -> None:
    links = user.decoded()
    user.send(BS, m.REPORT, *(zip(*links, strict=True) if links else [()] * len(Link._fields)))


def collect_reports(bs: Bs) -> Feedback:
    load_snr, heard = {}, {}
    for user, *columns in bs.collect(m.REPORT):
        load_snr[user] = 0.0
        for link in map(Link, *columns, strict=True):
            heard[link.device] = (user, link)
            load_snr[user] += link.snr
    return Feedback(load_snr, heard)

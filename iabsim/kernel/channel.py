"""Puts together the medium and the link layer that a timetable calls for."""

from iabsim.kernel.bulk import BulkLinkLayer
from iabsim.kernel.clock import Clock
from iabsim.kernel.guests import HostingLinkLayer, HostingMedium
from iabsim.kernel.link import LinkLayer
from iabsim.kernel.medium import Medium
from iabsim.kernel.random_access import RandomAccessLinkLayer, RandomAccessMedium
from iabsim.kernel.timetable import Timetable


class HostingRandomAccessMedium(HostingMedium, RandomAccessMedium):
    pass


class HostingRandomAccessLinkLayer(HostingLinkLayer, RandomAccessLinkLayer):
    pass


def control_channel(clock: Clock, timetable: Timetable, seed: int) -> LinkLayer:
    settings = timetable.settings
    if timetable.roster.hosts and settings.random_access:
        medium = HostingRandomAccessMedium(clock, timetable, seed)
        return HostingRandomAccessLinkLayer(clock, medium, timetable)
    if timetable.roster.hosts:
        return HostingLinkLayer(clock, HostingMedium(clock, timetable, seed), timetable)
    if settings.random_access:
        return RandomAccessLinkLayer(clock, RandomAccessMedium(clock, settings, seed), timetable)
    return BulkLinkLayer(clock, Medium(clock, settings, seed), timetable)

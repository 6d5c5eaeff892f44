"""Successive decoding at a user. Powers are linear and relative to the noise: K p h / noise."""

from collections.abc import Mapping
from itertools import accumulate
from math import log, log1p
from typing import NamedTuple

NO_USER = -1
NATS_PER_BIT = log(2)


class Link(NamedTuple):
    """What a user measures of a device that it decodes. SNRs are linear.

    A user decodes the strongest device first, cancels its signal, and goes on to the next.
    """

    device: int  # the device's index
    rate_bps_hz: float  # the rate that the device achieved
    snr: float  # the SNR of the device's own signal
    weaker_snr: float  # the total SNR of the signals that interfered with it, I
    stronger_snr: float  # the total SNR of the devices that were decoded before it, O


def rate_bps_hz(snr: float, interference_snr: float, spreading: int) -> float:
    """log2(1 + SINR) / K."""
    return log1p(snr / (1 + interference_snr)) / (NATS_PER_BIT * spreading)


def decode(snr_by_device: Mapping[int, float], spreading: int, stray_snr: float = 0) -> list[Link]:
    """Strongest first, cancelling each in turn. `stray_snr` is reflected but never decoded."""
    devices = sorted(snr_by_device, key=snr_by_device.__getitem__, reverse=True)
    snrs = [snr_by_device[device] for device in devices]
    weaker = list(accumulate(reversed(snrs), initial=stray_snr))
    links, stronger = [], 0.0
    for device, snr, rest in zip(devices, snrs, weaker[-2::-1], strict=True):
        links.append(Link(device, rate_bps_hz(snr, rest, spreading), snr, rest, stronger))
        stronger += snr
    return links


def contribution_bps_hz(link: Link, spreading: int) -> float:
    """The distributed reward: a device's rate, less the rate that it costs the stronger devices.

    Those devices' rates add up to the rate of one signal with their total power, so `stronger_snr`
    can stand for them all.
    """
    without = rate_bps_hz(link.stronger_snr, link.weaker_snr, spreading)
    with_it = rate_bps_hz(link.stronger_snr, link.weaker_snr + link.snr, spreading)
    return link.rate_bps_hz - (without - with_it)

"""The world around the nodes: the fading, who is on, and what the nodes' agreements carry."""

from collections import defaultdict

import numpy as np

from iabsim.kernel.log import SuperframeLog
from iabsim.symbiotic.deployment import Deployment
from iabsim.symbiotic.ledger import Ledger
from iabsim.symbiotic.rates import NO_USER, Link, decode
from iabsim.system.stages import TRAINING
from iabsim.tables import Row
from iabsim.trace.records import Note

BS_ADDRESS = 0


class World:
    """One episode. A device is decoded only where it reflects and that user listens for it."""

    def __init__(self, deployment: Deployment, episode: int) -> None:
        self.deployment = deployment
        self._episode, self._is_random = episode, deployment.scenario.control.is_random
        self._draws = deployment.snr_draws(episode)
        self._device_addresses = deployment.roster.addresses["device"]
        self._ledger, self._sum_rates_bps_hz = Ledger(deployment), list[float]()
        self.evaluated = self._ledger.evaluated

    def begin(self, superframe: int) -> frozenset[int]:
        deployment, self._superframe, self.snr = self.deployment, superframe, next(self._draws)
        self.off = frozenset(
            self._device_addresses[deployment.devices_on(self._episode, superframe) :]
        )
        if deployment.outages.spans:
            is_down = deployment.outages.are_down(np.array([superframe]))
            self.off = self.off.union(np.flatnonzero(is_down).tolist())
        self.reflecting: dict[int, int] = {}  # by device: the user in whose slot it reflects
        self.listening: dict[int, list[int]] = {}  # by user: the devices that it expects
        self.decoded: dict[int, list[Link]] = {}  # by user
        return self.off

    def news(self) -> list[int]:
        return []

    def settle(self, log: SuperframeLog) -> None:
        collisions = log.collisions(len(log)) if self._is_random else ()
        self._collided = {src for src, _ in collisions}
        if BS_ADDRESS not in self.off:  # without its signal there is nothing to reflect
            self._decode()
        if self.deployment.stage == TRAINING:
            self._sum_rates_bps_hz.append(self.figures()["sum_rate_bps_hz"])
        else:
            self._ledger.enter(self._superframe, self._served(), self._why_dark)

    def _decode(self) -> None:
        slots: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for device, user in self.reflecting.items():
            slots[user][device] = self.snr.item(device, user)
        spreading = self.deployment.scenario.channel.spreading
        for user, expected in self.listening.items():
            slot = slots[user]
            agreed = {device: slot.pop(device) for device in expected if device in slot}
            self.decoded[user] = decode(agreed, spreading, sum(slot.values(), 0.0))

    def figures(self) -> dict[str, float]:
        rates = [link.rate_bps_hz for links in self.decoded.values() for link in links]
        return {"sum_rate_bps_hz": sum(rates, 0.0), "served_devices": len(rates)}

    def curve_point(self) -> Row:
        return {"sum_rate_bps_hz": sum(self._sum_rates_bps_hz) / len(self._sum_rates_bps_hz)}

    def _served(self) -> dict[int, tuple[int, float]]:
        """By device: its user and its rate."""
        return {
            link.device: (user, link.rate_bps_hz)
            for user, links in self.decoded.items()
            for link in links
        }

    def notes(self) -> list[Note]:
        served, addresses = self._served(), self._device_addresses
        failed = [Note(at, "down", "down", []) for at in sorted(self.off) if at not in addresses]
        return failed + [self._why_dark(n) for n in range(len(addresses)) if n not in served]

    def delays(self) -> list[Note]:
        return []

    def _why_dark(self, device: int) -> Note:
        address, user = self._device_addresses[device], self.reflecting.get(device, NO_USER)
        if address in self.off:
            return Note(address, "switched off", "off", [])
        if BS_ADDRESS in self.off:
            return Note(address, "no signal to reflect", "bs-down", [])
        if address in self._collided:
            return Note(address, "its request collided with another terminal's", "collided", [])
        if user == NO_USER:
            return Note(address, "knows of no user to reflect to", "no-user", [])
        about = self.deployment.roster.addresses["user"][user]
        reason = "user-down" if about in self.off else "not-listened-to"
        return Note(
            address, f"reflects to user{user}, which does not listen for it", reason, [about]
        )

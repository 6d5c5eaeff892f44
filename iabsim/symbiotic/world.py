"""The world around the nodes: the fading, who is on, and what the nodes' agreements carry."""

from collections import defaultdict
from collections.abc import Iterable

from iabsim.symbiotic.network import Network
from iabsim.symbiotic.rates import NO_USER, Link, decode


class World:
    """One episode. A device is decoded only where it reflects and that user listens for it."""

    def __init__(self, network: Network, episode: int) -> None:
        self.network = network
        self._episode = episode
        self._draws = network.snr_draws(episode)
        self._device_addresses = network.roster.addresses["device"]
        self._outages = [
            (network.roster.names.index(outage.node), outage.span)
            for outage in network.scenario.control.outages
        ]

    def begin(self, superframe: int) -> Iterable[int]:
        self.snr = next(self._draws)
        self.off = {address for address, span in self._outages if superframe in span}
        self.off.update(
            self._device_addresses[self.network.devices_on(self._episode, superframe) :]
        )
        self.reflecting: dict[int, int] = {}  # by device: the user in whose slot it reflects
        self.listening: dict[int, Iterable[int]] = {}  # by user: the devices that it expects
        self.decoded: dict[int, list[Link]] = {}  # by user
        return self.off

    def is_device_on(self, device: int) -> bool:
        return self._device_addresses[device] not in self.off

    def settle(self) -> None:
        if 0 in self.off:  # without the base station's signal there is nothing to reflect
            return
        slots: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for device, user in self.reflecting.items():
            slots[user][device] = self.snr.item(device, user)
        spreading = self.network.scenario.channel.spreading
        for user, expected in self.listening.items():
            slot = slots[user]
            agreed = {device: slot.pop(device) for device in expected if device in slot}
            self.decoded[user] = decode(agreed, spreading, sum(slot.values(), 0.0))

    def figures(self) -> dict[str, float]:
        rates = [link.rate_bps_hz for links in self.decoded.values() for link in links]
        return {"sum_rate_bps_hz": sum(rates, 0.0), "served_devices": len(rates)}

    def served(self) -> dict[int, tuple[int, float]]:
        """By device: its user and its rate."""
        return {
            link.device: (user, link.rate_bps_hz)
            for user, links in self.decoded.items()
            for link in links
        }

    def notes(self) -> list[tuple[int, str]]:
        served, addresses = self.served(), self._device_addresses
        failed = [(address, "down") for address in sorted(self.off) if address not in addresses]
        dark = (device for device in range(len(addresses)) if device not in served)
        return failed + [(addresses[device], self._why_dark(device)) for device in dark]

    def _why_dark(self, device: int) -> str:
        if not self.is_device_on(device):
            return "switched off"
        if 0 in self.off:
            return "no signal to reflect"
        user = self.reflecting.get(device, NO_USER)
        if user == NO_USER:
            return "knows of no user to reflect to"
        return f"reflects to user{user}, which does not listen for it"

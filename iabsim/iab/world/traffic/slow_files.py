"""Where a slow file's time went, as a sentence for the trace."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from iabsim.iab.world.deployment import Deployment
from iabsim.iab.world.traffic.files import FileQueues
from iabsim.iab.world.traffic.plane import DataPlane
from iabsim.trace.records import Note

MOST_LATER_NOTES = 3  # in a superframe, on files that files.csv does not list
SETUP, HANDOVER = "set-up", "handover"
Stops = dict[str, float]  # by cause, the ms in which no data could flow to a UE
Gap = tuple[str, float, float]  # a cause, and when it began and ended


class Mark(NamedTuple):
    """A superframe that left files of its own in a UE's queue."""

    end_ms: float
    gaps: list[Gap]
    stops: Stops  # in all the UE's superframes up to its end


class SlowFiles:
    """Explains where slow files spent their time. Call `notes` for every superframe, in order."""

    def __init__(self, deployment: Deployment, plane: DataPlane, files: FileQueues) -> None:
        self._deployment, self._plane, self._files = deployment, plane, files
        detailed = deployment.scenario.evaluation.detailed_superframes
        self._listed_until_ms = detailed * plane.superframe_ms
        self._marks: dict[int, deque[Mark]] = {}  # these are by UE, for those that have a queue
        self._stops: dict[int, Stops] = {}
        self._last_done_ms = [0.0] * deployment.ue_count

    def notes(self, dark: Mapping[int, Note], stations: list[int]) -> list[Note]:
        """On each UE's slowest file that ended in this superframe. The arguments are by UE."""
        plane, done, last_done_ms = self._plane, iter(self._files.done), self._last_done_ms
        slow_ms, latency_ms = self._deployment.scenario.traffic.slow_file_ms, plane.latency_ms
        slowest: dict[int, tuple[float, float, float]] = {}
        for ue, arrived_ms, done_ms in zip(done, done, done):  # noqa: B905
            if (delay_ms := done_ms - arrived_ms + latency_ms[ue]) > slow_ms:
                file = delay_ms, arrived_ms, last_done_ms[ue]
                slowest[ue] = max(file, slowest.get(ue, file))
            last_done_ms[ue] = done_ms
        ranked = sorted(slowest, key=slowest.__getitem__, reverse=True)
        listed = (ue for ue in ranked if slowest[ue][1] < self._listed_until_ms)
        explained = sorted({*ranked[:MOST_LATER_NOTES], *listed})
        notes = [self._note(ue, stations[ue], dark, *slowest[ue]) for ue in explained]
        self._remember(dark)
        return notes

    def _gaps(self, ue: int, dark: Mapping[int, Note]) -> list[Gap]:
        """Of the latest superframe."""
        plane = self._plane
        begin_ms = plane.stages[0].begin_ms
        if ue not in plane.stages[-1].links:
            return [(str(dark[ue].reason), begin_ms, plane.now_ms)]
        setup_ms, start_ms = plane.opening_ms(ue)
        gaps = [(SETUP, begin_ms, begin_ms + setup_ms)]
        return [*gaps, (HANDOVER, begin_ms + setup_ms, begin_ms + start_ms)]

    def _remember(self, dark: Mapping[int, Note]) -> None:
        plane, marks, stops = self._plane, {}, {}
        for ue, queue in enumerate(self._files.waiting):
            if queue:
                gaps, marks[ue] = self._gaps(ue, dark), self._marks.get(ue) or deque()
                stops[ue] = _with(self._stops.get(ue, {}), gaps, 0.0)
                if queue[-1] >= plane.stages[0].begin_ms:
                    marks[ue].append(Mark(plane.now_ms, gaps, stops[ue]))
                while marks[ue][0].end_ms <= queue[0]:
                    marks[ue].popleft()
        self._marks, self._stops = marks, stops

    def _stops_since(self, ue: int, arrived_ms: float, dark: Mapping[int, Note]) -> Stops:
        stops = _with({}, self._gaps(ue, dark), arrived_ms)
        for mark in self._marks.get(ue, ()):
            if mark.end_ms > arrived_ms:
                for cause, total_ms in self._stops[ue].items():
                    stops[cause] = stops.get(cause, 0.0) + total_ms - mark.stops.get(cause, 0.0)
                return _with(stops, mark.gaps, arrived_ms)
        return stops

    def _note(
        self,
        ue: int,
        station: int,
        dark: Mapping[int, Note],
        delay_ms: float,
        arrived_ms: float,
        earlier_done_ms: float,
    ) -> Note:
        stations, links = self._deployment.stations, self._plane.stages[-1].links
        sentences = [f"a file that arrived at {arrived_ms:,.1f} ms took {delay_ms:,.1f} ms"]
        stops = sorted(self._stops_since(ue, arrived_ms, dark).items(), key=lambda one: -one[1])
        stops = [(cause, stop_ms) for cause, stop_ms in stops if stop_ms >= 0.05]
        stopped_ms = sum(stop_ms for _, stop_ms in stops)
        if stops:
            causes = ", ".join(f"{cause} {stop_ms:,.1f} ms" for cause, stop_ms in stops)
            sentences.append(f"No data could flow for {stopped_ms:,.1f} ms of that ({causes})")
        if (behind_ms := earlier_done_ms - arrived_ms) > 0:
            sentences.append(f"It was behind earlier files for {behind_ms:,.1f} ms")
        cell, alone_gbps, usable = links[ue]
        limits = f"its access link from {stations.names[station]} can carry {alone_gbps:.3g} Gbit/s"
        if others := sum(link[0] == cell for link in links.values()) - 1:
            limits += f", in turns with {others} more UE{'s' * (others > 1)}"
        if usable < 1:
            limits += f", but its backhaul allows only {usable * alone_gbps:.3g} Gbit/s"
        else:
            limits += ", and its backhaul keeps up with that"
        is_stopped = stopped_ms > delay_ms / 2
        reason = stops[0][0] if is_stopped else "queue" if behind_ms > delay_ms / 2 else "rate"
        address, about = self._deployment.ue_addresses[ue], [stations.addresses.item(station)]
        return Note(address, ". ".join([*sentences, f"Now {limits}"]), reason, about)


def _with(stops: Stops, gaps: list[Gap], since_ms: float) -> Stops:
    """A copy, with as much of the gaps as came after that time."""
    stops = stops.copy()
    for cause, begin_ms, end_ms in gaps:
        if end_ms > since_ms and end_ms > begin_ms:
            stops[cause] = stops.get(cause, 0.0) + end_ms - max(begin_ms, since_ms)
    return stops

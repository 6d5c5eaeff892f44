"""A queueing network in plain SimPy, which shares no code with iabsim's data plane.

It takes what a run's tables say of each superframe's links, and works out when files are done.
"""

from collections import Counter, defaultdict

import simpy


def links_over_time(run, interruption_ms):
    """A list of (time, {ue: (cell, rate alone, backhaul rate, radio hops)})."""
    superframe_ms, by_superframe = run.scenario["control"]["superframe_ms"], defaultdict(list)
    wired = {row["node"] for row in run.rows("nodes") if row.get("wired")}
    for row in run.rows("associations"):
        if row["cell"]:
            by_superframe[row["superframe"]].append(row)
    changes, last_cell = [], {}
    for frame in run.rows("superframes"):
        rows, begin_ms = by_superframe[frame["superframe"]], frame["superframe"] * superframe_ms
        loads = Counter(row["cell"] for row in rows)
        links = {
            row["ue"]: (
                row["cell"],
                row["access_gbps"] * loads[row["cell"]],
                float("inf") if row["cell"] in wired else row["backhaul_gbps"],
                1 + (row["hops"] or 0),
            )
            for row in rows
        }
        stayed = {ue: one for ue, one in links.items() if last_cell.get(ue, one[0]) == one[0]}
        last_cell |= {ue: link[0] for ue, link in links.items()}
        open_ms = begin_ms + frame["setup_ms"]
        changes += [(begin_ms, {}), (open_ms, stayed), (open_ms + interruption_ms, links)]
    return changes


def fair_rates(links, wanted_gbps):
    """Raise every UE's time together, and freeze each as it gets all that it can take."""
    rates = {}
    for cell in {link[0] for link in links.values()}:
        most = {
            ue: min(backhaul, wanted_gbps[ue]) / alone
            for ue, (own_cell, alone, backhaul, _) in links.items()
            if own_cell == cell and alone and wanted_gbps.get(ue)
        }
        low, high = 0.0, 1.0
        for _ in range(60):
            level = (low + high) / 2
            is_over = sum(min(level, share) for share in most.values()) > 1
            low, high = (low, level) if is_over else (level, high)
        rates |= {ue: min(low, share) * links[ue][1] for ue, share in most.items()}
    return rates


class FileNetwork:
    """Each file is a process that takes its turn at its UE, and is interrupted by any change."""

    def __init__(self, file_mbit, buffer_mbit, hop_ms):
        self.env, self.links, self.done_ms = simpy.Environment(), {}, {}
        self.file_mbit, self.buffer_mbit, self.hop_ms = file_mbit, buffer_mbit, hop_ms
        self.turns = defaultdict(lambda: simpy.Resource(self.env))
        self.changed, self.sending, self.rates = self.env.event(), {}, {}

    def play(self, changes, arrivals, end_ms):
        """By arrival: when it was delivered, or "dropped". One that is unfinished is missing."""
        self.env.process(self.change_links(changes))
        for ue, at_ms in arrivals:
            self.env.process(self.file(ue, at_ms))
        self.env.run(end_ms)
        return self.done_ms

    def change_links(self, changes):
        for at_ms, links in changes:
            yield self.env.timeout(max(at_ms - self.env.now, 0))
            self.links = links
            self.announce()

    def announce(self):
        self.rates = fair_rates(self.links, dict.fromkeys(self.sending, float("inf")))
        changed, self.changed = self.changed, self.env.event()
        changed.succeed()

    def left_mbit(self, ue):
        left, rate, since_ms = self.sending[ue]
        return left - rate * (self.env.now - since_ms)

    def file(self, ue, at_ms):
        yield self.env.timeout(at_ms)
        held_mbit = len(self.turns[ue].queue) * self.file_mbit
        held_mbit += self.left_mbit(ue) if ue in self.sending else 0
        if held_mbit + self.file_mbit > self.buffer_mbit + 1e-9:
            self.done_ms[ue, at_ms] = "dropped"
            return
        with self.turns[ue].request() as turn:
            yield turn
            self.sending[ue] = self.file_mbit, 0.0, self.env.now
            self.announce()
            while (left := self.left_mbit(ue)) > 1e-9:
                rate = self.rates.get(ue, 0.0)
                self.sending[ue] = left, rate, self.env.now
                yield self.changed | self.env.timeout(left / rate if rate else 1e12)
            self.done_ms[ue, at_ms] = self.env.now + self.hop_ms * self.links[ue][3]
            del self.sending[ue]
            self.announce()


def stepped_flow(changes, loads_gbps, buffer_mbit, end_ms, step_ms):
    """Constant flows in small steps. By UE, its Mbit delivered, dropped, and Mbit times ms held."""
    queues, sums = dict.fromkeys(loads_gbps, 0.0), {ue: [0.0, 0.0, 0.0] for ue in loads_gbps}
    ends_ms = [*(at_ms for at_ms, _ in changes[1:]), end_ms]
    for (begin_ms, links), until_ms in zip(changes, ends_ms, strict=True):
        steps = int((until_ms - begin_ms) / step_ms) + 1
        length_ms = (until_ms - begin_ms) / steps
        for _ in range(steps if length_ms else 0):
            wanted = {ue: load + queues[ue] / length_ms for ue, load in loads_gbps.items()}
            rates = fair_rates(links, wanted)
            for ue, load in loads_gbps.items():
                sent, before = rates.get(ue, 0.0) * length_ms, queues[ue]
                held = before + load * length_ms - sent
                queues[ue] = min(held, buffer_mbit)
                sums[ue][0] += sent
                sums[ue][1] += held - queues[ue]
                sums[ue][2] += (before + queues[ue]) / 2 * length_ms
    return sums

"""Fingerprints of whole runs, which show that a change to the code left the results alone.

    python tools/fingerprints.py            # lists the cases that differ from the stored ones
    python tools/fingerprints.py --write    # stores today's, after a change that was meant

A fingerprint is a digest of every transmission and association, and the run's main figures. Real
numbers stay out of the digest, since their last bits differ between processors.
"""

import argparse
import hashlib
import json
import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import iabsim

STORED = Path(__file__).parents[1] / "tests" / "fingerprints.json"
TOLERANCE = 1e-5

IAB = ["maddqn", "hl", "sl", "da", "mbs-only", "matched", "maddqn-plus", "joint"]
SYMBIOTIC = ["centralized", "distributed", "optimal", "random"]
BRIEF = {
    "training": {"episodes": 3, "superframes_per_episode": 30, "minibatch": 32},
    "evaluation": {"superframes": 20},
    "trace": {"record": "all", "every_episodes": 2},
}
SMALL = {"topology.ues": 12, "topology.sbs": 6, "topology.radius_m": 120, "backhaul.blocks": 60}
SMALL |= {"training.updates_per_episode": 3}
LOSSY = {"control.loss": 0.1, "control.loss_burst_ms": 1.0, "control.jitter_ms": 0.1}
CONDITIONS: dict[str, tuple[str, list[str], dict[str, Any]]] = {
    "paper": ("iab", IAB, {"training.updates_per_episode": 3}),
    "faults": (
        "iab",
        IAB,
        SMALL
        | LOSSY
        | {"control.ack": "explicit", "access.max_ues_per_sbs": 3}
        | {"control.outages": [{"node": "sbs1", "start_superframe": 4, "superframes": 6}]},
    ),
    "lossy": ("iab", IAB, SMALL | {"control.loss": 0.2, "control.link_states": "packed"}),
    "moving": (
        "iab",
        IAB,
        SMALL
        | {"mobility.model": "waypoint", "mobility.speed_m_s": 20.0, "channel.model": "umi"}
        | {"mobility.handover_interruption_ms": 5.0, "channel.interference": "busy"}
        | {"activity.mean_on_s": 2.0, "activity.mean_off_s": 0.5}
        | {"backhaul.limit_all_schemes": True},
    ),
    "batched": (
        "iab",
        ["maddqn", "maddqn-plus"],
        SMALL
        | {"training.engine": "batched", "trace.record": "evaluation", "channel.blockage": "markov"}
        | {"training.selfishness": 0.5, "training.sit_out_penalty": 0.1},
    ),
    "paper recipe": (
        "iab",
        ["maddqn"],
        SMALL
        | {
            "training.recipe": "paper",
            "training.hidden": [16],
            "training.dtype": "float32",
            "training.threads": 1,
        },
    ),
    "symbiotic": ("symbiotic", SYMBIOTIC, {}),
    "symbiotic faults": (
        "symbiotic",
        SYMBIOTIC,
        LOSSY | {"control.outages": [{"node": "user1", "start_superframe": 4, "superframes": 6}]},
    ),
    "on devices": (
        "symbiotic",
        ["distributed"],
        LOSSY | {"control.units": "devices", "evaluation.devices_on": [[5, 1], [12, 3]]},
    ),
}
PRICED = {"training.network": "factored", "training.block_price": True}
CONDITIONS |= {
    f"{name}, priced": ("iab", ["maddqn", "maddqn-plus"], CONDITIONS[name][2] | PRICED)
    for name in ("paper", "faults", "batched")
}
CONDITIONS["per-episode"] = (
    "iab",
    ["maddqn", "maddqn-plus"],
    SMALL | {"topology.seed": 3, "training.topology": "per-episode"},
)
OBSTRUCTED = SMALL | {"backhaul.los_decay_m": 100.0, "backhaul.blocked_fraction": 0.1}
PARENTS = ["mbs", "sbs0", "sbs1", "mbs", "sbs3", "sbs3"]
RELAYS = OBSTRUCTED | {"backhaul.routing": "fixed", "backhaul.parents": PARENTS}
DONORS = {"topology.wired": [3], "access.mbs_serves": True}
CONDITIONS |= {
    "relays": ("iab", ["sl", "matched", "joint"], RELAYS),
    "donors": ("iab", ["maddqn", "hl", "da"], OBSTRUCTED | DONORS | {"backhaul.power": "shared"}),
    "in-band": ("iab", ["matched", "maddqn-plus"], RELAYS | DONORS | {"backhaul.band": "in-band"}),
}
NR = {"control.measurements": "nr"}
CAPPED = {"channel.efficiency_factor": 0.75, "channel.max_efficiency": 5.5}
RANDOM = {"control.access": "random", "control.preambles": 8}
CONDITIONS |= {
    "nr": ("iab", ["hl", "sl", "matched", "maddqn-plus", "joint"], SMALL | NR),
    "capped": ("iab", ["maddqn", "hl", "mbs-only", "matched", "maddqn-plus"], SMALL | CAPPED),
    "capped relays": ("iab", ["joint"], RELAYS | DONORS | CAPPED | {"backhaul.band": "in-band"}),
    "random access": ("iab", ["maddqn", "hl", "sl", "da"], CONDITIONS["faults"][2] | RANDOM),
    "overloaded": ("iab", ["matched"], SMALL | DONORS | RANDOM | {"control.rate_mbps": 0.05}),
    "symbiotic random access": ("symbiotic", ["distributed"], RANDOM),
}
BLOCKS = [
    {
        "outline": [[10, 10], [70, 10], [70, 70], [10, 70]],
        "courtyards": [[[30, 30], [50, 30], [40, 55]]],
    },
    {
        "outline": [[-80, -60], [-10, -60], [-10, 40], [-40, 40], [-40, -20], [-80, -20]],
        "height_m": 8,
    },
    {"outline": [[20, -90], [80, -70], [40, -15]], "height_m": 40},
]
STREETS = SMALL | {"topology.buildings": BLOCKS}
WALKING = {"mobility.model": "waypoint", "mobility.speed_m_s": 20.0, "channel.blockage": "markov"}
CONDITIONS |= {
    "buildings": ("iab", ["hl", "mbs-only"], STREETS | {"channel.model": "umi"}),
    "streets": ("iab", ["maddqn", "sl"], STREETS | WALKING | {"backhaul.routing": "widest-path"}),
}
FILES = {"traffic.model": "files", "traffic.rate_mbps": 800.0, "traffic.buffer_mb": 20.0}
CONDITIONS |= {
    "files": ("iab", ["maddqn", "sl", "max-weight", "a3"], SMALL | LOSSY | FILES),
    "flows": ("iab", ["max-weight"], RELAYS | DONORS | FILES | {"traffic.model": "constant"}),
    "handover": ("iab", ["a3"], CONDITIONS["moving"][2] | NR | RANDOM | LOSSY),
    "quiet": ("iab", ["a3"], OBSTRUCTED | WALKING | {"backhaul.routing": "central"}),
}
CASES = [(name, scheme) for name, (_, schemes, _) in CONDITIONS.items() for scheme in schemes]
FIGURES = (
    *("throughput_gbps", "goodput_gbps", "effective_fraction", "served_ues", "handovers"),
    *("jain_index", "p5_ue_gbps", "sum_rate_bps_hz", "served_devices", "switches", "setup_ms"),
    *("control_messages", "control_bytes", "lost_messages", "late_messages"),
    *("setup_control_bytes", "training_control_bytes"),
    *("delay_mean_ms", "delay_p95_ms", "dropped_fraction", "user_throughput_mbps"),
)
SENT = ("sent_ns", "received_ns", "src", "dst", "kind", "bytes", "outcome", "attempt", "missed")


def fingerprint(condition: str, scheme: str, out: Path) -> dict[str, Any]:
    system, _, keys = CONDITIONS[condition]
    run = iabsim.run(BRIEF | {"system": system, "schemes": [scheme], "seed": 7}, keys, out=out)
    summary = run.summary["schemes"][scheme]
    events: list[Any] = [(row["on"], row["cell"]) for row in run.rows("associations")]
    stages = {"setup": summary["setup_control_bytes"], "evaluation": True}
    stages["training"] = summary.get("training_control_bytes")
    for stage in (stage for stage, is_there in stages.items() if is_there):
        for line in run.trace(stage=stage):
            events.append([*map(line.get, SENT), *map(_without_reals, line["fields"].values())])
    figures = {name: summary[name] for name in FIGURES if summary.get(name) is not None}
    if "learning" in run.tables():
        last = run.table("learning")[-1]
        figures |= {f"learning_{k}": last[k] for k in (*FIGURES, "td_error") if last.get(k)}
    return {"digest": hashlib.sha256(repr(events).encode()).hexdigest()[:16]} | figures


def _without_reals(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_reals(element) for element in value]
    is_weights = isinstance(value, bytes) and len(value) > 100
    return None if isinstance(value, float) or is_weights else value


def differences(now: dict[str, Any], stored: dict[str, Any]) -> list[str]:
    def agree(one: Any, other: Any) -> bool:
        if isinstance(one, float) and isinstance(other, float):
            return math.isclose(one, other, rel_tol=TOLERANCE)
        return one == other

    return [
        f"{name} is {now.get(name)}, and was {stored.get(name)}"
        for name in now | stored
        if not agree(now.get(name), stored.get(name))
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--write", action="store_true", help="store today's fingerprints")
    parser.add_argument("--stored", type=Path, default=STORED, help="the file that holds them")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        found = {
            ", ".join(case): fingerprint(*case, Path(folder, str(number)))
            for number, case in enumerate(CASES)
        }
    if options.write:
        lines = (f" {json.dumps(case)}: {json.dumps(one)}" for case, one in found.items())
        options.stored.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return 0
    stored = json.loads(options.stored.read_text())
    changed = {case: differences(one, stored.get(case, {})) for case, one in found.items()}
    for case, lines in changed.items():
        if lines:
            print(f"{case}: {'; '.join(lines[:4])}")
    print(f"{sum(map(bool, changed.values()))} of {len(found)} fingerprints differ.")
    return int(any(changed.values()))


if __name__ == "__main__":
    sys.exit(main())

"""Compare the memory that `iabsim check` estimates with the real peak of `iabsim run`.

The networks are at the limits of a scenario, and the runs are short. Each writes its report.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from districts import made_up_district
from harness import Keys, Lab, Table, measured_command, print_tables, settings_of

SHORT = {"seed": 901, "evaluation.superframes": 3}
SHORT |= {"control.rate_mbps": 10_000, "control.superframe_ms": 200}  # so that the signaling fits
WALKING = {"mobility.model": "waypoint"}
MARKOV = {"channel.blockage": "markov"}
FADING = {"backhaul.los_decay_m": 100, "backhaul.blocked_fraction": 0.02}
ONE_UPDATE = {"training.episodes": 1, "training.updates_per_episode": 1}
BRIEF_TRAINING = ONE_UPDATE | {"training.superframes_per_episode": 5, "evaluation.superframes": 12}
BRIEF_TRAINING |= {"training.episodes": 2}
ONE_BATCH = ONE_UPDATE | {"training.engine": "batched", "training.superframes_per_episode": 1000}
FULL_REPLAY = ONE_BATCH | {"training.episodes": 20, "training.epsilon_end": 1.0}


def network(scheme: str, ues: int, sbs: int, donors: int = 1) -> Keys:
    """With the paper's density of SBSs, and its number of backhaul blocks for each UE."""
    keys = {"schemes": [scheme], "topology.ues": ues, "topology.sbs": sbs}
    keys |= {"topology.radius_m": round(200 * (sbs / 20) ** 0.5), "topology.wired": donors - 1}
    return keys | {"backhaul.blocks": 10 * ues // donors}


def cases(folder: Path) -> dict[str, Keys]:
    """By what each has besides its network."""
    (district := folder / "district.geojson").write_text(json.dumps(made_up_district(3000, 1000)))
    built = {"topology.buildings": str(district)}
    built |= {"topology.mbs_latitude_deg": 0.0, "topology.mbs_longitude_deg": 0.0}
    files = {"traffic.model": "files", "traffic.file_mb": 0.1, "traffic.rate_mbps": 39}
    return {
        "a3": network("a3", 10_000, 1000),
        "sl": network("sl", 2000, 5000),
        "joint": network("joint", 2000, 5000),
        "max-weight": network("max-weight", 4000, 2500),
        "hl": network("hl", 10_000, 1000),
        "donors": network("a3", 4000, 2500, 125),
        "walking": network("sl", 10_000, 1000) | WALKING,
        "markov": network("a3", 4000, 2500, 125) | WALKING | MARKOV,
        "38.901": network("sl", 4000, 2500) | {"channel.model": "umi"},
        "38.901-walking": network("da", 4000, 2500) | {"channel.model": "uma"} | WALKING,
        "crowded": network("sl", 4000, 2500) | {"topology.radius_m": 300},
        "buildings": network("sl", 2000, 500) | built,
        "in-band": network("sl", 4000, 2500, 125) | {"backhaul.band": "in-band"},
        "backhaul-blockage": network("sl", 1000, 2500, 125) | FADING,
        "beacons": network("sl", 1500, 1000, 50) | FADING | {"backhaul.routing": "widest-path"},
        "central": network("sl", 1500, 1000, 50) | FADING | {"backhaul.routing": "central"},
        "files": network("sl", 10_000, 1000) | files,
        "flows": network("sl", 10_000, 1000) | {"traffic.model": "constant"},
        "loss": network("sl", 10_000, 1000) | {"control.loss": 0.05, "control.ack": "explicit"},
        "traced": network("a3", 10_000, 1000) | {"trace.record": "evaluation"},
        "long": network("a3", 3000, 2000, 100) | {"evaluation.superframes": 200},
        "maddqn-replay": network("maddqn", 300, 200) | FULL_REPLAY,
        "maddqn": network("maddqn", 1500, 1000) | BRIEF_TRAINING,
        "maddqn-plus": network("maddqn-plus", 3000, 2000) | BRIEF_TRAINING,
        "random-access": network("sl", 3000, 1000) | {"control.access": "random"},
        "matched": network("matched", 5000, 2000) | {"backhaul.band": "in-band"},
        "maddqn-donors": network("maddqn", 300, 200, 10) | FADING | ONE_BATCH,
        "several": network("sl", 3000, 1000) | {"schemes": ["hl", "sl", "a3", "da", "mbs-only"]},
        "several-mid": network("sl", 1000, 600) | {"schemes": ["hl", "sl", "a3", "da", "joint"]},
        "small": network("sl", 30, 20) | {"evaluation.superframes": 1000},
        "small-maddqn": network("maddqn", 30, 20) | {"training.episodes": 12},
    }


def estimate_mb(settings: list[str]) -> int:
    line = [sys.executable, "-m", "iabsim", "check", "dense", *settings]
    printed = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"Memory: about ([\d,]+) MB", printed)[0].replace(",", ""))


def table(lab: Lab, chosen: dict[str, Keys]) -> Table:
    yield "Case", "Scheme", "UEs", "SBSs", "Donors", "Estimate (MB)", "Real peak (MB)", "Ratio"
    for name, keys in chosen.items():
        settings = settings_of(lab.keys(keys))
        estimated_mb = estimate_mb(settings)
        _, peak_mb = measured_command("run", "dense", *settings, "--out", lab.new_folder())
        counts = keys["topology.ues"], keys["topology.sbs"], keys["topology.wired"] + 1
        figures = (f"{number:,.0f}" for number in (*counts, estimated_mb, peak_mb))
        schemes = ", ".join(f"`{scheme}`" for scheme in keys["schemes"])
        yield name, schemes, *figures, f"{estimated_mb / peak_mb:.2f}"


def main() -> None:
    with TemporaryDirectory() as folder:
        every = cases(Path(folder))
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--only", nargs="+", choices=every, default=list(every))
        chosen = {name: every[name] for name in parser.parse_args().only}
        print_tables([table(Lab("dense", Path(folder), SHORT, {}), chosen)])


if __name__ == "__main__":
    main()

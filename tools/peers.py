"""Time the peers at 30 UEs and about 20 cells. tools/bench.py runs this in their environment."""

import json
import sys
import time
from contextlib import redirect_stdout

import numpy as np

UES, CELLS, SIDE_M = 30, 20, 400


def aimm_steps_per_s(steps: int) -> float:
    """A step: every UE reports RSRP and CQI. There is no MME, which would slow it."""
    from AIMM_simulator import Sim

    rng, sim = np.random.default_rng(0), Sim(show_params=False)
    for x_m, y_m in rng.uniform(0, SIDE_M, (CELLS, 2)):
        sim.make_cell(xyz=(x_m, y_m, 20.0))
    for x_m, y_m in rng.uniform(0, SIDE_M, (UES, 2)):
        sim.make_UE(xyz=(x_m, y_m, 2.0)).attach_to_nearest_cell()
    started_s = time.perf_counter()
    sim.run(until=steps)
    return steps / (time.perf_counter() - started_s)


def mobile_env_steps_per_s(steps: int) -> float:
    """A step: every UE takes a random action, moves, and gets its rate."""
    from mobile_env.core.base import MComCore
    from mobile_env.core.entities import BaseStation, UserEquipment

    config = MComCore.default_config() | {"width": SIDE_M, "height": SIDE_M, "seed": 0}
    places = np.random.default_rng(0).uniform(0, SIDE_M, (CELLS, 2))
    stations = [BaseStation(n, tuple(xy), **config["bs"]) for n, xy in enumerate(places)]
    env = MComCore(stations, [UserEquipment(n, **config["ue"]) for n in range(UES)], config)
    env.reset()
    env.action_space.seed(0)
    started_s = time.perf_counter()
    for _ in range(steps):
        *_, terminated, truncated, _ = env.step(env.action_space.sample())
        if terminated or truncated:
            env.reset()
    return steps / (time.perf_counter() - started_s)


def handoverlab_steps_per_s(steps: int) -> float:
    """A step of 10 ms: every UE moves and measures, and the rule `a3` decides. It sends no
    messages. It works out its channel while it builds its world, so that is timed too."""
    from handoverlab import simulate
    from handoverlab.scenarios import builtin_scenario

    card = builtin_scenario("open-area-10ghz")
    keys = {"layout.site_spacing_m": 255.0, "mobility.users": UES}  # which makes 22 cells
    keys |= {"run.duration_s": steps * card.protocol.step_s, "run.warmup_s": 0.0}
    scenario = card.with_overrides(keys)
    started_s = time.perf_counter()
    simulate(scenario, [{"rule": "a3"}])
    return steps / (time.perf_counter() - started_s)


TIMERS = {
    "AIMM-simulator": aimm_steps_per_s,
    "mobile-env": mobile_env_steps_per_s,
    "HandoverLab": handoverlab_steps_per_s,
}

if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        rate = TIMERS[sys.argv[1]](int(sys.argv[2]))
    print(json.dumps(rate))

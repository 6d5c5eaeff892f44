"""A tiny scenario with a user's scheme, for sweeps."""

from experiment.comparing import MISCHIEVOUS


def write_scenario(folder, mischief="pass"):
    (folder / "mine.py").write_text(MISCHIEVOUS.replace("MISCHIEF", mischief))
    (folder / "own.toml").write_text(
        'schemes = ["mine:Mine"]\ntopology = {ues = 3, radius_m = 80}\nevaluation.superframes = 5'
    )
    return folder / "own.toml"

"""The game of Section IV-A for outside trainers, and the way back from them into the emulator."""

try:
    import gymnasium  # noqa: F401
    import pettingzoo  # noqa: F401
except ImportError as error:
    raise ImportError(
        "The environment needs PettingZoo. In iabsim's source folder, run: "
        "pip install '.[pettingzoo]'"
    ) from error

from iabsim.iab.environment.deployed import DeployedPolicy
from iabsim.iab.environment.observation import observation_vector
from iabsim.iab.environment.parallel import IabEnv

__all__ = ["DeployedPolicy", "IabEnv", "observation_vector"]

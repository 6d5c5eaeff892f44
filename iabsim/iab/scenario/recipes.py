"""The training keys of the IAB system, and the two recipes that give them their defaults."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from iabsim.system import sections
from iabsim.system.sections import Share, key

QNetworkKind = Literal["auto", "factored", "dense"]

RECIPES: dict[str, dict[str, Any]] = {
    "tuned": {
        "episodes": 80,
        "epsilon_end": 0.15,
        "epsilon_decay_share": 0.3,
        "inputs": "scaled",
        "network": "auto",
        "hidden": [32],
        "reward_baseline": True,
        "block_price": False,
        "optimizer": "adam",
        "learning_rate": 5e-3,
        "learning_rate_decay_share": 0.4,
        "minibatch": 256,
        "updates_per_episode": 15,
        "replay": 20_000,
        "target_every_episodes": 3,
        "dtype": "float32",
        "threads": 1,
    },
    # Algorithm 1 and Section V-A. The paper gives no value for C, the last of the learning keys.
    "paper": {
        "episodes": 3000,
        "epsilon_end": 0.002,
        "epsilon_decay_share": 0.8,
        "inputs": "paper",
        "network": "dense",
        "hidden": [400, 350, 300],
        "reward_baseline": False,
        "block_price": False,
        "optimizer": "rmsprop",
        "learning_rate": 1e-4,
        "learning_rate_decay_share": 0.0,
        "minibatch": 1000,
        "updates_per_episode": 1,
        "replay": 150_000,
        "target_every_episodes": 10,
        "dtype": "auto",
        "threads": 2,
    },
}


def require_priceable(network: str, block_price: bool, prefix: str) -> None:
    if network == "dense" and block_price:
        raise ValueError(
            f'{prefix}network = "dense" cannot price blocks. Set {prefix}block_price = false.'
        )


def _by_recipe(meaning: str, **limits: Any) -> Any:
    return Field(description=meaning, **limits)


class Training(sections.Training):
    """How the schemes that learn are trained."""

    recipe: Literal["tuned", "paper"] = key("tuned", "A set of defaults; each can be overridden.")
    engine: Literal["emulator", "batched"] = key(
        "emulator", "Train through messages, or play the same game without them."
    )
    lanes: Annotated[int, Field(ge=1)] | Literal["auto"] = key(
        "auto",
        "Parts of an episode that the batched engine plays side by side; `auto` is the most, up "
        "to 100, that divide it into parts of at least 10 superframes, or 50 for `maddqn-plus`.",
    )
    topology: Literal["fixed", "per-episode"] = key(
        "fixed", "Train on the evaluation's topology, or on a new random one in each episode."
    )
    selfishness: Share = key(0.2, "Delta in (27).")
    sit_out_penalty: float = key(
        0.0,
        "What a UE of `maddqn-plus` charges itself for sitting a superframe out, as a share of a "
        "typical UE's throughput. A higher one serves more UEs.",
        ge=0,
        le=100,
    )
    discount: float = key(0.9, "Gamma in (32).", ge=0, lt=1)
    inputs: Literal["scaled", "paper"] = _by_recipe(
        "One-hot link states and rewards scaled to the network, or (10) and rewards in Gbit/s."
    )
    network: QNetworkKind = _by_recipe(
        "The Q-network: each learner's own, a sum of terms for the cell and the blocks, or one "
        "output for each action. Under the last two, `maddqn-plus` learns one topology."
    )
    hidden: list[Annotated[int, Field(ge=1, le=100_000)]] = _by_recipe(
        "The sizes of the hidden layers.", max_length=100
    )
    reward_baseline: bool = _by_recipe(
        "Subtract the mean of what the other UEs add in the same mode, and centre the rest."
    )
    block_price: bool = _by_recipe(
        "A controller in each UE of `maddqn` steers its demand, from the beta that it hears."
    )
    optimizer: Literal["adam", "rmsprop"] = _by_recipe("The optimiser.")
    learning_rate: float = _by_recipe("Its step size.", gt=0, le=1)
    learning_rate_decay_share: Share = _by_recipe(
        "The last share of the episodes, over which the step size falls linearly to zero."
    )
    minibatch: int = _by_recipe("Transitions in each update.", ge=1, le=10**6)
    updates_per_episode: int = _by_recipe("Updates at the end of each episode.", ge=1, le=10**5)
    replay: int = _by_recipe("Transitions in each UE's replay memory.", ge=1, le=10**9)
    target_every_episodes: int = _by_recipe("C: episodes between copies to the target.", ge=1)

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        return RECIPES.get(str(keys.get("recipe")), RECIPES["tuned"]) | keys

    @model_validator(mode="after")
    def _check_together(self) -> "Training":
        if self.lanes != "auto" and self.superframes_per_episode % self.lanes:
            raise ValueError(
                f"training.lanes is {self.lanes}. Choose a number that divides "
                f"training.superframes_per_episode ({self.superframes_per_episode})."
            )
        require_priceable(self.network, self.block_price, "training.")
        return self

    def lane_count(self, least_superframes: int = 10) -> int:
        if self.engine == "emulator":
            return 1
        if self.lanes != "auto":
            return self.lanes
        length = self.superframes_per_episode
        most = min(100, length // least_superframes)
        return max((n for n in range(1, most + 1) if length % n == 0), default=1)

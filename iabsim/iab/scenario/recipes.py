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
    # The paper's Algorithm 1 and Section V-A. It gives no value for `target_every_episodes` (C).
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
            f'{prefix}network = "dense" cannot be used with a price on blocks. Set '
            f"{prefix}block_price = false."
        )


def _by_recipe(meaning: str, **limits: Any) -> Any:
    return Field(description=meaning, **limits)


class Training(sections.Training):
    """The scenario's `[training]` keys, as `network.training`.

    Most are settings of the built-in learners. They affect an agent of your own only if it reads
    them.
    """

    recipe: Literal["tuned", "paper"] = key(
        "tuned",
        "Which defaults the keys of this section have: `tuned` ones, or those of the `paper`. A "
        "key that you set overrides its recipe.",
    )
    engine: Literal["emulator", "batched"] = key(
        "emulator",
        "How the built-in learners train. The `emulator` sends every message. The `batched` "
        "engine plays the same game without messages, which is faster.",
    )
    lanes: Annotated[int, Field(ge=1)] | Literal["auto"] = key(
        "auto",
        "The number of parts into which the batched engine cuts an episode, to play them side by "
        "side. `auto` is the largest number, up to 100, that gives equal parts of at least 10 "
        "superframes, or 50 for `maddqn-plus`.",
    )
    topology: Literal["fixed", "per-episode"] = key(
        "fixed",
        "Whether every training episode uses the evaluation's topology (`fixed`), or a new random "
        "one (`per-episode`).",
    )
    selfishness: Share = key(
        0.2,
        "The weight of a UE's own throughput in its reward: delta in equation (27). The rest of "
        "the weight goes to the mean throughput of all UEs.",
    )
    sit_out_penalty: float = key(
        0.0,
        "The penalty that a UE of `maddqn-plus` gives itself for asking no cell in a superframe, "
        "as a share of a typical UE's throughput. With a higher penalty, more UEs are served.",
        ge=0,
        le=100,
    )
    discount: float = key(
        0.9, "The discount factor of future rewards: gamma in equation (32).", ge=0, lt=1
    )
    inputs: Literal["scaled", "paper"] = _by_recipe(
        "Under `scaled`, a UE's link states are one-hot and its rewards are scaled to the "
        "network's size. Under `paper`, the states are the numbers of equation (10) and the "
        "rewards are in Gbit/s."
    )
    network: QNetworkKind = _by_recipe(
        "The kind of Q-network. `auto` is the one designed for each scheme, `factored` adds a "
        "term for the cell to a term for the blocks, and `dense` has one output for each action. "
        "With `factored` or `dense`, what `maddqn-plus` learns holds only for the topology that "
        "it trained on."
    )
    hidden: list[Annotated[int, Field(ge=1, le=100_000)]] = _by_recipe(
        "The number of units in each hidden layer of a Q-network.", max_length=100
    )
    reward_baseline: bool = _by_recipe(
        "Whether a UE subtracts from its rewards what the other UEs add to them on average, and "
        "then centres them on 0. Superframes that explore and those that do not have separate "
        "averages."
    )
    block_price: bool = _by_recipe(
        "Whether each UE of `maddqn` puts a price on its blocks. It adjusts the price from the "
        "share of the backhaul that it hears is in use (beta), to keep the total demand just "
        "within the band."
    )
    optimizer: Literal["adam", "rmsprop"] = _by_recipe("The optimiser that updates the Q-networks.")
    learning_rate: float = _by_recipe("The optimiser's step size.", gt=0, le=1)
    learning_rate_decay_share: Share = _by_recipe(
        "The share of the episodes, at the end of training, over which the step size falls "
        "linearly to zero."
    )
    minibatch: int = _by_recipe(
        "The number of transitions that each update learns from.", ge=1, le=10**6
    )
    updates_per_episode: int = _by_recipe(
        "The number of updates at the end of each episode.", ge=1, le=10**5
    )
    replay: int = _by_recipe(
        "The number of transitions that each UE's replay memory holds.", ge=1, le=10**9
    )
    target_every_episodes: int = _by_recipe(
        "The number of episodes between copies of a Q-network to its target network (the paper's "
        "C).",
        ge=1,
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        return RECIPES.get(str(keys.get("recipe")), RECIPES["tuned"]) | keys

    @model_validator(mode="after")
    def _check_together(self) -> Training:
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

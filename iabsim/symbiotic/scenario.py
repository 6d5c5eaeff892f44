"""The scenario keys of the symbiotic system. Its model is a reconstruction: see its manual page."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from iabsim.errors import UsageError
from iabsim.system import sections
from iabsim.system.sections import MAX_SUPERFRAMES, Exponent, Point, Section, Share, key, section
from iabsim.system.slips import AS_SHARE, LOST_MINUS, Slip, in_db, in_dbm, in_ghz, in_metres, unit

MAX_USERS = 64
MAX_DEVICES = 1024

UserCount = Annotated[int, Field(ge=1, le=MAX_USERS)]
DeviceCount = Annotated[int, Field(ge=1, le=MAX_DEVICES)]
Layers = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(max_length=10)]
Step = Annotated[
    list[Annotated[int, Field(ge=0, le=MAX_SUPERFRAMES)]], Field(min_length=2, max_length=2)
]
Steps = Annotated[list[Step], Field(max_length=10_000)]
Discount = Annotated[float, Field(ge=0, lt=1), AS_SHARE]
Carrier = Annotated[float, Field(ge=1e-3), in_ghz(400)]  # 433, 868 and 915 are bands in MHz
PER_HZ = Slip(-180, -150.001, "dBm per Hz, and the band may be 1 MHz", lambda level: level + 60)
Noise = Annotated[
    float, Field(ge=-150, le=100), unit("in dBm over the whole band", PER_HZ, LOST_MINUS)
]
IN_DB = Slip(-100, -1e-9, "a loss in dB", lambda db: 10 ** (db / 20))
Reflection = Annotated[float, Field(gt=0, le=1), AS_SHARE, unit("an amplitude above 0", IN_DB)]


class Topology(Section):
    """Where the nodes stand. The base station is the origin."""

    users: UserCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_USERS)] = key(
        3, "The M users: a number to place at random, or a list of `[x, y]` in metres."
    )
    devices: DeviceCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_DEVICES)] = (
        key(3, "The N devices: a number to place at random, or a list of `[x, y]` in metres.")
    )
    side_m: Annotated[float, in_metres(2)] = key(
        100.0,
        "The side of the square around the base station in which all nodes stand.",
        ge=2,
        le=1e5,
    )
    min_distance_m: float = key(10.0, "No node is nearer than this to the base station.", ge=0)

    def allows(self, x_m: float, y_m: float) -> bool:
        is_inside = max(abs(x_m), abs(y_m)) <= self.side_m / 2
        return is_inside and math.hypot(x_m, y_m) >= self.min_distance_m

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        if self.min_distance_m > self.side_m / 2:
            raise ValueError("topology.min_distance_m must be at most half of topology.side_m.")
        for name, given in (("users", self.users), ("devices", self.devices)):
            for point in [] if isinstance(given, int) else given:
                if not self.allows(*point):
                    raise ValueError(
                        f"topology.{name} has a node at {point}, which is outside the square or "
                        "too near the base station. Move it, raise topology.side_m or lower "
                        "topology.min_distance_m."
                    )
        return self


class Channel(Section):
    """The links from the base station, by way of a device, to a user."""

    rho: Share = key(0.99, "The correlation of the fading from one superframe to the next.")
    frequency_ghz: Carrier = key(2.4, "The carrier frequency.", le=400)
    exponent: Exponent = key(2.0, "The path-loss exponent of both hops; 2 is free space.")
    antenna_gain_db: Annotated[float, in_db(30)] = key(
        2.5, "The antenna gain at each end of each hop.", ge=-30, le=30
    )
    power_dbm: Annotated[float, in_dbm(100)] = key(
        40.0, "The base station's transmit power (p).", ge=-100, le=100
    )
    noise_dbm: Noise = key(-114.0, "The noise power at a user, over the whole band.")
    reflection: Reflection = key(0.8, "A device's reflection coefficient, as an amplitude (alpha).")
    spreading: int = key(
        50,
        "How many of the base station's symbols one symbol of a device lasts (K).",
        ge=1,
        le=10**5,
    )


class Control(sections.Control):
    """The control channel."""

    units: Literal["bs", "devices"] = key(
        "bs", "Where `distributed` makes its decisions: in the base station, or on the devices."
    )
    leave_after_superframes: int = key(
        5,
        "The base station takes a device to have left once it is missing from this many reports "
        "in a row.",
        ge=1,
        le=MAX_SUPERFRAMES,
    )

    @model_validator(mode="after")
    def _check_measurements(self) -> Self:
        if self.measurements != "float":
            raise ValueError(
                "control.measurements: NR has no report of a backscatter link, so the symbiotic "
                'system takes only "float". A scheme of your own can round any field with '
                "Quantized(low, high, step)."
            )
        return self


class Training(sections.Training):
    """The symbiotic scenario's `[training]` keys, as `network.training`.

    Most are settings of `centralized` and `distributed`.
    """

    episodes: int = key(
        30,
        "The number of training episodes. With 0, the agents are evaluated untrained.",
        ge=0,
        le=10**6,
    )
    superframes_per_episode: int = key(
        500, "The number of superframes in each training episode.", ge=1, le=10**6
    )
    epsilon_start: Share = key(0.4, "The chance of exploring (epsilon) in the first episode.")
    epsilon_end: Share = key(0.03, "The chance of exploring once it has finished falling.")
    devices_on: Steps = key(
        [],
        "A list of `[superframe, count]`: from that superframe on, counted across episodes, only "
        "the first `count` devices are on. Nodes are not told it, so they read an empty list.",
    )
    centralized_hidden: Layers = key(
        [128, 64], "The number of units in each hidden layer of `centralized`."
    )
    distributed_hidden: Layers = key(
        [64, 32], "The number of units in each hidden layer of `distributed`."
    )
    centralized_discount: Discount = key(
        0.3, "The discount factor of future rewards (gamma) for `centralized`."
    )
    distributed_discount: Discount = key(
        0.75, "The discount factor of future rewards (gamma) for `distributed`."
    )
    learning_rate: float = key(3e-3, "The step size of the Adam optimiser.", gt=0, le=1)
    learning_rate_decay_share: Share = key(
        0.5,
        "The share of the episodes, at the end of training, over which the step size falls "
        "linearly to zero.",
    )
    minibatch: int = key(
        128, "The number of transitions that each update learns from.", ge=1, le=10**5
    )
    replay: int = key(
        10_000, "The number of transitions that the replay memory holds.", ge=1, le=10**7
    )
    update_every_superframes: int = key(
        4, "The number of superframes between updates of the Q-network.", ge=1, le=10**6
    )
    target_every_superframes: int = key(
        40,
        "The number of superframes between copies of the Q-network to its target network.",
        ge=1,
        le=10**6,
    )
    weights_every_superframes: int = key(
        100,
        "If `control.units` is `devices`, the number of superframes between broadcasts of the "
        "Q-network's weights.",
        ge=1,
        le=10**6,
    )
    input_offset: float = key(
        3.5,
        "The Q-network is given each SNR as (log10(1 + SNR) - `input_offset`) / `input_scale`.",
        ge=0,
        le=30,
    )
    input_scale: float = key(
        1.0, "The scale of the Q-network's inputs: see `input_offset`.", ge=0.01, le=100
    )
    age_input: bool = key(
        True,
        "Whether the Q-network is also told how fresh each measurement is, as rho to the power of "
        "its age in superframes.",
    )
    fade_to_mean: bool = key(
        True, "Whether a measurement moves towards the mean of its link's measurements as it ages."
    )
    load_input: bool = key(
        True, "Whether `distributed` is also told the total SNR of the other devices at each user."
    )
    reward_scale: float = key(
        0.1,
        "Before learning, a reward in bit/s/Hz is multiplied by this and by `channel.spreading`.",
        ge=1e-6,
        le=1000,
    )


class Evaluation(sections.Evaluation):
    """How every scheme is tested."""

    superframes: int = key(
        5000,
        "The number of superframes for which each scheme is evaluated.",
        ge=1,
        le=MAX_SUPERFRAMES,
    )
    epsilon: Share = key(
        0.0,
        "The learners' chance of exploring in the evaluation. Exploring gives them fresh "
        "measurements of links that they do not use.",
    )
    devices_on: Steps = key(
        [],
        "A list of `[superframe, count]`: from that superframe on, only the first `count` devices "
        "are on.",
    )


class Scenario(sections.Scenario):
    system: Literal["symbiotic"] = key("symbiotic", "Which system to emulate.")
    schemes: list[str] = key(
        ["centralized", "distributed", "optimal", "random"],
        "The schemes to compare: built-in names, or classes of your own as `module:Name`.",
    )
    control: Control = section(Control)
    training: Training = section(Training)
    evaluation: Evaluation = section(Evaluation)
    topology: Topology = section(Topology)
    channel: Channel = section(Channel)

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        given = self.topology.devices
        devices = given if isinstance(given, int) else len(given)
        for stage in ("training", "evaluation"):
            steps = getattr(self, stage).devices_on
            if any(earlier[0] >= later[0] for earlier, later in pairwise(steps)):
                raise ValueError(f"{stage}.devices_on must list its superframes in rising order.")
            if (most := max((count for _, count in steps), default=0)) > devices:
                raise ValueError(
                    f"{stage}.devices_on switches on {most} devices, and there are {devices}. "
                    "Raise topology.devices."
                )
        return self

    def resolved(self, folder: Path) -> tuple[Self, list[str]]:
        training = self.training
        default = Training.model_fields["weights_every_superframes"].default
        units = {self.control.units, *(str(table.get("units")) for table in self.scheme.values())}
        if "devices" not in units and training.weights_every_superframes != default:
            raise UsageError(
                "training.weights_every_superframes would have no effect: units at the base "
                'station always have the latest weights. Set control.units = "devices".'
            )
        lengths = {
            "training": training.episodes * training.superframes_per_episode,
            "evaluation": self.evaluation.superframes,
        }
        return self, self.remarks_on_late_outages() + [
            f"{stage}.devices_on has steps that the {length} superframes of {stage} never reach."
            for stage, length in lengths.items()
            if any(superframe >= length for superframe, _ in getattr(self, stage).devices_on)
        ]

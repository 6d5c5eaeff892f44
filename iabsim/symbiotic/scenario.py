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
        3, "M: a count, or a list of `[x, y]` in metres."
    )
    devices: DeviceCount | Annotated[list[Point], Field(min_length=1, max_length=MAX_DEVICES)] = (
        key(3, "N: a count, or a list of `[x, y]` in metres.")
    )
    side_m: Annotated[float, in_metres(2)] = key(
        100.0, "The square around the base station.", ge=2, le=1e5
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
                        f"topology.{name} has a node at {point}. Move it, raise topology.side_m "
                        "or lower topology.min_distance_m."
                    )
        return self


class Channel(Section):
    """The links from the base station, by way of a device, to a user."""

    rho: Share = key(0.99, "The correlation of the fading from one superframe to the next.")
    frequency_ghz: Carrier = key(2.4, "The carrier.", le=400)
    exponent: Exponent = key(2.0, "The path-loss exponent of both hops; 2 is free space.")
    antenna_gain_db: Annotated[float, in_db(30)] = key(
        2.5, "The gain at each end of each hop.", ge=-30, le=30
    )
    power_dbm: Annotated[float, in_dbm(100)] = key(
        40.0, "p, the base station's power.", ge=-100, le=100
    )
    noise_dbm: Noise = key(-114.0, "The noise at a user.")
    reflection: Reflection = key(0.8, "Alpha, a device's reflection coefficient.")
    spreading: int = key(50, "K: base-station symbols in one device symbol.", ge=1, le=10**5)


class Control(sections.Control):
    """The control channel."""

    units: Literal["bs", "devices"] = key("bs", "Where `distributed` makes its decisions.")
    leave_after_superframes: int = key(
        5,
        "The base station drops a device that this many reports in a row have lacked.",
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
    """How `centralized` and `distributed` are trained."""

    episodes: int = key(30, "Training episodes; 0 evaluates the agents untrained.", ge=0, le=10**6)
    superframes_per_episode: int = key(500, "Superframes in each.", ge=1, le=10**6)
    epsilon_start: Share = key(0.4, "The chance of exploring in the first episode.")
    epsilon_end: Share = key(0.03, "The chance of exploring once it has decayed.")
    devices_on: Steps = key(
        [], "`[superframe, count]` steps, counted across episodes: only the first `count` are on."
    )
    centralized_hidden: Layers = key([128, 64], "The hidden layers of `centralized`.")
    distributed_hidden: Layers = key([64, 32], "The hidden layers of `distributed`.")
    centralized_discount: Discount = key(0.3, "Gamma for `centralized`.")
    distributed_discount: Discount = key(0.75, "Gamma for `distributed`.")
    learning_rate: float = key(3e-3, "Adam's step size.", gt=0, le=1)
    learning_rate_decay_share: Share = key(
        0.5, "The last share of the episodes, over which the step size falls linearly to zero."
    )
    minibatch: int = key(128, "Transitions in each update.", ge=1, le=10**5)
    replay: int = key(10_000, "Transitions in the replay memory.", ge=1, le=10**7)
    update_every_superframes: int = key(4, "Superframes to an update.", ge=1, le=10**6)
    target_every_superframes: int = key(40, "Superframes to a target copy.", ge=1, le=10**6)
    weights_every_superframes: int = key(
        100, "With units on the devices: superframes to a broadcast of the weights.", ge=1, le=10**6
    )
    input_offset: float = key(
        3.5, "An SNR is input as (log10(1 + SNR) - offset) / scale.", ge=0, le=30
    )
    input_scale: float = key(1.0, "The scale in that formula.", ge=0.01, le=100)
    age_input: bool = key(True, "Also input rho to the power of each reading's age.")
    fade_to_mean: bool = key(True, "As a reading ages, move it to the mean of its link's readings.")
    load_input: bool = key(True, "Also tell `distributed` the other devices' SNR on each user.")
    reward_scale: float = key(
        0.1, "Rewards are learned as K times the rate, times this.", ge=1e-6, le=1000
    )


class Evaluation(sections.Evaluation):
    """How every scheme is tested."""

    superframes: int = key(5000, "Superframes for each scheme.", ge=1, le=MAX_SUPERFRAMES)
    epsilon: Share = key(0.0, "The learners' chance of exploring, which refreshes unused links.")
    devices_on: Steps = key([], "`[superframe, count]` steps: only the first `count` are on.")


class Scenario(sections.Scenario):
    system: Literal["symbiotic"] = key("symbiotic", "Which system to emulate.")
    schemes: list[str] = key(
        ["centralized", "distributed", "optimal", "random"], "Built-in names, or `module:Name`."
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

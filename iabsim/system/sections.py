"""The parts of a scenario that every system shares."""

import re
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from iabsim.kernel.settings import NS_PER_MS, ChannelSettings, RandomAccess
from iabsim.system.slips import AS_EXPONENT, AS_SHARE, IN_MBPS
from iabsim.system.stages import TRAINING

OWN_NAME = re.compile(
    r"(?!(?i:nan|inf|infinity)$)[^\W\d_](?:[\w+ -]{0,62}[\w+-])?"
)  # never a number
MAX_SUPERFRAMES = 10**9
Share = Annotated[float, Field(ge=0, le=1), AS_SHARE]
Exponent = Annotated[float, Field(ge=0, le=10), AS_EXPONENT]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Point = Annotated[list[Annotated[float, Field(ge=-1e7, le=1e7)]], Field(min_length=2, max_length=2)]


def key(default: Any, meaning: str, **limits: Any) -> Any:
    """Declare an option or a scenario key, with its default and a sentence on what it means.

    `limits` bound its value, as in pydantic: `ge=0` means at least 0, and `le=1` at most 1.
    """
    return Field(default, description=meaning, **limits)


def section(model: type["Section"]) -> Any:
    return Field(default_factory=model)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, frozen=True, defer_build=True
    )


class Outage(Section):
    node: str = Field(description="The node that fails, such as `sbs3` or `mbs`.")
    start_superframe: int = key(0, "The first superframe of each episode that it misses.", ge=0)
    superframes: int = key(MAX_SUPERFRAMES, "How many it misses; by default, all the rest.", ge=1)

    @property
    def span(self) -> range:
        return range(self.start_superframe, self.start_superframe + self.superframes)


class Control(Section):
    """The sub-6 GHz control channel."""

    superframe_ms: float = key(100.0, "The length of one decision step.", ge=0.001, le=3.6e6)
    rate_mbps: Annotated[float, IN_MBPS] = key(
        20.0, "The bit rate of the one shared channel.", ge=0.001, le=10_000
    )
    latency_ms: float = key(0.5, "The delay of each hop, on top of airtime.", ge=0, le=60_000)
    header_bytes: int = key(12, "Header bytes on every transmission.", ge=0, le=10_000)
    loss: Share = key(0.0, "The chance that a receiver misses a transmission.")
    loss_burst_ms: float = key(
        0.0,
        "The mean length of a burst of losses between two nodes; 0 is independent.",
        ge=0,
        le=1e9,
    )
    jitter_ms: float = key(0.0, "The most extra delay, drawn uniformly.", ge=0, le=60_000)
    retries: int = key(2, "The most repeats of a message; 0 turns them off.", ge=0, le=100)
    ack: Literal["ideal", "explicit"] = key(
        "ideal", "Free link-layer feedback, or acknowledgements that count and can be lost."
    )
    access: Literal["scheduled", "random"] = key(
        "scheduled", "Under `random`, terminals contend for the channel, and can collide."
    )
    preambles: int = key(54, "Those that a terminal picks from at an opportunity.", ge=1, le=10**6)
    opportunity_ms: float = key(
        1.0, "The time from one opportunity for random access to the next.", ge=0.001, le=60_000
    )
    backoff_ms: Annotated[float, Field(ge=0, le=60_000)] | Literal["auto"] = key(
        "auto", "A terminal's longest wait before it tries again; `auto` follows the load."
    )
    measurements: Literal["float", "nr"] = key(
        "float", "Reported SINRs and SNRs are 32-bit floats, or are rounded to a byte as in 5G NR."
    )
    outages: list[Outage] = key([], "Timed failures of nodes.", max_length=10_000)

    @property
    def is_random(self) -> bool:
        return self.access == "random"

    def channel_settings(self) -> ChannelSettings:
        backoff_ns = None if self.backoff_ms == "auto" else round(self.backoff_ms * NS_PER_MS)
        access = RandomAccess(self.preambles, round(self.opportunity_ms * NS_PER_MS), backoff_ns)
        return ChannelSettings(
            superframe_ns=round(self.superframe_ms * NS_PER_MS),
            rate_mbps=self.rate_mbps,
            latency_ns=round(self.latency_ms * NS_PER_MS),
            header_bytes=self.header_bytes,
            loss=self.loss,
            burst_ns=round(self.loss_burst_ms * NS_PER_MS),
            jitter_ns=round(self.jitter_ms * NS_PER_MS),
            retries=self.retries,
            explicit_acks=self.ack == "explicit",
            nr_measurements=self.measurements == "nr",
            random_access=access if self.is_random else None,
        )


class Training(Section):
    """How the schemes that learn are trained."""

    episodes: int = key(80, "Training episodes; 0 evaluates the agents untrained.", ge=0, le=10**6)
    superframes_per_episode: int = key(1000, "Superframes in each.", ge=1, le=10**6)
    epsilon_start: Share = key(1.0, "The chance of exploring in the first episode.")
    epsilon_end: Share = key(0.002, "The chance of exploring once it has decayed.")
    epsilon_decay_share: Annotated[float, AS_SHARE] = key(
        0.8, "The share of the episodes over which it falls linearly.", gt=0, le=1
    )
    device: Literal["cpu", "cuda"] = key("cpu", "Where the networks are computed.")
    dtype: Literal["auto", "float32", "bfloat16"] = key(
        "float32", "The precision of hidden layers; `auto` is bfloat16 where that is native."
    )
    threads: int = key(1, "PyTorch threads.", ge=1, le=1024)
    checkpoint_every_s: float = key(60.0, "Seconds of training between checkpoints.", ge=0)

    def epsilon(self, episode: int) -> float:
        progress = episode / (self.epsilon_decay_share * max(self.episodes, 1))
        return self.epsilon_start + (self.epsilon_end - self.epsilon_start) * min(progress, 1.0)


class Evaluation(Section):
    """How every scheme is tested."""

    superframes: int = key(1000, "Superframes for each scheme.", ge=1, le=MAX_SUPERFRAMES)
    detailed_superframes: int = key(
        100, "How many of the first are kept node by node, in `associations.csv`.", ge=1, le=10**6
    )
    control: dict[str, Any] = key({}, "Keys of `[control]` that differ in evaluation.")
    channel: dict[str, Any] = key({}, "Keys of `[channel]` that differ in evaluation.")


class Tracing(Section):
    """Which signaling is stored. Overhead is always counted."""

    record: Literal["evaluation", "all", "off"] = key("evaluation", "`all` adds training.")
    every_episodes: int = key(10, "Under `all`, one episode in this many is stored.", ge=1)


class Scenario(Section):
    """A system's scenario adds its own sections, among them `channel`."""

    labels: ClassVar[tuple[str, ...]] = ()  # dotted keys that change no result

    system: str
    seed: int = key(1, "Fixes the topology and every random draw.", ge=0, lt=2**63)
    schemes: list[str]
    scheme: dict[str, dict[str, Any]] = key(
        {}, "A table of options for each scheme. With `use`, it gives a scheme a name of your own."
    )
    control: Control = section(Control)
    training: Training = section(Training)
    evaluation: Evaluation = section(Evaluation)
    trace: Tracing = section(Tracing)

    @model_validator(mode="after")
    def _check_schemes(self) -> Self:
        if not self.schemes or len(set(self.schemes)) < len(self.schemes):
            raise ValueError("schemes must list at least one scheme, and each only once.")
        for name, table in self.scheme.items():
            if "use" in table and not (isinstance(table["use"], str) and OWN_NAME.fullmatch(name)):
                raise ValueError(
                    f"scheme.{name:.80}: `use` takes a scheme in quotes, and the table's name must "
                    "begin with a letter and have up to 64 letters, digits, spaces, _, + or -."
                )
        folders = [name.replace(":", "-").casefold() for name in self.schemes]
        if len(set(folders)) < len(folders):
            raise ValueError("schemes has two names that are too alike to name two folders.")
        return self

    def used_scheme(self, name: str) -> str:
        """The built-in name or "module:Name" that a listed name stands for."""
        return self.scheme.get(name, {}).get("use", name)

    @property
    def used_schemes(self) -> set[str]:
        return set(map(self.used_scheme, self.schemes))

    def superframes(self, stage: str) -> int:
        """In one episode of that stage."""
        if stage == TRAINING:
            return self.training.superframes_per_episode
        return self.evaluation.superframes

    def in_stage(self, stage: str) -> Self:
        """The scenario as a stage sees it: outside training, with the evaluation's overrides."""
        overrides = {"control": self.evaluation.control, "channel": self.evaluation.channel}
        if stage == TRAINING or not any(overrides.values()):
            return self
        keys = self.model_dump(exclude_none=True)
        return self.model_validate(
            keys | {name: keys[name] | overrides[name] for name in overrides}
        )

    @classmethod
    def forget_implied(cls, keys: dict[str, Any], changed_key: str) -> None:
        """Before `changed_key` is overridden, drop from `keys` what its old value implied."""

    def topology_keys(self) -> dict[str, Any]:
        """By dotted key, all that decides where the nodes stand and how their links differ."""
        keys = self.model_dump(include={"topology"}).get("topology", {})
        return {f"topology.{name}": value for name, value in keys.items()} | {"seed": self.seed}

    def remarks_on_topology(self, first: "Scenario") -> list[str]:
        """One, if this is to evaluate the agents of `first` on another topology."""
        then, now = first.topology_keys(), self.topology_keys()
        changed = " and ".join(key for key in now if key in then and now[key] != then[key])
        remark = f"This is another topology than the first run's, as {changed} changed."
        return [remark] if changed else []

    def keys_to_stay_trainable(self) -> dict[str, Any]:
        """What an evaluation must change too, so that its saved scenario can still be trained."""
        return {}

    def synonyms(self) -> dict[str, Any]:
        """By dotted key, the value that gives the same run as `auto` does in this scenario."""
        return {}

    def resolved(self, folder: Path) -> tuple[Self, list[str]]:
        """The scenario with the files it names read in, and remarks on them for the user."""
        return self, []

    def remarks_on_late_outages(self) -> list[str]:
        """One for each stage that ends before an outage begins.

        An outage that the evaluation has too is judged there alone: it may be meant only for it.
        """
        evaluated = self.in_stage("evaluation").control.outages
        in_evaluation = set(evaluated)
        trained = [outage for outage in self.control.outages if outage not in in_evaluation]
        remarks = []
        for outages, stage, length_key in (
            (trained, "a training episode", "training.superframes_per_episode"),
            (evaluated, "the evaluation", "evaluation.superframes"),
        ):
            length = attrgetter(length_key)(self)
            if late := [outage for outage in outages if outage.start_superframe >= length]:
                remarks.append(
                    f"control.outages: {stage} ends with superframe {length - 1}, before "
                    f"{late[0].node} fails in superframe {late[0].start_superframe}"
                    + (f", and before {len(late) - 1:,} more outages" if late[1:] else "")
                    + f". Lower start_superframe, or raise {length_key}."
                )
        return remarks

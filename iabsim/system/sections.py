"""The scenario keys that every system shares."""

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
)  # a name must not read as a number
MAX_SUPERFRAMES = 10**9
Share = Annotated[float, Field(ge=0, le=1), AS_SHARE]
Exponent = Annotated[float, Field(ge=0, le=10), AS_EXPONENT]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Point = Annotated[list[Annotated[float, Field(ge=-1e7, le=1e7)]], Field(min_length=2, max_length=2)]


def key(default: Any, meaning: str, **limits: Any) -> Any:
    """Declare an option of a scheme, or a scenario key.

    - `default`: its value if the scenario gives none.
    - `meaning`: a sentence that says what it does.
    - `limits`: bounds on its value, as in pydantic: `ge` (at least), `gt` (above), `le` (at most)
      and `lt` (below).

    For example, in a class `Options`: `margin_db: float = key(3.0, "The margin.", ge=0)`.
    """
    return Field(default, description=meaning, **limits)


def section(model: type[Section]) -> Any:
    return Field(default_factory=model)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, frozen=True, defer_build=True
    )


class Outage(Section):
    node: str = Field(description="The node that fails, such as `sbs3` or `mbs`.")
    start_superframe: int = key(
        0, "The superframe in which the node fails, counted from 0 in each episode.", ge=0
    )
    superframes: int = key(
        MAX_SUPERFRAMES,
        "For how many superframes the node stays down. By default it never returns.",
        ge=1,
    )

    @property
    def span(self) -> range:
        return range(self.start_superframe, self.start_superframe + self.superframes)


class Control(Section):
    """The sub-6 GHz control channel."""

    superframe_ms: float = key(
        100.0,
        "The length of a superframe: one round of signaling, and the data that follows.",
        ge=0.001,
        le=3.6e6,
    )
    rate_mbps: Annotated[float, IN_MBPS] = key(
        20.0, "The bit rate of the control channel, which all nodes share.", ge=0.001, le=10_000
    )
    latency_ms: float = key(
        0.5, "The delay of each transmission, in addition to its time on the air.", ge=0, le=60_000
    )
    header_bytes: int = key(
        12, "The size of the header that is added to every transmission.", ge=0, le=10_000
    )
    loss: Share = key(0.0, "The chance that a receiver misses a transmission.")
    loss_burst_ms: float = key(
        0.0,
        "The mean length of a burst of losses between two nodes. With 0, losses are independent.",
        ge=0,
        le=1e9,
    )
    jitter_ms: float = key(
        0.0,
        "Each transmission is delayed further by a uniform random time, from 0 up to this.",
        ge=0,
        le=60_000,
    )
    retries: int = key(
        2,
        "How many times a message that was missed is sent again, at most. 0 turns repeats off.",
        ge=0,
        le=100,
    )
    ack: Literal["ideal", "explicit"] = key(
        "ideal",
        "How a sender learns whether its message arrived. Under `ideal` it learns this at no "
        "cost. Under `explicit` the receiver sends an acknowledgement, which counts as overhead "
        "and can be lost.",
    )
    access: Literal["scheduled", "random"] = key(
        "scheduled",
        "How terminals, such as UEs, get onto the control channel. Under `scheduled` they take "
        "turns. Under `random` they contend for it, and their messages can collide.",
    )
    preambles: int = key(
        54,
        "Under `random` access, the number of preambles that a terminal picks from. Two terminals "
        "collide if they pick the same one at the same opportunity.",
        ge=1,
        le=10**6,
    )
    opportunity_ms: float = key(
        1.0, "The time from one opportunity for random access to the next.", ge=0.001, le=60_000
    )
    backoff_ms: Annotated[float, Field(ge=0, le=60_000)] | Literal["auto"] = key(
        "auto",
        "Under `random` access, the longest random wait before a terminal tries again. `auto` "
        "makes the wait longer the more terminals contend.",
    )
    measurements: Literal["float", "nr"] = key(
        "float",
        "How SINRs and SNRs travel in reports: as 32-bit floats under `float`, or rounded to one "
        "byte as in 5G NR under `nr`.",
    )
    outages: list[Outage] = key(
        [],
        "Nodes that fail at set times, each in a table `[[control.outages]]`.",
        max_length=10_000,
    )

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

    episodes: int = key(
        80,
        "The number of training episodes. With 0, the agents are evaluated untrained.",
        ge=0,
        le=10**6,
    )
    superframes_per_episode: int = key(
        1000, "The number of superframes in each training episode.", ge=1, le=10**6
    )
    epsilon_start: Share = key(1.0, "The chance of exploring (epsilon) in the first episode.")
    epsilon_end: Share = key(0.002, "The chance of exploring once it has finished falling.")
    epsilon_decay_share: Annotated[float, AS_SHARE] = key(
        0.8,
        "The share of the episodes over which the chance of exploring falls linearly from "
        "`epsilon_start` to `epsilon_end`.",
        gt=0,
        le=1,
    )
    device: Literal["cpu", "cuda"] = key(
        "cpu", "Where PyTorch computes the built-in neural networks."
    )
    dtype: Literal["auto", "float32", "bfloat16"] = key(
        "float32",
        "The precision of the neural networks' hidden layers. `auto` is bfloat16 on hardware that "
        "supports it natively, and float32 elsewhere.",
    )
    threads: int = key(1, "The number of threads that PyTorch uses.", ge=1, le=1024)
    checkpoint_every_s: float = key(60.0, "Seconds of training between checkpoints.", ge=0)

    def epsilon(self, episode: int) -> float:
        """Return the chance of exploring in the training episode with the number `episode`."""
        progress = episode / (self.epsilon_decay_share * max(self.episodes, 1))
        return self.epsilon_start + (self.epsilon_end - self.epsilon_start) * min(progress, 1.0)


class Evaluation(Section):
    """How every scheme is tested."""

    superframes: int = key(
        1000,
        "The number of superframes for which each scheme is evaluated.",
        ge=1,
        le=MAX_SUPERFRAMES,
    )
    detailed_superframes: int = key(
        100,
        "For this many superframes at the start of the evaluation, `associations.csv` has a row "
        "for each UE or device.",
        ge=1,
        le=10**6,
    )
    control: dict[str, Any] = key(
        {}, "Keys of `[control]` that take other values in the evaluation than in training."
    )
    channel: dict[str, Any] = key(
        {}, "Keys of `[channel]` that take other values in the evaluation than in training."
    )


class Tracing(Section):
    """Which signaling is stored. Overhead is always counted."""

    record: Literal["evaluation", "all", "off"] = key(
        "evaluation",
        "Which messages are stored in a trace: those of the evaluation, those of training too "
        "under `all`, or none under `off`.",
    )
    every_episodes: int = key(
        10,
        "Under `all`, the interval between the training episodes that are traced: 10 traces "
        "episodes 0, 10, 20 and so on.",
        ge=1,
    )


class Scenario(Section):
    """A system's scenario adds its own sections, among them `channel`."""

    labels: ClassVar[tuple[str, ...]] = ()  # dotted keys that change no result

    system: str
    seed: int = key(
        1, "The seed of every random draw, including the positions of the nodes.", ge=0, lt=2**63
    )
    schemes: list[str]
    scheme: dict[str, dict[str, Any]] = key(
        {},
        'The options of each scheme, in a table `[scheme.NAME]`. If the table has `use = "sl"`, '
        "for example, NAME is a name of your own for `sl` with those options.",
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
                    f'scheme.{name:.80}: `use` must name a scheme in quotes, as in use = "sl". '
                    "The table's own name must begin with a letter and have up to 64 letters, "
                    "digits, spaces, _, + or -."
                )
        folders = [name.replace(":", "-").casefold() for name in self.schemes]
        if len(set(folders)) < len(folders):
            raise ValueError(
                "schemes has two names that are too alike: each scheme gets a folder, and folder "
                "names ignore case and write ':' as '-'. Rename one of the two."
            )
        return self

    def used_scheme(self, name: str) -> str:
        """The built-in name or "module:Name" that a listed name stands for."""
        return self.scheme.get(name, {}).get("use", name)

    @property
    def used_schemes(self) -> set[str]:
        return set(map(self.used_scheme, self.schemes))

    def superframes(self, stage: str) -> int:
        """The number of superframes in one episode of that stage."""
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

    def remarks_on_topology(self, first: Scenario) -> list[str]:
        """A remark, if agents trained in the scenario `first` now meet another topology."""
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
        """A remark for each stage that ends before one of its outages begins.

        An outage that both stages share is checked only against the evaluation, since it may be
        meant only for that.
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

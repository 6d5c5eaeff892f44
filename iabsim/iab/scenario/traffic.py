"""The keys that describe the UEs' traffic, and their limits."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from iabsim.arrays import Floats
from iabsim.errors import UsageError
from iabsim.system.sections import Scenario, Section, key

MBIT_PER_MB = 8
MAX_FILES_PER_SUPERFRAME = 100_000
MAX_WAITING_FILES = 50_000_000
MAX_LISTED_FILES = 2_000_000  # rows of files.csv, for each scheme

Load = Annotated[float, Field(ge=0, le=1e7)]


class Traffic(Section):
    """The data that waits for the UEs."""

    model: Literal["full-buffer", "files", "constant"] = key(
        "full-buffer",
        "How data arrives for each UE. Under `full-buffer` there is always more waiting. Under "
        "`files`, files of equal size arrive as a Poisson process. Under `constant`, data arrives "
        "at a steady rate.",
    )
    rate_mbps: Load | Annotated[list[Load], Field(min_length=1)] = key(
        500.0,
        "The mean rate at which data arrives for each UE while it is switched on: one number for "
        "all UEs, or a list with a number for each.",
    )
    file_mb: float = key(2.0, "The size of a file, in 10^6 bytes.", ge=1e-6, le=1e6)
    buffer_mb: float = key(
        200.0,
        "The most data that each UE's queue holds. What does not fit is dropped.",
        ge=1e-6,
        le=1e9,
    )
    hop_latency_ms: float = key(
        0.25, "The delay that each radio hop adds, the access link included.", ge=0, le=60_000
    )
    slow_file_ms: float = key(
        50.0, "For each file that takes longer than this, the trace says where the time went.", ge=0
    )

    @model_validator(mode="after")
    def _check_buffer(self) -> Self:
        if self.model == "files" and self.buffer_mb < self.file_mb:
            raise ValueError(
                f"traffic.buffer_mb is {self.buffer_mb:g}, so no file of traffic.file_mb = "
                f"{self.file_mb:g} would fit. Raise the buffer, or use smaller files."
            )
        return self

    @property
    def has_queues(self) -> bool:
        return self.model != "full-buffer"

    def loads_gbps(self, ues: int) -> Floats:
        return np.broadcast_to(np.divide(self.rate_mbps, 1000), ues)

    def files_per_ms(self, ues: int) -> float:
        """The mean rate at which files arrive, for all the UEs together."""
        is_in_files = self.model == "files"
        return is_in_files * float(self.loads_gbps(ues).sum()) / (MBIT_PER_MB * self.file_mb)

    def most_waiting_files(self, ues: int, duration_ms: float) -> float:
        return min(ues * self.buffer_mb / self.file_mb, self.files_per_ms(ues) * duration_ms)


def refuse_wrong_traffic(traffic: Traffic, ues: int, stages: dict[str, Scenario]) -> None:
    if not traffic.has_queues:
        return
    if isinstance(traffic.rate_mbps, list) and len(traffic.rate_mbps) != ues:
        raise UsageError(
            f"traffic.rate_mbps lists {len(traffic.rate_mbps):,} loads, but there are {ues:,} UEs. "
            "Give one for each UE, or one number for all."
        )
    larger = "Raise traffic.file_mb, which is in MB"
    for stage, scenario in stages.items():
        superframe_ms, evaluation = scenario.control.superframe_ms, scenario.evaluation
        if (files := traffic.files_per_ms(ues) * superframe_ms) > MAX_FILES_PER_SUPERFRAME:
            raise UsageError(
                f"traffic: {files:,.0f} files would arrive in each superframe, and the limit is "
                f"{MAX_FILES_PER_SUPERFRAME:,}. {larger}, lower traffic.rate_mbps, which is in "
                'Mbit/s, or set traffic.model = "constant".'
            )
        duration_ms = scenario.superframes(stage) * superframe_ms
        if (waiting := traffic.most_waiting_files(ues, duration_ms)) > MAX_WAITING_FILES:
            raise UsageError(
                f"traffic: the queues could come to hold {waiting:,.0f} files, and the limit is "
                f"{MAX_WAITING_FILES:,}. {larger}, or lower traffic.buffer_mb."
            )
    listed = files * min(evaluation.superframes, evaluation.detailed_superframes)
    if listed > MAX_LISTED_FILES:
        raise UsageError(
            f"traffic: files.csv would list {listed:,.0f} files for each scheme, and the limit is "
            f"{MAX_LISTED_FILES:,}. {larger}, or lower evaluation.detailed_superframes."
        )

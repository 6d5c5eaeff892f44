"""Lets a test or a simulation decide which transmissions are lost."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

from iabsim.kernel.loss import LossProcess


def scripted_loss(strikes: Callable[..., bool]) -> AbstractContextManager[Any]:
    """Within it, `strikes(process, src, dst, time_ns)` is asked about every reception."""
    return patch.multiple(LossProcess, strikes=strikes, strikes_among=LossProcess.strikes_in_turn)

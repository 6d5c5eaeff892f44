"""Lets a test or a simulation decide which transmissions are lost."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

from iabsim.kernel.loss import LossesDrawnAhead, LossProcess


@contextmanager
def scripted_loss(strikes: Callable[..., bool]) -> Iterator[None]:
    """Within it, `strikes(process, src, dst, time_ns)` is asked about every reception."""
    in_turn = {"strikes": strikes, "strikes_among": LossProcess.strikes_among}
    with patch.multiple(LossProcess, **in_turn), patch.multiple(LossesDrawnAhead, **in_turn):
        yield

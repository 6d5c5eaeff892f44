from itertools import groupby
from random import Random

import numpy as np
import pytest

from iabsim.kernel.loss import LossesDrawnAhead, LossProcess


def strikes(loss, burst_ns, count, step_ns=1000):
    process = LossProcess(loss, burst_ns, Random(1))
    return [process.strikes(0, 1, step * step_ns) for step in range(count)]


@pytest.mark.parametrize("burst_ns", [0, 5000])
@pytest.mark.parametrize("loss", [0.0, 0.05, 0.5, 1.0])
def test_the_loss_rate_is_as_configured(loss, burst_ns):
    assert np.mean(strikes(loss, burst_ns, 60_000)) == pytest.approx(loss, rel=0.12)


@pytest.mark.parametrize(("loss", "burst_ns"), [(0.2, 50_000), (0.6, 100_000)])
def test_a_burst_lasts_as_long_as_configured(loss, burst_ns):
    bursts = [len(list(run)) for lost, run in groupby(strikes(loss, burst_ns, 200_000)) if lost]
    assert 1000 * np.mean(bursts) == pytest.approx(burst_ns, rel=0.12)


def test_a_burst_takes_both_directions_of_one_pair_and_no_other():
    process = LossProcess(0.5, 10**6, Random(1))
    links = [(0, 1), (1, 0), (0, 2)]
    out, back, other = np.array(
        [[process.strikes(*link, step * 10**7) for link in links] for step in range(2000)]
    ).T
    assert (out == back).all()
    assert np.mean(out == other) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("loss", [0.0001, 0.05, 1.0])
def test_losses_that_are_drawn_ahead_are_those_of_the_same_stream(loss):
    process, sizes, stream = LossesDrawnAhead(loss, Random(3)), Random(1), Random(3)
    for number in (4096, *sizes.choices([0, 1, 2, 300, 5000], k=40)):
        expected = [place for place in range(number) if stream.random() < loss]
        assert process.strikes_among(number, ()) == expected
        assert process.strikes(0, 1, 0) == (stream.random() < loss)

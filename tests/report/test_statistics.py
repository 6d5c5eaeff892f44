import math

import numpy as np
import pytest

from iabsim.report.statistics import mean_interval, paired_ratio

T_975 = {1: 12.706, 2: 4.303, 4: 2.776}  # from a printed table, by degrees of freedom


@pytest.mark.parametrize(
    ("values", "mean", "deviation"),
    [([1, 3], 2, 2**0.5), ([10, 12, 14], 12, 2), ([1, 2, 3, 4, 5], 3, 2.5**0.5)],
)
def test_a_mean_has_students_interval(values, mean, deviation):
    half_width = T_975[len(values) - 1] * deviation / len(values) ** 0.5
    assert mean_interval(iter(values)) == pytest.approx((mean, half_width, len(values)), rel=2e-4)


def test_a_ratio_is_of_means_with_the_interval_of_the_residuals():
    # 30 / 20 = 1.5 leaves residuals 1, -2 and 1, whose standard error is 1.
    interval = paired_ratio([16, 28, 46], [10, 20, 30])
    assert interval == pytest.approx((1.5, T_975[2] / 20, 3), rel=2e-4)


def test_pairing_cancels_what_a_seed_does_to_both():
    assert paired_ratio([2, 20, 200], [1, 10, 100]) == (2, 0, 3)


def test_ratio_intervals_cover_the_truth_95_times_in_100():
    rng = np.random.default_rng(1)
    references = rng.normal(80, 8, (1000, 4))
    values = 0.9 * references + rng.normal(0, 2, references.shape)
    intervals = map(paired_ratio, values, references, strict=True)
    covered = np.mean([abs(each.mean - 0.9) <= each.half_width for each in intervals])
    assert covered == pytest.approx(0.95, abs=0.021)  # three standard errors


def test_too_little_data_gives_no_number():
    assert f"{mean_interval([2.5]):.1f}" == "2.5"
    assert math.isnan(paired_ratio([3], [2]).half_width)
    assert f"{mean_interval([]):.1f}" == f"{paired_ratio([1, 2], [0, 0]):.1f}" == "n/a"
    with pytest.raises(ValueError, match="shorter"):
        paired_ratio([1, 2], [1])

import numpy as np
import pytest

from scratchnmt.backend import make_key
from scratchnmt.checking.checks import KEY, X
from scratchnmt.layers import Dropout
from tests.tiny import assert_close

SHAPE = (20, 40, 125)


def mask(shape=SHAPE, key=KEY, rate=0.5, **options):
    return Dropout(rate, **options).forward(np.ones(shape), key)[0]


def assert_share(events, probability):
    """Within five standard deviations of independent draws."""
    deviation = (probability * (1 - probability) / events.size) ** 0.5
    assert abs(events.mean() - probability) < 5 * deviation


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.9])
def test_drops_at_its_rate_and_scales_up_the_rest(rate):
    drawn = mask(rate=rate)
    assert_close(np.unique(drawn), [0, 1 / (1 - rate)])
    assert_share(drawn == 0, rate)


@pytest.mark.parametrize(("rate", "key"), [(0.5, None), (0.0, KEY)])
def test_does_nothing_without_a_key_or_a_rate(rate, key):
    assert_close(Dropout(rate).forward(X, key)[0], X, 0)


def test_padding_does_not_change_the_mask():
    assert_close(mask((9, 8, 16))[:5, :3], mask((5, 3, 16)), 0)


def test_shares_of_a_batch_draw_the_mask_of_the_whole():
    shares = [mask((5, rows, 16), make_key(1, 2, first)) for first, rows in [(0, 3), (3, 4)]]
    assert_close(np.concatenate(shares, axis=1), mask((5, 7, 16), make_key(1, 2)), 0)


@pytest.mark.parametrize(
    "other",
    [{"key": make_key(2, 2)}, {"key": make_key(1, 3)}, {"key": make_key(2, 1)}, {"site": 1}],
)
def test_another_seed_step_or_site_draws_an_independent_mask(other):
    first = {"key": make_key(1, 2)}
    assert_share(mask(**first) == mask(**first | other), 0.5)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_neighbours_are_independent(axis):
    assert_share(np.diff(mask(), axis=axis) == 0, 0.5)


def test_whole_vectors_go_together():
    drawn = mask((100, 100, 4), rate=0.2, whole_vectors=True)
    assert (drawn == drawn[:, :, :1]).all()
    assert_share(drawn[:, :, 0] == 0, 0.2)


def test_a_matrix_is_a_batch_at_one_position():
    assert_close(mask((8, 16)), mask((1, 8, 16))[0], 0)
    assert_close(mask((16,)), mask((1, 1, 16))[0, 0], 0)

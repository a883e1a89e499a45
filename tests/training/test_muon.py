"""Muon against the singular value decomposition, and on the compiled device."""

import numpy as np
import pytest

from scratchnmt.backend import CPU, get_device
from scratchnmt.layers import Weights
from scratchnmt.training.muon import Muon, orthogonalised
from scratchnmt.training.optimizers import Adam
from tests.tiny import tiny_model


@pytest.mark.parametrize("shape", [(5, 12), (12, 5), (1, 4)])
def test_the_singular_vectors_stay_and_the_values_come_near_one(shape):
    g = np.random.default_rng(0).standard_normal(shape) * np.geomspace(1e3, 50, shape[1])
    u, _, vt = np.linalg.svd(g, full_matrices=False)
    values = u.T @ orthogonalised(g) @ vt.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-9)
    assert ((np.diag(values) > 0.65) & (np.diag(values) < 1.21)).all()


def moves(rule, device):
    with device.active():
        weights = Weights(tiny_model("plain", dtype=np.float32))
        before, optimizer = np.array(weights.values), rule(weights, 0.0)
        update = device.graph(optimizer.update)
        for step in 1, 2:
            weights.grads[...] = np.random.default_rng(step).standard_normal(len(before))
            update(optimizer.settings(step, 0.1))
        return weights.split(np.array(weights.values) - before)


def test_only_inner_matrices_leave_adams_step():
    muon, adam = moves(Muon, CPU), moves(Adam, CPU)
    differing = {name for name in muon if not np.allclose(muon[name], adam[name], atol=1e-6)}
    assert differing == {f"{a}coder.weight_{b}h" for a in ("en", "de") for b in "ih"}


def test_it_is_traced_and_moves_as_on_numpy():
    found, expected = moves(Muon, device := get_device("cpu")), moves(Muon, CPU)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)
    assert not device.untraced

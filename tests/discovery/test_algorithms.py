"""Each algorithm against a plain, independent calculation."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmfs_marine.discovery.bilateral import BilateralSolver
from mmfs_marine.discovery.cut import affinities, cut_objects, second_eigenpair
from mmfs_marine.discovery.saliency import fit_probe
from mmfs_marine.discovery.weak import rank_candidates


@given(st.integers(0, 10**6), st.integers(8, 150))
def test_the_eigenvector_is_scipys(seed, count):
    rng = np.random.default_rng(seed)
    tokens = rng.normal(0, 0.35, (count, 8)) + np.eye(8)[(np.arange(count) < count // 3) * 1]
    weights = affinities(torch.from_numpy(tokens), 0.2)
    degrees = np.diag(weights.double().sum(1).numpy())
    values, vectors = scipy.linalg.eigh(degrees - weights.numpy(), degrees)
    value, vector = second_eigenpair(weights)
    assert value == pytest.approx(values[1], abs=1e-4)
    if values[2] - values[1] > 0.02:  # Otherwise the vector is not well defined.
        sign = np.sign(vector @ vectors[:, 1])
        np.testing.assert_allclose(sign * vector, vectors[:, 1], atol=1e-3)


def test_cutting_again_finds_the_next_object_and_stops_at_plain_background():
    kinds = np.zeros((12, 16), int)
    kinds[2:5, 2:6], kinds[7:11, 9:14] = 1, 2
    masks = [mask for mask, _ in cut_objects(torch.eye(3)[kinds], 0.2)]
    assert sorted(int(kinds[mask][0]) for mask in masks) == [1, 2]
    assert all((mask == (kinds == kinds[mask][0])).all() for mask in masks)


def test_the_solver_moves_a_rough_mask_onto_the_colour_edge():
    truth = np.hypot(*(np.indices((96, 128)) - 48)) < 30
    pixels = np.where(truth[..., None], (220, 120, 30), (20, 80, 120)).astype(np.uint8)
    blocks = truth[8::16, 8::16].repeat(16, 0).repeat(16, 1)
    assert (blocks != truth).sum() > 300
    assert ((BilateralSolver(pixels)(blocks * 1.0) > 0.5) == truth).all()


def test_the_solver_solves_its_system_and_keeps_the_targets_sum():
    rng = np.random.default_rng(0)
    solver = BilateralSolver(rng.integers(100, 130, (40, 50, 3), np.uint8))
    target = rng.random((40, 50))
    exact = np.linalg.solve(solver.system.toarray(), np.bincount(solver.vertex, target.ravel()))
    np.testing.assert_allclose(solver(target, 500).ravel(), exact[solver.vertex], atol=1e-4)
    assert solver(target, 500).sum() == pytest.approx(target.sum(), rel=1e-4)


def test_the_probe_minimises_the_logistic_loss():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(200, 5)), rng.random(200)

    def loss(weights):
        logits = inputs @ weights
        return (np.logaddexp(0, logits) - targets * logits).mean() + 0.005 * weights @ weights

    fitted = fit_probe(torch.tensor(inputs).float(), torch.tensor(targets).float())
    np.testing.assert_allclose(fitted, scipy.optimize.minimize(loss, np.zeros(5)).x, atol=1e-3)


def test_the_animal_wins_over_a_more_salient_diver_or_rock():
    ray, seal, diver, rock = np.eye(4)
    looks = [[diver, ray], [rock, ray], [diver, ray], [diver, seal], [seal], [rock, seal]]
    scores = [np.array([0.9, 0.4][: len(own)]) for own in looks]
    orders = rank_candidates(list(map(np.array, looks)), scores, np.array([0, 0, 0, 1, 1, 1]))
    assert [order[0] for order in orders] == [1, 1, 1, 1, 0, 1]

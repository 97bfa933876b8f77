"""TokenCut (Wang et al., 2022): the normalised cut of a graph on a picture's N tokens."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import Tensor

WEAK_EDGE = 1e-5
LEAST_TOKENS = 4


def affinities(tokens: Tensor, threshold: float) -> Tensor:
    """An edge weighs 1 where the cosine of two tokens passes `threshold`; N x N."""
    unit = F.normalize(tokens.float(), dim=1)
    return torch.where(unit @ unit.T > threshold, 1.0, WEAK_EDGE)


def second_eigenpair(weights: Tensor) -> tuple[float, np.ndarray]:
    """Solve (D - W) y = λ D y for the second smallest λ, by Lanczos' method.

    With z = √D y, that is the largest eigenvector of W / √(d dᵀ) once the first, √d, is taken out.
    """
    root = weights.sum(1).sqrt()
    first = F.normalize(root, dim=0)

    def times(vector: np.ndarray) -> np.ndarray:
        z = root.new_tensor(vector).flatten()
        return (weights @ (z / root) / root - 2 * first * (first @ z)).cpu().numpy()

    operator = LinearOperator(weights.shape, times, dtype=np.float32)
    start = np.random.default_rng(0).standard_normal(len(root), np.float32)
    values, vectors = eigsh(operator, 1, which="LA", v0=start, ncv=min(12, len(root)), tol=1e-5)
    return 1 - float(values[0]), vectors[:, 0] / root.cpu().numpy()


def cut_objects(keys: Tensor, threshold: float) -> Iterator[tuple[np.ndarray, float]]:
    """From H x W x D keys, yield an object's mask and how cleanly it parts, then cut the rest."""
    weights = affinities(keys.flatten(0, 1), threshold)
    left = np.ones(keys.shape[:2], bool)
    while left.sum() >= LEAST_TOKENS:
        cost, vector = second_eigenpair(weights)
        if cost > 0.99:  # All tokens are alike.
            return
        vector *= np.sign(vector[np.abs(vector).argmax()])
        values = np.full(left.shape, -np.inf)
        values[left] = vector
        parts, _ = ndimage.label(values > vector.mean())
        mask = parts == parts.flat[values.argmax()]
        yield mask, 1 - cost
        kept = torch.from_numpy(np.flatnonzero(~mask[left])).to(weights.device)
        weights, left = weights[kept][:, kept], left & ~mask

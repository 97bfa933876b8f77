"""The fast bilateral solver (Barron and Poole, 2016), which moves a mask's edge onto the picture's.

Pixels that are near in place and colour share a vertex of a five-dimensional grid. The solver
finds the values of the V vertices that are smooth along the grid and close to the target.
"""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from mmfs_marine.structures import Pixels


class BilateralSolver:
    """The defaults are TokenCut's. One solver serves any number of targets on its picture."""

    def __init__(
        self,
        pixels: Pixels,
        *,
        spatial: float = 16,
        luma: float = 16,
        chroma: float = 8,
        smoothness: float = 256,
    ) -> None:
        places = np.indices(pixels.shape[:2]).reshape(2, -1) / spatial
        colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).reshape(-1, 3) / (luma, chroma, chroma)
        cells = np.vstack([places, colours.T]).astype(np.int64)
        # A spare cell on each axis keeps a step from wrapping into the next row.
        sizes = cells.max(1) + 2
        strides = np.r_[1, sizes[:-1].cumprod()]
        codes, self.vertex, self.mass = np.unique(
            strides @ cells, return_inverse=True, return_counts=True
        )
        wanted = codes[:, None] + strides
        found = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
        exists = codes[found] == wanted
        edges = np.ones(exists.sum()), (exists.nonzero()[0], found[exists])
        onward = sparse.csr_array(edges, shape=(len(codes),) * 2)
        blur = onward + onward.T + 2 * len(strides) * sparse.eye_array(len(codes))
        scale = np.ones(len(codes))
        for _ in range(10):  # Makes the pixels' affinities sum to 1 both ways.
            scale = np.sqrt(scale * self.mass / (blur @ scale))
        affinity = sparse.diags_array(scale) @ blur @ sparse.diags_array(scale)
        laplacian = sparse.diags_array(affinity.sum(1)) - affinity
        self.system = (smoothness * laplacian + sparse.diags_array(self.mass * 1.0)).tocsr()

    def __call__(self, target: np.ndarray, iterations: int = 25) -> np.ndarray:
        """Return the smoothed `target`, which has a value for each pixel."""
        sums = np.bincount(self.vertex, target.ravel())
        jacobi = sparse.diags_array(1 / self.system.diagonal())
        values, _ = cg(self.system, sums, sums / self.mass, M=jacobi, maxiter=iterations)
        return values[self.vertex].reshape(target.shape)

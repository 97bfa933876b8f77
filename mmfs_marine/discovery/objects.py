"""From a picture to its objects. Maps are H x W tokens until they are sharpened."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from scipy import ndimage
from torch import Tensor

from mmfs_marine.detector import best_device
from mmfs_marine.discovery.bilateral import BilateralSolver
from mmfs_marine.discovery.cut import LEAST_TOKENS, affinities, cut_objects, second_eigenpair
from mmfs_marine.discovery.features import CHANNELS, AttendedTokens, DinoKeys
from mmfs_marine.discovery.saliency import cues
from mmfs_marine.models.build import SHIPPED_WEIGHTS
from mmfs_marine.structures import InputError, Pixels

METHODS = ("saliency", "tokencut")
SALIENT = 0.3
SPLIT_THRESHOLD, SPLIT_COST = 0.45, 0.12
LEAST_SHARE = 0.1
"""Of the first object's saliency, that a further one must have."""
BLANK = 6
"""A picture is blank if no colour varies by this many levels, once noise is averaged out."""


@dataclass(frozen=True, eq=False)
class FoundObject:
    """The box is in the picture's pixels, and the mask at the size that the backbone saw.

    `appearance` is a unit vector, by which objects are compared.
    """

    box_xyxy: np.ndarray
    score: float
    mask: np.ndarray
    appearance: np.ndarray


class ObjectFinder:
    """`tokencut` has the paper's settings. `sharpen` applies the bilateral solver."""

    def __init__(self, method: str = "saliency", *, sharpen: bool = True) -> None:
        if method not in METHODS:
            raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        self.method, self.sharpen = method, sharpen
        self.backbone = DinoKeys() if method == "tokencut" else AttendedTokens()

    def __call__(self, pixels: Pixels, most: int = 1) -> list[FoundObject]:
        """Return at most `most` objects, best first."""
        resized = self.backbone.resize(pixels)
        if is_blank(resized):
            return []
        features = self.backbone(resized, best_device()).float().cpu()
        maps = _cut_maps(features) if self.method == "tokencut" else _salient_maps(features)
        solver = BilateralSolver(resized) if self.sharpen else None
        scale = np.tile(np.divide(pixels.shape[1::-1], resized.shape[1::-1]), 2)
        found = []
        for chances, score in islice(maps, most):
            mask = self._outline(chances, resized, solver)
            rows, columns = ndimage.find_objects(mask.view(np.uint8))[0]
            box = np.array([columns.start, rows.start, columns.stop, rows.stop]) * scale
            pooled = torch.from_numpy(chances).flatten() @ features.flatten(0, 1)
            parts = F.normalize(pooled[: 2 * CHANNELS].view(-1, CHANNELS), dim=1)
            appearance = F.normalize(parts.flatten(), dim=0).numpy()
            found.append(FoundObject(box.astype(np.float32), score, mask, appearance))
        return found

    def _outline(
        self, chances: np.ndarray, pixels: Pixels, solver: BilateralSolver | None
    ) -> np.ndarray:
        how = cv2.INTER_NEAREST if self.method == "tokencut" else cv2.INTER_LINEAR
        target = cv2.resize(chances, pixels.shape[1::-1], interpolation=how)
        rough = target > 0.5
        if solver is None:
            return rough
        sharp = ndimage.binary_fill_holes(solver(rough) > 0.5)
        # The solver wipes out an animal that has its background's colour.
        return _heaviest(sharp, rough) if (sharp & rough).sum() > rough.sum() / 2 else rough


def is_blank(pixels: Pixels) -> bool:
    """Whether the picture has one colour, noise aside."""
    return bool(np.ptp(cv2.blur(pixels, (9, 9)), axis=(0, 1)).max() < BLANK)


def _cut_maps(keys: Tensor) -> Iterator[tuple[np.ndarray, float]]:
    score = 1.0
    for mask, cleanness in cut_objects(keys, 0.2):
        score *= cleanness
        yield mask.astype(np.float32), score


def _salient_maps(features: Tensor) -> Iterator[tuple[np.ndarray, float]]:
    """Take the most salient region, cut it where it holds two kinds of thing, and repeat.

    Each map passes 0.5 at its object's edge.
    """
    probe = load_file(SHIPPED_WEIGHTS / "saliency.safetensors")["probe"]
    saliency = (cues(features) @ probe).sigmoid().view(features.shape[:2]).numpy()
    level = min(SALIENT, 0.6 * saliency.max())
    left, regions = saliency > level, list[np.ndarray]()
    while left.any() and len(regions) < 64:
        region = _heaviest(left, saliency)
        if region.sum() >= 3 * LEAST_TOKENS:
            tokens = features[..., :CHANNELS][torch.from_numpy(region)]
            cost, vector = second_eigenpair(affinities(tokens, SPLIT_THRESHOLD))
            if cost < SPLIT_COST:
                side = np.zeros_like(region)
                side[region] = vector > vector.mean()
                parts = (_heaviest(part, saliency) for part in (side, region & ~side))
                region = max(parts, key=lambda part: np.square(saliency[part]).sum())
        regions.append(region)
        left = left & ~region
    masses = np.array([np.square(saliency[region]).sum() for region in regions])
    for place in np.argsort(-masses):
        if masses[place] >= LEAST_SHARE * masses.max():
            near = regions[place] | (ndimage.binary_dilation(regions[place]) & (saliency <= level))
            score = saliency.max() * np.sqrt(masses[place] / masses.sum())
            yield (saliency / (2 * level)).clip(max=1) * near, float(score)


def _heaviest(mask: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The connected part of a mask that holds the most weight."""
    parts, _ = ndimage.label(mask)
    return parts == 1 + np.bincount(parts.ravel(), weights.ravel())[1:].argmax()

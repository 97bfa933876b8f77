"""What the detector's results on its own support pictures say about labels and thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torchvision.ops import box_iou

from mmfs_marine.models.view import intersections
from mmfs_marine.structures import Detections, LabelledPicture

USUAL_THRESHOLD = 0.35
_LIKELY = 0.2  # Low, since from one support the other animals score little.
_CANDIDATES = np.linspace(0.15, 0.7, 56, dtype=np.float32)
_OF_TYPICAL = 0.85  # The threshold over the mean score of an animal that was found.
_OF_SEEN = 0.5  # What is left of a score once the animal is not its own support.
_POOL = 10  # How many animals the other species' evidence is worth.


@dataclass(frozen=True)
class Trial:
    """The detections in one support picture, set against its boxes.

    `right` marks the best detection of each labelled animal, and `apart` those that touch no box.
    """

    picture: LabelledPicture
    found: Detections
    right: np.ndarray
    apart: np.ndarray

    @classmethod
    def compare(cls, picture: LabelledPicture, found: Detections) -> "Trial":
        """`found` comes best first. What lies in an ignored region is dropped."""
        boxes, ignored = torch.from_numpy(found.boxes_xyxy), torch.from_numpy(picture.ignored_xyxy)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        found = found[(intersections(boxes, ignored).sum(1) < areas / 2).numpy()]
        boxes, truth = torch.from_numpy(found.boxes_xyxy), torch.from_numpy(picture.boxes_xyxy)
        overlaps = box_iou(boxes, truth).numpy()
        matches = (overlaps >= 0.5) & (found.labels[:, None] == picture.labels)
        right = (matches & (matches.cumsum(0) == 1)).any(1)
        rejected = box_iou(boxes, torch.from_numpy(picture.rejected_xyxy)).numpy() > 0.3
        return cls(picture, found, right, ~(overlaps > 0).any(1) & ~rejected.any(1))


def incompleteness(trials: Sequence[Trial]) -> float:
    """From 0, where every animal seems to have a box, to 1, where most have none."""
    boxed = sum(np.sum(t.found.scores[t.right] > _LIKELY) for t in trials)
    unboxed = sum(np.sum(t.found.scores[t.apart] > _LIKELY) for t in trials)
    return float(np.clip(unboxed / (boxed + 2) - 0.7, 0, 1))


def thresholds(trials: Sequence[Trial], species: int, incomplete: bool) -> np.ndarray:
    """The default threshold of each species. With few animals to go by, it follows the others'."""
    if not trials:
        return np.full(species, USUAL_THRESHOLD, np.float32)
    scores = np.concatenate([t.found.scores for t in trials])
    labels = np.concatenate([t.found.labels for t in trials])
    right = np.concatenate([t.right for t in trials])
    truth = np.concatenate([t.picture.labels for t in trials])
    counts = np.bincount(truth, minlength=species)
    own = labels == np.arange(species)[:, None]
    if incomplete:
        # A detection without a box may be right, so only the boxed animals' scores count.
        right &= scores > _CANDIDATES[0]
        pictures = np.bincount(
            np.concatenate([np.unique(t.picture.labels) for t in trials]), minlength=species
        )
        scores = np.where(pictures[labels] == 1, _OF_SEEN * scores, scores)
        overall = np.append(scores[right], [USUAL_THRESHOLD / _OF_TYPICAL] * 2).mean()
        sums, found = (own & right) @ scores, (own & right).sum(1)
        return np.float32(_OF_TYPICAL) * ((sums + _POOL * overall) / (found + _POOL)).astype("f4")
    # Soft steps, as the same animals would score a little differently in other frames.
    kept = expit((scores[:, None] - _CANDIDATES) / 0.04)
    hits, total = (own & right) @ kept, own @ kept + counts[:, None]
    pooled = 2 * hits.sum(0) / (total.sum(0) + _POOL)
    weight = (counts / (counts + 3 * _POOL))[:, None]
    f1 = weight * 2 * hits / (total + 1) + (1 - weight) * pooled
    return _CANDIDATES[(f1 - (_CANDIDATES - USUAL_THRESHOLD) ** 2).argmax(1)]

"""Break a detector's mistakes down by kind and by the animal's size."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torchvision.ops import box_iou

from mmfs_marine.structures import Detections, LabelledSet

SIZES = {"small": 0.06, "medium": 0.2, "large": np.inf}
"""The largest side of each size, as the root of a box's share of the picture."""
OF_ANIMALS = ("found", "low score", "wrong species", "loose box", "missed")
OF_FALSE_BOXES = ("duplicate", "wrong species", "loose box", "background")


def break_down(truth: LabelledSet, found: Sequence[Detections], thresholds: np.ndarray) -> Counter:
    """Count each animal under "SIZE: KIND", and each false detection under "false: KIND"."""
    counts = Counter()
    for picture, boxes in zip(truth.pictures, found, strict=True):
        iou = box_iou(*map(torch.from_numpy, (boxes.boxes_xyxy, picture.boxes_xyxy))).numpy()
        kept = (boxes.scores >= thresholds[boxes.labels])[:, None]
        right = (iou >= 0.5) & (boxes.labels[:, None] == picture.labels)
        tests = [right & kept, right, iou >= 0.5, (iou >= 0.1) & kept, np.ones((1, iou.shape[1]))]
        kinds = np.argmax([test.any(0) for test in tests], 0)
        areas = (picture.boxes_xyxy[:, 2:] - picture.boxes_xyxy[:, :2]).prod(1)
        sizes = np.searchsorted([*SIZES.values()], (areas / picture.width / picture.height) ** 0.5)
        counts.update(f"{[*SIZES][s]}: {OF_ANIMALS[k]}" for s, k in zip(sizes, kinds, strict=True))
        first = (right & kept & ((right & kept).cumsum(0) == 1)).any(1)
        tests = [right, iou >= 0.5, iou >= 0.1, np.ones((len(iou), 1))]
        kinds = np.argmax([test.any(1) for test in tests], 0)[kept[:, 0] & ~first]
        counts.update(f"false: {OF_FALSE_BOXES[kind]}" for kind in kinds)
    return counts


def as_table(counts: Counter) -> str:
    lines = ["| Animals | " + " | ".join(OF_ANIMALS) + " |", "|---" * 6 + "|"]
    for size in SIZES:
        row = [counts[f"{size}: {kind}"] for kind in OF_ANIMALS]
        shares = " | ".join(f"{n / max(sum(row), 1):.0%}" for n in row)
        lines.append(f"| {size} ({sum(row)}) | {shares} |")
    false = ", ".join(f"{kind} {counts[f'false: {kind}']}" for kind in OF_FALSE_BOXES)
    return "\n".join([*lines, f"False detections: {false}"])

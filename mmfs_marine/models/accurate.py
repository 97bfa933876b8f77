"""The `accurate` preset: the heads of `fast` on several looks at a picture, then SAM's outlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_area, box_iou, nms

from mmfs_marine.models.fast import FastNetwork, Found
from mmfs_marine.models.sam import Outliner
from mmfs_marine.structures import Pixels

BEST_SIDE = 5
"""The heads do best on an animal whose side is about this many tokens."""
MOST_OUTLINES, LEAST_SCORE = 40, 0.15
AGREEMENT, PULL = 0.4, 0.75
"""An outline whose box has this IoU with the heads' box moves that box this far towards it."""


class AccurateNetwork(FastNetwork):
    """It is fitted as `fast` is. `test_cfg["looks"]` lists each look's tokens and if it mirrors."""

    def __init__(self, *, outliner: dict[str, Any], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.outliner = Outliner(**outliner)

    def find_in_whole(self, pixels: Pixels) -> Found:
        looks, tokens = [], []
        for budget, mirror in self.test_cfg["looks"]:
            seen = np.ascontiguousarray(pixels[:, ::-1]) if mirror else pixels
            view = self.viewer.view(seen, self.device, budget)
            boxes, scores = self.find(view, self.attention)
            if mirror:
                boxes[:, [0, 2]] = 1 - boxes[:, [2, 0]]
            looks.append((boxes, scores))
            tokens.append(len(view.tokens))
        boxes, scores = fuse(looks, tokens)
        best, order = scores.amax(1).sort(descending=True)
        if len(sure := order[best > LEAST_SCORE][:MOST_OUTLINES]):
            rough = boxes[sure]
            tight = self.outliner.extents(pixels, rough)
            agrees = box_iou(rough, tight).diag() > AGREEMENT
            boxes[sure] = rough.lerp(tight, PULL * agrees[:, None])
        return boxes, scores


def fuse(looks: Sequence[Found], tokens: Sequence[int]) -> Found:
    """Average each animal's box and scores over the looks. One that missed it scores it 0.

    A look counts for more the nearer it shows the animal to `BEST_SIDE`.
    """
    boxes, scores = map(torch.cat, zip(*looks, strict=True))
    animals = boxes[nms(boxes, scores.amax(1), 0.5)]
    boxes, scores = map(torch.stack, zip(*(_match(animals, *look) for look in looks), strict=True))
    sides = (boxes.new_tensor(tokens)[:, None] * box_area(animals)).sqrt()
    weights = (-(sides / BEST_SIDE).log().square() / 2).softmax(0)
    squares = weights[..., None] * scores.square()  # looks x animals x species
    votes = squares.amax(2, keepdim=True) + 1e-20
    return (boxes * votes).sum(0) / votes.sum(0), squares.sum(0).sqrt()


def _match(animals_xyxy: Tensor, boxes_xyxy: Tensor, scores: Tensor) -> Found:
    """One look's best box on each animal."""
    same = box_iou(animals_xyxy, boxes_xyxy) > 0.55
    best = (same * scores.amax(1)).argmax(1)
    return boxes_xyxy[best], scores[best] * same.any(1, keepdim=True)

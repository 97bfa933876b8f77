"""A picture as the `fast` heads see it, and pooling over its boxes.

Shapes: L backbone blocks, H x W tokens, D channels, N boxes. Boxes here are in tokens.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from mmfs_marine.models.precision import product_dtype

NEIGHBOURS = (-4, -2, -1, 0, 1, 2, 4)


@dataclass(eq=False)
class View:
    """The backbone's features (L x H x W x D) and their pixels (rows x columns x 3)."""

    features: Tensor
    pixels: Tensor

    @property
    def extent(self) -> Tensor:
        """Width, height, width, height in tokens."""
        height, width = self.features.shape[1:3]
        return torch.tensor([width, height] * 2, dtype=torch.float32, device=self.features.device)

    @cached_property
    def tokens(self) -> Tensor:
        """What things are: the last block at unit length, HW x D."""
        return F.normalize(self.features[-1].flatten(0, 1).float(), dim=-1)

    @cached_property
    def contrasts(self) -> Tensor:
        """How each token differs from the picture's mean, at unit length, L x H x W x D."""
        features = self.features.to(torch.float32, copy=True)
        features -= features.mean((1, 2), keepdim=True)
        features /= features.norm(dim=-1, keepdim=True) + 1e-6
        return features.to(product_dtype(features.device))

    @cached_property
    def neighbour_similarities(self) -> Tensor:
        """Cosines to the tokens at each pair of `NEIGHBOURS` offsets, L x 7 x 7 x H x W."""
        reach, (height, width) = max(NEIGHBOURS), self.features.shape[1:3]
        padded = F.pad(self.contrasts, (0, 0, reach, reach, reach, reach))
        rows = []
        for down in NEIGHBOURS:
            cosines = self.contrasts @ padded[:, reach + down :][:, :height].mT
            diagonals = [cosines.diagonal(reach + right, 2, 3)[..., :width] for right in NEIGHBOURS]
            rows.append(torch.stack(diagonals, 1))
        return torch.stack(rows, 1)

    def coverage(self, boxes_xyxy: Tensor, scale: float = 1.0) -> Tensor:
        """The share of each token that lies in each box, scaled about its centre; N x HW."""
        scaled = scale_boxes(boxes_xyxy, scale)
        spans = []
        for axis, count in ((1, self.features.shape[1]), (0, self.features.shape[2])):
            starts = torch.arange(count, device=scaled.device)
            low, high = scaled[:, axis, None], scaled[:, axis + 2, None]
            spans.append(
                (torch.minimum(high, starts + 1) - torch.maximum(low, starts)).clamp(min=0)
            )
        return (spans[0][:, :, None] * spans[1][:, None]).flatten(1)

    def covered(self, boxes_xyxy: Tensor, scale: float = 1.0) -> Tensor:
        """About how much of each token lies in any of the boxes; HW."""
        return self.coverage(boxes_xyxy, scale).sum(0).clamp(max=1)

    def centre_weights(self, boxes_xyxy: Tensor) -> Tensor:
        """Pooling weights that favour a box's middle; N x HW, and rows sum to 1."""
        weights = self.coverage(boxes_xyxy, 0.85) + 3 * self.coverage(boxes_xyxy, 0.5)
        return F.normalize(weights, p=1, dim=1)

    def mirrored(self, boxes_xyxy: Tensor, axis: int) -> tuple[View, Tensor]:
        """Flip the view and its boxes left to right (axis 0) or upside down (axis 1)."""
        boxes = boxes_xyxy.clone()
        boxes[:, [axis, axis + 2]] = self.extent[axis] - boxes_xyxy[:, [axis + 2, axis]]
        return View(self.features.flip(2 - axis), self.pixels.flip(1 - axis)), boxes


def scale_boxes(boxes_xyxy: Tensor, scale: float) -> Tensor:
    """Grow or shrink boxes about their centres."""
    margin = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]) * (scale - 1) / 2
    return boxes_xyxy + torch.cat([-margin, margin], 1)


def clip_boxes(boxes_xyxy: Tensor, extent: Tensor, least: float = 0.25) -> Tensor:
    """Keep boxes inside the picture, and at least `least` tokens wide and high."""
    corner = torch.minimum(boxes_xyxy[:, :2].clamp(min=0), extent[:2] - least)
    return torch.cat([corner, boxes_xyxy[:, 2:].clamp(corner + least, extent[2:])], 1)


def intersections(first_xyxy: Tensor, second_xyxy: Tensor) -> Tensor:
    """The area that each of the first boxes shares with each of the second."""
    low = torch.maximum(first_xyxy[:, None, :2], second_xyxy[:, :2])
    return (torch.minimum(first_xyxy[:, None, 2:], second_xyxy[:, 2:]) - low).clamp(min=0).prod(2)

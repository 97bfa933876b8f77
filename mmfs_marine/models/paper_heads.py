"""Attention-RPN's two heads as published (Fan et al., 2020), with MMFewShot's parameter names.

Shapes: C channels, H x W features, N regions.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import box_convert, clip_boxes_to_image, nms

from mmfs_marine.models.resnet_c4 import STRIDE

REGION_DELTA_SCALES = (0.1, 0.1, 0.2, 0.2)
_LARGEST_GROWTH = math.log(1000 / 16)


def apply_deltas(boxes_xyxy: Tensor, deltas: Tensor, size: tuple[int, int]) -> Tensor:
    """Shift and scale boxes as Faster R-CNN does, within a picture of `size` (height, width)."""
    centres, sizes = box_convert(boxes_xyxy, "xyxy", "cxcywh").chunk(2, 1)
    growth = deltas[:, 2:].clamp(-_LARGEST_GROWTH, _LARGEST_GROWTH).exp()
    moved = torch.cat([centres + sizes * deltas[:, :2], sizes * growth], 1)
    return clip_boxes_to_image(box_convert(moved, "cxcywh", "xyxy"), size)


def _initialise(module: nn.Module, deviation: float = 0.01) -> None:
    for name, parameter in module.named_parameters():
        nn.init.normal_(parameter, std=0 if name.endswith("bias") else deviation)


class AttentionRPN(nn.Module):
    """A region proposal network on the query's features, each channel scaled by the prototype."""

    def __init__(
        self,
        *,
        channels: int,
        scales: Sequence[float] = (2, 4, 8, 16, 32),
        ratios: Sequence[float] = (0.5, 1, 2),
    ) -> None:
        super().__init__()
        self.sizes = [(STRIDE * s / r**0.5, STRIDE * s * r**0.5) for s in scales for r in ratios]
        self.rpn_conv = nn.Conv2d(channels, channels, 3, padding=1)
        self.rpn_cls = nn.Conv2d(channels, len(self.sizes), 1)
        self.rpn_reg = nn.Conv2d(channels, 4 * len(self.sizes), 1)
        _initialise(self)
        _initialise(
            self.rpn_reg, 0
        )  # Proposals start as their anchors, whatever the features' scale.

    def forward(self, query: Tensor, prototype: Tensor) -> tuple[Tensor, Tensor]:
        """From 1 x C x H x W and C, return a logit and four deltas for each anchor."""
        hidden = self.rpn_conv(query * prototype[:, None, None]).relu_()
        logits, deltas = (
            head(hidden).permute(0, 2, 3, 1).float() for head in (self.rpn_cls, self.rpn_reg)
        )
        return logits.flatten(), deltas.reshape(-1, 4)

    def anchors(self, query: Tensor) -> Tensor:
        """Boxes of every size at every position, in the order of `forward`."""
        axes = [torch.arange(n, device=query.device) * float(STRIDE) for n in query.shape[2:]]
        centres = torch.cartesian_prod(*axes).flip(1)[:, None]
        half = centres.new_tensor(self.sizes) / 2
        return torch.cat([centres - half, centres + half], 2).flatten(0, 1)

    @staticmethod
    def propose(
        logits: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        size: tuple[int, int],
        *,
        candidates: int,
        proposals: int,
    ) -> Tensor:
        """The best `proposals` boxes, after suppression among the best `candidates`."""
        scores, order = (
            part[:candidates] for part in logits.detach().sigmoid().sort(descending=True)
        )
        boxes = apply_deltas(anchors[order], deltas.detach()[order], size)
        valid = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return boxes[valid][nms(boxes[valid], scores[valid], 0.7)[:proposals]]


class MultiRelation(nn.Module):
    """Compares regions with a support. Without the patch relation, boxes stay as proposed."""

    def __init__(
        self,
        *,
        channels: int,
        global_relation: bool = True,
        local_relation: bool = True,
        patch_relation: bool = True,
    ) -> None:
        super().__init__()
        if not (global_relation or local_relation or patch_relation):
            raise ValueError("Switch on at least one of the global, local and patch relations.")
        self.with_global, self.with_local, self.with_patch = (
            global_relation,
            local_relation,
            patch_relation,
        )
        if global_relation:
            self.global_relation_branch = nn.Sequential(
                nn.Linear(2 * channels, channels),
                nn.ReLU(),
                nn.Linear(channels, channels),
                nn.ReLU(),
            )
            self.global_relation_fc_cls = nn.Linear(channels, 2)
        if local_relation:
            self.local_correlation_branch = nn.Sequential(
                nn.Conv2d(channels, channels, 1, bias=False)
            )
            self.local_correlation_fc_cls = nn.Linear(channels, 2)
        if patch_relation:
            narrow = max(channels // 4, 1)
            self.patch_relation_branch = nn.Sequential(
                nn.Conv2d(2 * channels, narrow, 1, bias=False),
                nn.ReLU(),
                nn.AvgPool2d(3, stride=1),  # 5 x 5
                nn.Conv2d(narrow, narrow, 3, bias=False),  # 3 x 3
                nn.ReLU(),
                nn.Conv2d(narrow, channels, 1, bias=False),
                nn.ReLU(),
                nn.AvgPool2d(3, stride=1),  # 1 x 1
            )
            self.patch_relation_fc_cls = nn.Linear(channels, 2)
            self.patch_relation_fc_reg = nn.Linear(channels, 4)
        _initialise(self)
        if patch_relation:
            _initialise(self.patch_relation_fc_reg, 0.001)

    def forward(self, regions: Tensor, support: Tensor) -> tuple[Tensor, Tensor]:
        """From N x C x 7 x 7 and 1 x C x 7 x 7, return logits of match and no match, and deltas."""
        logits, deltas = regions.new_zeros(len(regions), 2), regions.new_zeros(len(regions), 4)
        if self.with_global:
            pooled = torch.cat(
                torch.broadcast_tensors(regions.mean((2, 3)), support.mean((2, 3))), 1
            )
            logits = logits + self.global_relation_fc_cls(self.global_relation_branch(pooled))
        if self.with_local:
            embed = self.local_correlation_branch
            correlation = (embed(regions) * embed(support)).sum((2, 3))
            logits = logits + self.local_correlation_fc_cls(correlation.relu())
        if self.with_patch:
            # The first layer is linear, so the support's half of it is computed once.
            for_region, for_support = self.get_parameter("patch_relation_branch.0.weight").chunk(
                2, 1
            )
            joined = F.conv2d(regions, for_region) + F.conv2d(support, for_support)
            patch = self.patch_relation_branch[1:](joined).flatten(1)
            logits, deltas = (
                logits + self.patch_relation_fc_cls(patch),
                self.patch_relation_fc_reg(patch),
            )
        return logits.float(), deltas.float()

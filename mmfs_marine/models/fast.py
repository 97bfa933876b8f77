"""The `fast` preset: a frozen transformer, and heads that work on similarities."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import nms
from tqdm import tqdm

from mmfs_marine.io.pictures import read_picture
from mmfs_marine.models.attention import Prototypes, SupportAttention, shot_tokens
from mmfs_marine.models.backbone import FrozenBackbone, fit_to_tokens
from mmfs_marine.models.network import Network, as_detections, require_supports
from mmfs_marine.models.similarity_relation import SimilarityRelation
from mmfs_marine.models.similarity_rpn import SimilarityRPN
from mmfs_marine.models.view import View, clip_boxes
from mmfs_marine.structures import Detections, LabelledPicture, LabelledSet, Pixels

BACKGROUND_TOKENS = 16_000
CROP_TOKENS = 64
# A picture gets a close-up where a token would span more pixels than the first of these, and the
# close-up's tokens span the second. It is for animals under `SMALL_SIDE` tokens of the whole view.
CLOSE_UP_FROM_PIXELS, CLOSE_UP_PIXELS = 45, 28
MOST_CLOSE_UP = 9
SMALL_SIDE = 2.5


@dataclass(frozen=True)
class Shots:
    """Every support box: its summary, its label and the index of its picture."""

    summaries: Tensor
    labels: Tensor
    pictures: Tensor


class FastNetwork(Network):
    """Support attention, then proposals shared by all species, then their relations."""

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        attention: dict[str, Any],
        rpn_head: SimilarityRPN,
        roi_head: SimilarityRelation,
        test_cfg: dict[str, Any],
        cache_megabytes: int = 2000,
    ) -> None:
        """Support pictures' features stay in memory up to `cache_megabytes`."""
        super().__init__()
        self.backbone = FrozenBackbone(**backbone)
        self.attention = SupportAttention(**attention)
        self.rpn_head, self.roi_head, self.test_cfg = rpn_head, roi_head, test_cfg
        self._room = cache_megabytes * 2**20
        self._kept: dict[Path, tuple[Tensor, Tensor]] = {}

    def view(self, pixels: Pixels, tokens: int | None = None) -> View:
        """Run the backbone, by default at its token budget."""
        resized = fit_to_tokens(pixels, tokens or self.backbone.tokens)
        return View(self.backbone(resized, self.device), torch.from_numpy(resized).to(self.device))

    def view_of(self, picture: LabelledPicture) -> View:
        """Run the backbone on a support picture, once as long as there is room.

        Its animals come out at the size at which detection will meet them.
        """
        if picture.path in self._kept:
            return View(*self._kept[picture.path])
        tokens, area = self.backbone.tokens, picture.width * picture.height
        areas = (picture.boxes_xyxy[:, 2:] - picture.boxes_xyxy[:, :2]).prod(1)
        if is_crop(picture):
            tokens = CROP_TOKENS
        elif len(areas) and np.median(areas) / area * tokens < SMALL_SIDE**2:
            tokens = self._close_up_tokens(area) or tokens
        view = self.view(read_picture(picture.path), tokens)
        self._room -= view.features.nbytes + view.pixels.nbytes
        if self._room >= 0:
            self._kept[picture.path] = (view.features, view.pixels)
        return view

    def _close_up_tokens(self, area: int) -> int | None:
        """The tokens of a second, closer look at a picture of many more pixels than the budget."""
        if area / self.backbone.tokens < CLOSE_UP_FROM_PIXELS**2:
            return None
        return min(area // CLOSE_UP_PIXELS**2, MOST_CLOSE_UP * self.backbone.tokens)

    @torch.no_grad()
    def learn_supports(self, supports: LabelledSet) -> None:
        require_supports(supports)
        generator = torch.Generator().manual_seed(0)
        quota = max(BACKGROUND_TOKENS // len(supports.pictures), 8)
        shots, around, empty, outside = [], [], [], 0
        for picture in tqdm(
            supports.pictures, "Supports", unit="picture", disable=None, leave=False
        ):
            view = self.view_of(picture)
            boxes, ignored, rejected = (
                in_tokens(group, picture, view)
                for group in (picture.boxes_xyxy, picture.ignored_xyxy, picture.rejected_xyxy)
            )
            shots.append(shot_tokens(view, boxes))
            free = view.covered(torch.cat([boxes, ignored]), 1.1) < 0.3
            sure = view.covered(rejected) > 0.5
            for pool, wanted in ((around, free & ~sure), (empty, free & sure)):
                drawn = torch.randperm(int(wanted.sum()), generator=generator)[:quota]
                pool.append(view.tokens[wanted][drawn].half())
            outside += int((free & ~sure).sum())
        labels = torch.from_numpy(np.concatenate([p.labels for p in supports.pictures]))
        labels, pictures = labels.to(self.device), _owners(shots)
        summaries = self.attention.fit(
            torch.cat(shots),
            labels,
            pictures,
            around=torch.cat(around),
            around_pictures=_owners(around),
            thinning=outside / max(sum(map(len, around)), 1),
            empty=torch.cat(empty),
        )
        self.shots = Shots(summaries, labels, pictures)
        self.thresholds = torch.full((len(supports.species),), 0.3, device=self.device)

    def calibrate(self, supports: LabelledSet) -> None:
        pass

    @torch.no_grad()
    def detect(self, pixels: Pixels) -> Detections:
        view = self.view(pixels)
        boxes, scores, labels = self.find(view, self.attention.prototypes)
        size = boxes.new_tensor(pixels.shape[1::-1] * 2)
        return as_detections(torch.minimum(boxes / view.extent * size, size), scores, labels)

    def find(self, view: View, prototypes: Prototypes) -> tuple[Tensor, Tensor, Tensor]:
        """Return boxes in tokens, scores and labels."""
        attention, centred = self.attention(view, prototypes), self.attention.centred(view.tokens)
        dense = self.rpn_head(view, attention)
        boxes, proposed = dense.best(self.test_cfg["proposals"], view.extent)
        for _ in range(self.test_cfg["refinements"]):
            regions = self.roi_head(
                view, boxes, attention, dense.context, centred, prototypes.appearance
            )
            boxes = clip_boxes(regions.boxes_xyxy, view.extent)
        matches, labels = regions.matches.sigmoid().max(1)
        scores = matches * regions.quality.sigmoid()
        keep = nms(boxes, scores, 0.5)
        return boxes[keep], scores[keep], labels[keep]


def is_crop(picture: LabelledPicture) -> bool:
    """Whether the picture is cut to its one animal."""
    sides = picture.boxes_xyxy[:, 2:] - picture.boxes_xyxy[:, :2]
    return len(sides) == 1 and bool(sides.prod() > 0.95 * picture.width * picture.height)


def in_tokens(boxes_xyxy: np.ndarray, picture: LabelledPicture, view: View) -> Tensor:
    """Move boxes from a picture's pixels to its view's tokens."""
    extent = view.extent
    return clip_boxes(
        extent.new_tensor(boxes_xyxy / ([picture.width, picture.height] * 2)) * extent, extent
    )


def _owners(groups: list[Tensor]) -> Tensor:
    """For each row of the joined groups, the index of its group."""
    return torch.repeat_interleave(torch.tensor([len(g) for g in groups], device=groups[0].device))

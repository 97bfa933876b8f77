"""The `fast` preset: a frozen transformer, and heads that work on similarities."""

from collections.abc import Iterator, Sequence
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

    def view(self, pixels: Pixels) -> View:
        """Run the backbone."""
        resized = fit_to_tokens(pixels, self.backbone.tokens)
        return View(self.backbone(resized, self.device), torch.from_numpy(resized).to(self.device))

    def view_of(self, path: Path) -> View:
        """Run the backbone on a support picture, once as long as there is room."""
        if path in self._kept:
            return View(*self._kept[path])
        view = self.view(read_picture(path))
        self._room -= view.features.nbytes + view.pixels.nbytes
        if self._room >= 0:
            self._kept[path] = (view.features, view.pixels)
        return view

    def _views(
        self, pictures: Sequence[LabelledPicture], task: str
    ) -> Iterator[tuple[LabelledPicture, View]]:
        for picture in tqdm(pictures, task, unit="picture", disable=None, leave=False):
            yield picture, self.view_of(picture.path)

    @torch.no_grad()
    def learn_supports(self, supports: LabelledSet, empty: Sequence[LabelledPicture] = ()) -> None:
        require_supports(supports)
        generator = torch.Generator().manual_seed(0)
        shots, around, outside = [], [], 0
        quota = max(BACKGROUND_TOKENS // (len(supports.pictures) + len(empty)), 8)
        for picture, view in self._views([*supports.pictures, *empty], "Reading supports"):
            boxes = in_tokens(picture.boxes_xyxy, picture, view)
            shots.append(shot_tokens(view, boxes))
            taken = torch.cat([boxes, in_tokens(picture.ignored_xyxy, picture, view)])
            free = view.tokens[view.coverage(taken, 1.1).sum(0) < 0.3]
            around.append(free[torch.randperm(len(free), generator=generator)[:quota]].half())
            outside += len(free)
        count = len(supports.pictures)
        labels = torch.from_numpy(np.concatenate([p.labels for p in supports.pictures])).to(
            self.device
        )
        pictures = _owners(shots[:count])
        summaries = self.attention.fit(
            torch.cat(shots),
            labels,
            pictures,
            around=torch.cat(around[:count]),
            around_pictures=_owners(around[:count]),
            thinning=outside / max(sum(map(len, around)), 1),
            empty=torch.cat([around[0][:0], *around[count:]]),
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


def in_tokens(boxes_xyxy: np.ndarray, picture: LabelledPicture, view: View) -> Tensor:
    """Move boxes from a picture's pixels to its view's tokens."""
    extent = view.extent
    return clip_boxes(
        extent.new_tensor(boxes_xyxy / ([picture.width, picture.height] * 2)) * extent, extent
    )


def _owners(groups: list[Tensor]) -> Tensor:
    """For each row of the joined groups, the index of its group."""
    return torch.repeat_interleave(torch.tensor([len(g) for g in groups], device=groups[0].device))

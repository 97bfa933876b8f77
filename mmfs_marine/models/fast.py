"""The `fast` preset: a frozen transformer, and heads that work on similarities."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_area
from tqdm import tqdm

from mmfs_marine.models import calibration
from mmfs_marine.models.attention import SupportAttention, shot_tokens
from mmfs_marine.models.network import Network, as_detections, require_supports
from mmfs_marine.models.similarity_relation import SimilarityRelation
from mmfs_marine.models.similarity_rpn import SimilarityRPN
from mmfs_marine.models.suppression import suppress
from mmfs_marine.models.view import View, clip_boxes
from mmfs_marine.models.viewer import SMALL_SIDE, Viewer, in_tokens, is_crop
from mmfs_marine.structures import Detections, LabelledSet, Pixels

BACKGROUND_TOKENS = 16_000
TRIAL_PICTURES = 40
FOLDS = 5

Found = tuple[Tensor, Tensor]
"""Boxes in fractions of the picture (N x 4), and their scores for each species (N x S)."""


@dataclass(frozen=True)
class Fold:
    """An attention fitted to the `used` support boxes, and its summaries of all of them."""

    attention: SupportAttention
    summaries: Tensor
    used: np.ndarray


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
        super().__init__()
        self.viewer = Viewer(backbone, cache_megabytes)
        self.attention = SupportAttention(**attention)
        self.rpn_head, self.roi_head, self.test_cfg = rpn_head, roi_head, test_cfg
        # How many of the support pictures' animals lack a box, from 0 to 1, and the likely ones.
        self.incompleteness = 0.0
        self.suspects: dict[Path, Detections] = {}

    def learn_supports(self, supports: LabelledSet) -> None:
        """Detect once with cautious prototypes, to learn whether background can be trusted."""
        self.fit_attention(supports, doubt=1)
        trials = self._trials(supports)
        self.incompleteness = calibration.incompleteness(trials)
        self.suspects = {t.picture.path: t.found[t.apart] for t in trials}
        self.fit_attention(supports, doubt=self.incompleteness)

    @torch.no_grad()
    def fit_attention(self, supports: LabelledSet, doubt: float, folds: int = FOLDS) -> None:
        """Compute the prototypes from the boxes, against a sample of the tokens outside them.

        Each support picture also gets a fold that has not seen it, so that training and
        calibration meet the attention that a new picture would.
        """
        require_supports(supports)
        generator = torch.Generator().manual_seed(0)
        quota = max(BACKGROUND_TOKENS // len(supports.pictures), 8)
        shots, background = [], []
        for picture in _progress(supports.pictures, "Reading supports"):
            view = self.viewer.support(picture, self.device)
            boxes, ignored, rejected = (
                in_tokens(group, picture, view)
                for group in (picture.boxes_xyxy, picture.ignored_xyxy, picture.rejected_xyxy)
            )
            shots.append(shot_tokens(view, boxes))
            free = view.covered(torch.cat([boxes, ignored]), 1.1) < 0.3
            # Rejected regions are drawn twice: they are the background that was mistaken.
            pools = view.tokens[free], view.tokens[free & (view.covered(rejected) > 0.5)]
            drawn = [pool[torch.randperm(len(pool), generator=generator)[:quota]] for pool in pools]
            background.append(torch.cat(drawn).half())
        labels = torch.from_numpy(np.concatenate([p.labels for p in supports.pictures]))
        labels = labels.to(self.device)
        tokens = torch.cat(shots)
        self.attention.fit(tokens, labels, torch.cat(background), doubt)
        homes = torch.arange(len(shots), device=self.device) % folds
        shot_homes = homes.repeat_interleave(labels.new_tensor([len(group) for group in shots]))
        made = []
        for home in range(min(folds, len(shots))):
            # A species that the other folds lack keeps its boxes.
            used = (shot_homes != home) | ~torch.isin(labels, labels[shot_homes != home])
            attention = deepcopy(self.attention)
            if others := [part for place, part in enumerate(background) if place % folds != home]:
                attention.fit(tokens[used], labels[used], torch.cat(others), doubt)
            made.append(Fold(attention, attention.summarise(tokens), used.cpu().numpy()))
        self.folds = {p.path: made[place % folds] for place, p in enumerate(supports.pictures)}
        count = len(supports.species)
        self.thresholds = torch.full((count,), calibration.USUAL_THRESHOLD, device=self.device)

    def calibrate(self, supports: LabelledSet) -> None:
        found = calibration.thresholds(
            self._trials(supports),
            len(supports.species),
            incomplete=self.incompleteness >= 0.5,
        )
        self.thresholds = torch.from_numpy(found).to(self.device)

    @torch.no_grad()
    def _trials(self, supports: LabelledSet) -> list[calibration.Trial]:
        """Detect in some support pictures, each with its fold's attention."""
        scenes = np.array([picture for picture in supports.pictures if not is_crop(picture)])
        chosen, trials = np.random.default_rng(0).permutation(scenes)[:TRIAL_PICTURES].tolist(), []
        for picture in _progress(chosen, "Trying the supports"):
            view = self.viewer.support(picture, self.device)
            found = self.find(view, self.folds[picture.path].attention)
            found_there = self._suppress([found], picture.width, picture.height)
            trials.append(calibration.Trial.compare(picture, found_there))
        return trials

    @torch.no_grad()
    def detect(self, pixels: Pixels) -> Detections:
        (height, width), looks = pixels.shape[:2], [self.find_in_whole(pixels)]
        if tokens := self.viewer.close_up_tokens(width, height):
            close_up = self.viewer.view(pixels, self.device, tokens)
            boxes, scores = self.find(close_up, self.attention)
            small = box_area(boxes) * self.viewer.backbone.tokens < (1.5 * SMALL_SIDE) ** 2
            looks.append((boxes[small], scores[small]))
        return self._suppress(looks, width, height)

    def find_in_whole(self, pixels: Pixels) -> Found:
        """What the picture shows without a close-up."""
        return self.find(self.viewer.view(pixels, self.device), self.attention)

    def find(self, view: View, site: SupportAttention) -> Found:
        """Propose regions, and refine and score them."""
        cfg, centred, prototypes = self.test_cfg, site.centred(view.tokens), site.prototypes
        attention = site(view, prototypes)
        dense = self.rpn_head(view, attention)
        count = round(cfg["proposals"] * max(len(centred) / self.viewer.backbone.tokens, 1))
        boxes, _ = dense.best(count, view.extent)
        for _ in range(cfg["refinements"]):
            regions = self.roi_head(
                view, boxes, attention, dense.context, centred, prototypes.appearance
            )
            boxes = clip_boxes(regions.boxes_xyxy, view.extent)
        return boxes / view.extent, regions.matches.sigmoid() * regions.quality.sigmoid()[:, None]

    def _suppress(self, looks: Sequence[Found], width: int, height: int) -> Detections:
        """Join the looks' results, in pixels."""
        boxes, scores = map(torch.cat, zip(*looks, strict=True))
        boxes, scores, labels = suppress(boxes, scores, **self.test_cfg["penalties"])
        return as_detections(boxes * boxes.new_tensor([width, height] * 2), scores, labels)


def _progress(items: Sequence[Any], task: str) -> Iterable[Any]:
    return tqdm(items, task, unit="picture", disable=None, leave=False, delay=1)
